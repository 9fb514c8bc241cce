//go:build e2e

package e2e

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/internal/testsize"
	"github.com/weir-mq/weir/wire/record"
)

func TestClusterKillEachBrokerInTurn(t *testing.T) {
	t.Parallel()
	killEachBrokerInTurn(t, startCluster(t, session(longSession), rebalanceSoon))
}

func TestClusterFindsAFrozenBrokerBeforeZooKeeperDoes(t *testing.T) {
	t.Parallel()
	c := newCluster(t, zooKeeperAddr(t), session(shortSession))
	frozen := c.add(session(longSession)) // and the controller
	c.start(frozen)
	c.start(c.add(), c.add())
	l := c.loadBothModes(c.Brokers)
	check(t, frozen.Freeze())
	since := time.Now()
	l.awaitAll(outOfSync(frozen))
	if waited := time.Since(since); waited >= soonestExpiry {
		t.Errorf("the frozen broker led for %v, as long as its session may have lasted", waited)
	}
	l.progress()
	check(t, frozen.Thaw())
	l.awaitAll(launch.InSync)
	l.verify()
}

func TestClusterFreezePastTheSession(t *testing.T) {
	t.Parallel()
	c := startCluster(t, session(shortSession), rebalanceSoon)
	l := c.loadBothModes(c.Brokers)
	for _, b := range testsize.Pick(c.Brokers[:1], slices.Repeat(c.Brokers, 3)) {
		check(t, b.Freeze())
		l.awaitAll(outOfSync(b))
		l.progress()
		check(t, b.Thaw())
		l.awaitAll(preferredLeads)
	}
	l.verify()
}

func TestClusterRollingRestartFailsNoWrite(t *testing.T) {
	t.Parallel()
	c := startCluster(t, session(longSession))
	l := c.loadBothModes(c.Brokers)
	for _, b := range slices.Repeat(c.Brokers, testsize.Pick(1, 5)) {
		check(t, b.Stop())
		l.progress()
		c.start(b)
		l.awaitAll(launch.InSync)
	}
	l.verify()
	for _, b := range c.Brokers {
		if logged(b, "a broker is gone", "without having handed") {
			t.Errorf("a shutdown was not controlled: broker %d logged\n%s", b.ID, b.Log())
		}
	}
}

func TestClusterFrozenFollowerHoldsUpOnlyTheISRRule(t *testing.T) {
	t.Parallel()
	c := startCluster(t, session(longSession))
	leader, follower := c.Brokers[0], c.Brokers[2]
	c.create("isr", c.Brokers[:1])
	c.create("majority", c.Brokers[:2], "commit.quorum", "majority")
	l := c.load("majority")

	check(t, follower.Freeze())
	l.progress()
	if _, err := produceOnce(t, leader, "isr", kgo.AllISRAcks(), 200*time.Millisecond, oneRecord(nil)); !errors.Is(err, kerr.RequestTimedOut) {
		t.Errorf("acks=all without a replica of the ISR got %v", err)
	}
	if offset, err := produceOnce(t, leader, "isr", kgo.LeaderAck(), patience, oneRecord(nil)); offset != 1 || err != nil {
		t.Errorf("acks=1 got offset %d, %v", offset, err)
	}
	if end := offsetAt(t, leader, "isr", latest); end != 0 {
		t.Errorf("consumers see %d records that are not committed", end)
	}
	for _, p := range c.describe("majority") {
		if !launch.InSync(p) {
			t.Errorf("writes went on only once the ISR was %v", p.ISR)
		}
	}

	check(t, follower.Thaw())
	eventually(t, "both records commit", func() bool { return offsetAt(t, leader, "isr", latest) == 2 })
	l.verify()
}

func TestClusterLaggingFollowerLeavesTheISRAndRejoins(t *testing.T) {
	t.Parallel()
	for _, by := range []struct {
		name, mode string
		flags      []string
	}{
		{"time", "isr", []string{set("replica.lag.time.max.ms", 1500)}},
		// Only under the majority rule does the leader run ahead of a follower that is in the ISR.
		{"messages", "majority", []string{set("replica.lag.time.max.ms", time.Hour.Milliseconds()), set("replica.lag.max.messages", 300)}},
	} {
		t.Run(by.name, func(t *testing.T) {
			c := startCluster(t, append(by.flags, session(longSession))...)
			follower := c.Brokers[2]
			c.create("lag", c.Brokers[:1], "commit.quorum", by.mode)
			l := c.load("lag")
			check(t, follower.Freeze())
			c.await("lag", outOfSync(follower))
			if offline := c.describe("lag")[0].OfflineReplicas; len(offline) > 0 {
				t.Fatalf("the follower left the ISR only with its session: %v are offline", offline)
			}
			l.progress()
			check(t, follower.Thaw())
			l.verify()
		})
	}
}

func TestClusterRecognisesARetryAfterFailover(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	const batches = 3
	batch := func(sequence int32) record.Batch { return oneRecord(&record.Producer{ID: 7, Sequence: sequence}) }
	send := func(topic string, sequence int32) {
		t.Helper()
		leader := c.leader(topic)
		if offset, err := produceOnce(t, leader, topic, kgo.AllISRAcks(), patience, batch(sequence)); offset != int64(sequence) || err != nil {
			t.Fatalf("sequence %d of topic %s got offset %d, %v", sequence, topic, offset, err)
		}
	}
	for _, mode := range commitModes {
		c.create(mode, c.Brokers[:1], "commit.quorum", mode)
		for sequence := range int32(batches) {
			send(mode, sequence)
		}
	}
	c.Brokers[0].Kill()
	for _, mode := range commitModes {
		c.await(mode, outOfSync(c.Brokers[0]))
		for sequence := range int32(batches + 1) {
			send(mode, sequence)
		}
	}
}

func TestClusterDeletedRecordsStayDeletedAfterFailover(t *testing.T) {
	t.Parallel()
	const start = 2
	c := startCluster(t)
	first := c.Brokers[0]
	for _, mode := range commitModes {
		c.create(mode, c.Brokers[:1], "commit.quorum", mode)
		for range start + 1 {
			_, err := produceOnce(t, first, mode, kgo.AllISRAcks(), patience, oneRecord(nil))
			check(t, err)
		}
	}
	for _, mode := range commitModes {
		trimTopic(t, first, mode, start)
	}
	first.Kill()
	for _, mode := range commitModes {
		c.await(mode, outOfSync(first))
		if got := offsetAt(t, c.leader(mode), mode, earliest); got != start {
			t.Errorf("topic %s starts at %d under its new leader, want %d", mode, got, start)
		}
	}
}

func TestClusterCommitsAfterATruncationThoughNothingNewIsWritten(t *testing.T) {
	t.Parallel()
	const topic = "uneven"
	c := startCluster(t, session(longSession), set("replica.lag.time.max.ms", time.Hour.Milliseconds()))
	old, behind, ahead := c.Brokers[0], c.Brokers[1], c.Brokers[2]
	c.create(topic, c.Brokers[:1])
	_, err := produceOnce(t, old, topic, kgo.AllISRAcks(), patience, oneRecord(nil))
	check(t, err)

	// The frozen follower has one request waiting at the leader, so it gets the first of these at most.
	check(t, behind.Freeze())
	first := oneRecord(&record.Producer{ID: 7})
	for _, batch := range []record.Batch{first, oneRecord(nil)} {
		_, err := produceOnce(t, old, topic, kgo.LeaderAck(), patience, batch)
		check(t, err)
		eventually(t, "the other follower has the record", func() bool {
			return bytes.Equal(storedBytes(t, ahead, topic, 0), storedBytes(t, old, topic, 0))
		})
	}
	old.Kill()
	check(t, behind.Thaw())
	c.await(topic, func(p launch.Partition) bool { return p.Leader == behind.ID })
	if offset, err := produceOnce(t, behind, topic, kgo.AllISRAcks(), patience/2, first); offset != 1 || err != nil {
		t.Fatalf("the retry got offset %d, %v", offset, err)
	}
	if !bytes.Equal(storedBytes(t, ahead, topic, 0), storedBytes(t, behind, topic, 0)) {
		t.Error("the follower has kept what its leader lacks")
	}
}
