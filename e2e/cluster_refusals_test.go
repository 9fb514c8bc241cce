//go:build e2e

package e2e

import (
	"bytes"
	"encoding/binary"
	"io"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/internal/peer"
)

func TestClusterRefusesADuplicateBrokerID(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	l := c.loadBothModes(c.Brokers)
	duplicate := newWeir(t, raced, "--broker-id", "2", "--zookeeper", c.ZooKeeper)
	wantRefusal(t, duplicate, "broker id 2 is in use by the broker at "+c.Brokers[1].Addr)
	l.progress()
	l.verify()
}

func TestClusterBrokerThatWasReplacedWhileFrozenStops(t *testing.T) {
	t.Parallel()
	c := startCluster(t, session(shortSession))
	l := c.loadBothModes(c.Brokers)
	replaced := c.Brokers[2]
	t.Cleanup(replaced.Kill)
	check(t, replaced.Freeze())
	l.awaitAll(outOfSync(replaced))

	c.Brokers, c.Dir = c.Brokers[:2], filepath.Join(c.Dir, "new")
	c.start(c.add())
	check(t, replaced.Thaw())
	eventually(t, "the old broker gives up", func() bool { return logged(replaced, "has taken over broker id 3") })
	l.progress()
	l.verify()
}

func TestClusterRefusesAFolderThatIsNotItsOwn(t *testing.T) {
	t.Parallel()
	const topic, records = "kept", 100
	ours, theirs := newCluster(t, zooKeeperAddr(t)), newCluster(t, zooKeeperAddr(t))
	member, single := ours.add(), startWeir(t, raced)
	ours.start(member, theirs.add())
	check(t, theirs.Brokers[0].Stop())
	for _, b := range []*launch.Broker{member, single} {
		fillTopic(t, b, topic, records)
		check(t, b.Stop())
	}

	for _, misuse := range []struct {
		broker             *launch.Broker
		zooKeeper, message string
	}{
		{member, theirs.ZooKeeper, "belongs to cluster"},
		{member, ours.ZooKeeper + "-misspelt", "there is no cluster at"},
		{member, "", "belongs to a cluster: pass its --zookeeper"},
		{single, theirs.ZooKeeper, "belongs to a single node"},
	} {
		b := misuse.broker
		argv, stored := b.Argv, storedBytes(t, b, topic, 0)
		b.Argv = slices.Concat(argv, []string{"--zookeeper", misuse.zooKeeper})
		wantRefusal(t, b, misuse.message)
		if b.Argv = argv; !bytes.Equal(storedBytes(t, b, topic, 0), stored) {
			t.Fatalf("the refusal that says %q changed the records", misuse.message)
		}
	}
	ours.start(member, single)
	checkFilled(t, member, topic, records)
	checkFilled(t, single, topic, records)
}

func TestClusterRefusesAnUnknownVersionOfItsMessages(t *testing.T) {
	t.Parallel()
	c := newCluster(t, zooKeeperAddr(t))
	c.start(c.add())
	conn := dialRaw(t, c.Brokers[0].Addr)

	// Both go over one connection: it stays open, so that a newer broker can try an older version.
	const correlationID, headerBytes = 42, 10
	for _, key := range []int16{peer.Control, peer.Replicate} {
		check(t, binary.Write(conn, binary.BigEndian, struct {
			Size           int32
			Key, Version   int16
			CorrelationID  int32
			ClientIDLength int16
		}{headerBytes, key, peer.Version + 1, correlationID, 0}))
		reply := make([]byte, peer.ReplyHeaderBytes)
		_, err := io.ReadFull(conn, reply)
		check(t, err)
		if want := peer.AppendReplyHeader(nil, correlationID, kerr.UnsupportedVersion.Code, 0); !bytes.Equal(reply, want) {
			t.Errorf("API %d got the reply %x, want %x", key, reply, want)
		}
	}
}
