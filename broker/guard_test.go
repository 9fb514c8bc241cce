package broker_test

import (
	"bytes"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/share"
	"github.com/weir-mq/weir/internal/testsize"
)

// documentedRights are what Kafka's documentation asks for each API, in the order in which it checks them. Operations
// with a | between them do as well as each other. An API that has none answers any client that has logged in.
var documentedRights = map[kmsg.Key][]string{
	kmsg.ApiVersions: nil, kmsg.SASLHandshake: nil, kmsg.SASLAuthenticate: nil, kmsg.DescribeCluster: nil, kmsg.ListGroups: nil, kmsg.ListTransactions: nil,

	kmsg.Produce:                 {"Write TransactionalID", "Write Topic"},
	kmsg.Fetch:                   {"Read Topic"},
	kmsg.ListOffsets:             {"Describe Topic"},
	kmsg.Metadata:                {"Describe Topic"},
	kmsg.OffsetForLeaderEpoch:    {"Describe Topic"},
	kmsg.CreateTopics:            {"Create Topic"},
	kmsg.DeleteTopics:            {"Delete Topic"},
	kmsg.DeleteRecords:           {"Delete Topic"},
	kmsg.CreatePartitions:        {"Alter Topic"},
	kmsg.DescribeProducers:       {"Read Topic"},
	kmsg.DescribeConfigs:         {"DescribeConfigs Topic"},
	kmsg.AlterConfigs:            {"AlterConfigs Topic"},
	kmsg.IncrementalAlterConfigs: {"AlterConfigs Topic"},

	kmsg.FindCoordinator:        {"Describe Group"},
	kmsg.JoinGroup:              {"Read Group"},
	kmsg.SyncGroup:              {"Read Group"},
	kmsg.Heartbeat:              {"Read Group"},
	kmsg.LeaveGroup:             {"Read Group"},
	kmsg.OffsetCommit:           {"Read Group", "Read Topic"},
	kmsg.OffsetFetch:            {"Describe Group", "Describe Topic"},
	kmsg.OffsetDelete:           {"Delete Group", "Read Topic"},
	kmsg.DescribeGroups:         {"Describe Group"},
	kmsg.DeleteGroups:           {"Delete Group"},
	kmsg.ConsumerGroupHeartbeat: {"Read Group", "Describe Topic"},
	kmsg.ConsumerGroupDescribe:  {"Describe Group", "Describe Topic"},

	kmsg.ShareGroupHeartbeat:       {"Read Group", "Describe Topic"},
	kmsg.ShareGroupDescribe:        {"Describe Group", "Describe Topic"},
	kmsg.DescribeShareGroupOffsets: {"Describe Group", "Describe Topic"},
	kmsg.AlterShareGroupOffsets:    {"Read Group", "Read Topic"},
	kmsg.DeleteShareGroupOffsets:   {"Delete Group", "Read Topic"},

	kmsg.ShareFetch:       {"Read Group", "Read Topic"},
	kmsg.ShareAcknowledge: {"Read Group", "Read Topic"},

	kmsg.InitProducerID:       {"Write TransactionalID"},
	kmsg.AddPartitionsToTxn:   {"Write TransactionalID", "Write Topic"}, // from v4 on, ClusterAction
	kmsg.AddOffsetsToTxn:      {"Write TransactionalID", "Read Group"},
	kmsg.TxnOffsetCommit:      {"Write TransactionalID", "Read Group", "Read Topic"},
	kmsg.EndTxn:               {"Write TransactionalID"},
	kmsg.DescribeTransactions: {"Describe TransactionalID"},
	kmsg.WriteTxnMarkers:      {"ClusterAction|Alter Cluster"},

	kmsg.DescribeLogDirs:              {"Describe Cluster"},
	kmsg.ElectLeaders:                 {"Alter Cluster"},
	kmsg.AlterPartitionAssignments:    {"Alter Cluster"},
	kmsg.ListPartitionReassignments:   {"Describe Cluster"},
	kmsg.UnregisterBroker:             {"Alter Cluster"},
	kmsg.AlterReplicaLogDirs:          {"Alter Cluster"},
	kmsg.UpdateFeatures:               {"Alter Cluster"},
	kmsg.DescribeACLs:                 {"Describe Cluster"},
	kmsg.CreateACLs:                   {"Alter Cluster"},
	kmsg.DeleteACLs:                   {"Alter Cluster"},
	kmsg.DescribeUserSCRAMCredentials: {"Describe Cluster"},
	kmsg.AlterUserSCRAMCredentials:    {"Alter Cluster"},
	kmsg.ListConfigResources:          {"DescribeConfigs Cluster"},
	kmsg.DescribeClientQuotas:         {"DescribeConfigs Cluster"},
	kmsg.AlterClientQuotas:            {"AlterConfigs Cluster"},
}

// resources say how a walk's are named in an ACL, and how they are refused.
var resources = map[string]struct {
	name   string
	denial *kerr.Error
}{
	"Topic": {"topic-*", kerr.TopicAuthorizationFailed}, "Group": {"group-*", kerr.GroupAuthorizationFailed},
	"TransactionalID": {"txn-*", kerr.TransactionalIDAuthorizationFailed}, "Cluster": {"", kerr.ClusterAuthorizationFailed},
}

// A walk goes through the broker's own table of APIs, with requests about a topic, four groups and a transaction that exist.
type walk struct {
	*secured
	scene
}

func newWalk(t *testing.T) walk {
	b := startSecured(t, "log.fsync=never")
	b.admin.putUser("alice")
	tp := newTopic(b.admin, 2)
	b.admin.awaitCoordinators()
	s := scene{dice: new(dice), x: newTransactor(tp)}
	s.classic, s.consumer = newGroup(t, b.Broker).joiner(), newGroup(t, b.Broker).beater("m", tp)
	s.classic.form(s.classic)
	s.consumer.beat(s.consumer.beatOf())
	s.workers = newGroup(t, b.Broker)
	s.workers.wantShareBeat(s.workers.shareBeatOf("m", 0, tp), "2 [0 1]")
	s.idle = newGroup(t, b.Broker)
	s.idle.wantShareSeek("OK", tp, 0, 0)
	s.x.add(0)
	s.x.write(oldProduce, 0, "open")
	return walk{b, s}
}

// steps yields the rights of each API, with a request of each version that takes them. Deletions come last.
func (w walk) steps() iter.Seq2[[]string, []kmsg.Request] {
	apis := call[*kmsg.ApiVersionsResponse](w.admin, &kmsg.ApiVersionsRequest{}).ApiKeys
	for _, last := range []kmsg.Key{kmsg.DeleteGroups, kmsg.DeleteTopics} {
		i := slices.IndexFunc(apis, func(a kmsg.ApiVersionsResponseApiKey) bool { return a.ApiKey == last.Int16() })
		apis = slices.Concat(apis[:i], apis[i+1:], apis[i:i+1])
	}
	return func(yield func([]string, []kmsg.Request) bool) {
		for _, a := range apis {
			key := kmsg.Key(a.ApiKey)
			rights, documented := documentedRights[key]
			if !documented {
				w.t.Fatalf("%s is not in documentedRights", key.Name())
			}
			var requests []kmsg.Request
			for version := a.MinVersion; version <= a.MaxVersion; version++ {
				req := w.request(key, version)
				if m, ok := req.(*kmsg.MetadataRequest); ok && version < 12 {
					m.Topics[0].TopicID = [16]byte{}
				}
				requests = append(requests, outsideAShareSession(req))
			}
			switch key {
			case kmsg.Produce:
				requests = requests[3:] // the others are refused to anyone
			case kmsg.AddPartitionsToTxn:
				if !yield([]string{"ClusterAction Cluster"}, requests[4:]) {
					return
				}
				requests = requests[:4]
			}
			if !yield(rights, requests) {
				return
			}
		}
	}
}

// state is all that the walk's requests could change.
func (w walk) state() (state []byte) {
	for _, key := range []kmsg.Key{
		kmsg.Metadata, kmsg.DescribeConfigs, kmsg.ListOffsets, kmsg.DescribeProducers, kmsg.DescribeGroups, kmsg.ConsumerGroupDescribe, kmsg.OffsetFetch, kmsg.DescribeTransactions,
		kmsg.ShareGroupDescribe, kmsg.DescribeShareGroupOffsets,
	} {
		state = call[kmsg.Response](w.admin, w.request(key, key.Request().MaxVersion())).AppendTo(state)
	}
	return state
}

func wantDenied(c *client, right string, requests []kmsg.Request) {
	c.t.Helper()
	for _, req := range requests {
		what, resp := fmt.Sprintf("%s v%d without %s", kmsg.NameForKey(req.Key()), req.GetVersion(), right), call[kmsg.Response](c, req)
		if dirs, ok := resp.(*kmsg.DescribeLogDirsResponse); ok && dirs.Version < 3 { // which has no code
			wantEqual(c.t, what, len(dirs.Dirs), 0)
		} else {
			wantEqual(c.t, what, outcomesOf(resp), resources[strings.Fields(right)[1]].denial.Message)
		}
	}
}

func TestEveryAPIRefusesAClientWithoutALoginOrARight(t *testing.T) {
	w := newWalk(t)
	before, alice := w.state(), w.as("alice")
	for rights, requests := range w.steps() {
		if len(rights) > 0 {
			wantDenied(alice, rights[0], requests)
		}
		if slices.Contains([]kmsg.Key{kmsg.ApiVersions, kmsg.SASLHandshake, kmsg.SASLAuthenticate}, kmsg.Key(requests[0].Key())) {
			continue
		}
		for _, req := range requests {
			w.dial(onSASL).wantTurnedAway(req)
		}
		halfway := w.dial(onSASL)
		halfway.wantDone(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "SCRAM-SHA-256"})
		halfway.wantDone(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("n,,n=alice,r=x")})
		halfway.wantTurnedAway(requests[0])
	}
	wantEqual(t, "nothing has changed", bytes.Equal(w.state(), before), true)
	wantEqual(t, "denials are logged", w.logged("msg=denied principal=User:alice"), true)
}

func TestEveryAPITakesJustTheRightsThatKafkaDocuments(t *testing.T) {
	w := newWalk(t)
	alice := w.as("alice")
	// acls grant the rights. On the resource of the missing one they grant all but that.
	acls := func(rights []string, missing string) (acls []string) {
		for _, right := range rights {
			operations, kind, _ := strings.Cut(right, " ")
			ops, on := strings.Split(operations, "|"), " "+kind+" "+resources[kind].name
			if right != missing {
				acls = append(acls, ops[0]+on)
				continue
			}
			acls = append(acls, "All"+on)
			for _, op := range ops {
				acls = append(acls, "!"+op+on)
			}
		}
		return acls
	}
	for rights, requests := range w.steps() {
		for _, missing := range rights {
			w.admin.regrant("alice", acls(rights, missing)...)
			wantDenied(alice, missing, requests)
		}
		w.admin.regrant("alice", acls(rights, "")...)
		if requests[0].Key() == kmsg.SASLHandshake.Int16() {
			continue // this one would end the connection, and it has just served the login
		}
		for _, req := range requests {
			if got := outcomesOf(call[kmsg.Response](alice, req)); got == "" || strings.Contains(got, "AUTHORIZATION") {
				t.Errorf("%s v%d with %q: got %q", kmsg.NameForKey(req.Key()), req.GetVersion(), rights, got)
			}
		}
	}
}

// The user may do all to other names, so that guards have to take requests apart.
func TestRandomRequestsGetRoundNoGuard(t *testing.T) {
	rounds := testsize.Pick(10, 1000)
	w, noise := newWalk(t), rand.NewChaCha8([32]byte{})
	w.admin.grant("alice", "All Topic new", "All Topic x*", "All TransactionalID x*", "Describe Group x*", "Delete Group x*")
	before, alice := w.state(), w.as("alice")
	for rights, requests := range w.steps() {
		for i := 0; i < rounds && rights != nil; i++ {
			s, input := w.scene, make([]byte, 64)
			_, _ = noise.Read(input) // It cannot fail.
			s.dice = &dice{input: input}
			req := s.request(kmsg.Key(requests[0].Key()), requests[i%len(requests)].GetVersion())
			if produce, ok := req.(*kmsg.ProduceRequest); ok {
				produce.Acks = 1
			}
			if req.AppendTo([]byte{0}) != nil { // or else a string is too long for its version
				call[kmsg.Response](alice, req)
			}
		}
	}
	wantEqual(t, "nothing has changed", bytes.Equal(w.state(), before), true)
}

func TestStringTooLongToPassOnEndsItsConnection(t *testing.T) {
	b := startSecured(t)
	req := &kmsg.DeleteTopicsRequest{Version: 4, TopicNames: []string{"@"}}
	b.admin.putUser("alice")
	b.admin.grant("alice", "Delete Topic x*")
	frame := new(kmsg.RequestFormatter).AppendRequest(nil, req, 1)[4:]
	long := append([]byte{0x81, 0x80, 0x02}, strings.Repeat("x", 1<<15)...)
	c := b.as("alice")
	_, err := c.Write(framed(bytes.Replace(frame, []byte("\x02@"), long, 1)))
	must(t, err)
	c.wantClosed()
	wantEqual(t, "the cause is logged", b.logged("malformed request"), true)
}

// outsideAShareSession makes a made-up request into one that gets as far as its topic.
func outsideAShareSession(req kmsg.Request) kmsg.Request {
	switch req := req.(type) {
	case *kmsg.ShareFetchRequest:
		req.MaxRecords, req.ForgottenTopicsData, req.Topics[0].Partitions[0].AcknowledgementBatches = 1, nil, nil
	case *kmsg.ShareAcknowledgeRequest:
		req.MemberID = share.RedriveRequest("", share.Partition{}, share.Redrive{}, nil).MemberID
	}
	return req
}
