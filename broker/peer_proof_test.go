package broker_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/broker/monitor"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/peer"
)

func TestSecuredClusterReplicatesAndFailsOver(t *testing.T) {
	for _, listener := range []string{"SASL_PLAINTEXT", "SASL_SSL", "SSL"} {
		t.Run(listener, func(t *testing.T) {
			// The clients' authority has not issued the brokers' certificate.
			ca := newAuthority(t)
			c := startCluster(t, 3, ca.settings("inter.broker.listener.name="+listener, "ssl.truststore.location="+newAuthority(t).Path,
				"superuser=root:"+password, "controlled.shutdown.enable=false", withHTTP)...)
			admin := c.bystander()
			admin.putUser("alice")
			admin.grant("alice", "All Topic t", "Write TransactionalID x")
			c.createAssigned("t", [][]int32{{1, 2, 3}, {2, 3, 1}, {3, 1, 2}})
			c.awaitInSync()
			eventually(t, "the console hears from every leader", func() bool {
				return view[monitor.TopicDetail](t, c.running[1], "topic?name=t", "alice").Topic.Unknown == 0
			})

			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			cl := kgoClient(t, []string{c.running[2].Addrs()[onSASLSSL]},
				kgo.DialTLSConfig(ca.trusting("")), kgo.SASL(mechanismsOf("alice", password)[0]), kgo.TransactionalID("x"))
			must(t, transact(ctx, cl, "t", 3, "before", true))
			c.stop(c.controller())
			c.controller()
			must(t, transact(ctx, cl, "t", 3, "end", true))
			wantEqual(t, "values", fmt.Sprint(committedValues(ctx, t, c.addrs(), "t", 3)), "[[before] [before] [before]]")
		})
	}
}

func TestClientCannotPoseAsABroker(t *testing.T) {
	ca := newAuthority(t)
	c := startCluster(t, 2, ca.settings("inter.broker.listener.name=SASL_SSL", "ssl.client.auth=required", "superuser=root:"+password)...)
	tp := c.assignedTopic("t", [][]int32{{1, 2}})
	c.awaitInSync()
	session := c.store.Connect()
	im, err := meta.Load(t.Context(), session, nil)
	must(t, err)
	must(t, session.Close())

	addrs, certified, asBroker := c.running[1].Addrs(), ca.trusting(ca.issue("broker")), ca.trusting("")
	asBroker.NextProtos = []string{peer.Protocol}
	unproved := func() *client { return dialTLS(t, addrs[onSASLSSL], asBroker) }
	leave := fmt.Appendf(nil, `{"cluster_id":%q,"from":{"id":2,"epoch":%d},"op":"leave"}`, im.ClusterID, im.Brokers[2].Epoch)
	for who, connect := range map[string]func() *client{
		"a super user with no login":  func() *client { return c.dial(1) },
		"the first administrator":     func() *client { return dialTLS(t, addrs[onSASLSSL], certified).as("root") },
		"one with a broker's subject": func() *client { return dialTLS(t, addrs[onSSL], certified) },
		"one that says it is":         unproved,
		"one that has begun a proof": func() *client {
			begun := unproved()
			_, err := begun.exchange(peerFrame(peer.Prove, make([]byte, 32)))
			must(t, err)
			return begun
		},
	} {
		for _, frame := range [][]byte{peerFrame(peer.Control, leave), peerFrame(peer.Monitor, []byte(`{"groups":true}`)), peerFrame(peer.Replicate, []byte{3: 2, 11: byte(im.Brokers[2].Epoch), 12: 1})} {
			if reply, err := connect().exchange(frame); err == nil {
				t.Errorf("%s got %q", who, reply)
			}
		}
	}
	wantEqual(t, "brokers", len(c.metadata(1).Brokers), 2)

	// To say so spares a certificate, so it must not lead to a login, on that listener or another.
	unproved().wantTurnedAway(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
	unproved().wantTurnedAway(metadataFor(12))
	dialTLS(t, addrs[onSSL], asBroker).wantTurnedAway(metadataFor(12))

	for _, attempt := range []struct {
		listener int
		secret   string
		ok       bool
	}{{onSASLSSL, im.Security().Secret, true}, {onSASLSSL, im.ClusterID, false}, {onSASL, im.Security().Secret, false}} {
		conn, err := peer.Endpoint{
			Addr: addrs[attempt.listener], TLS: attempt.listener == onSASLSSL, Proof: true, Keys: &peer.Keys{Secret: func() string { return attempt.secret }},
		}.Connect(t.Context())
		if wantEqual(t, fmt.Sprint("the proof of ", attempt), err == nil, attempt.ok); err == nil {
			must(t, conn.Close())
		}
	}

	// One who may do all to a topic and a transaction cannot end that with a marker.
	tp.putUser("alice")
	tp.grant("alice", "All Topic t", "All TransactionalID txn-*")
	alice := dialAddr(t, addrs[onSASL]).as("alice")
	wantAnswer(t, "a marker", transactor{topic: tp}.via(alice).writeTxnMarkers(1, 0, true, 0, 0), kerr.ClusterAuthorizationFailed)
	tp.wantLog("0/0")
}

func TestTLSBetweenBrokersTakesAProofWithoutACLsToo(t *testing.T) {
	c := startCluster(t, 2, "listeners=127.0.0.1:0,SSL://127.0.0.1:0", "inter.broker.listener.name=SSL", "ssl.keystore.location="+newAuthority(t).issue("broker"))
	c.assignedTopic("t", [][]int32{{1, 2}}, "min.insync.replicas=2").store(batchOf("a"))
	if reply, err := c.dial(1).exchange(peerFrame(peer.Control, []byte("{}"))); err == nil {
		t.Errorf("a client got %q", reply)
	}
}

func TestFetchUnderAFollowersIDMovesNothing(t *testing.T) {
	c := startCluster(t, 2, newAuthority(t).settings("controlled.shutdown.enable=false", "min.insync.replicas=2")...)
	tp := c.assignedTopic("t", [][]int32{{1, 2}})
	c.awaitInSync()
	tp.store(batchOf("committed"))
	c.stop(2)
	c.awaitPartition("the follower to leave the ISR", "t", 0, func(p kmsg.MetadataResponseTopicPartition) bool { return len(p.ISR) == 1 })
	req := tp.produceOf(batchOf("on the leader alone"))
	req.Acks = 1
	tp.wantDone(req)
	for _, version := range []int16{12, 18} {
		fetch := tp.fetchOf(2)
		fetch.Version, fetch.ReplicaID, fetch.ReplicaState.ID = version, 2, 2
		wantEqual(t, "the watermark", tp.fetch(fetch)[0].HighWatermark, 1)
	}
	wantEqual(t, "the ISR", fmt.Sprint(c.metadata(1).Topics[0].Partitions[0].ISR), "[1]")
}
