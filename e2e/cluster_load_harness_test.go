//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weir-mq/weir/bench"
	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/internal/testsize"
)

// A load is a steady idempotent producer on each of some topics.
type load struct {
	*cluster
	producers map[string]*bench.Steady
}

func (c *cluster) load(topics ...string) load {
	c.t.Helper()
	l := load{c, map[string]*bench.Steady{}}
	for _, topic := range topics {
		producer, err := bench.StartSteady(bench.SteadyLoad{
			Brokers: c.Addrs(), Topic: topic, Partitions: len(c.describe(topic)), RecordBytes: 1000, Rate: testsize.Pick(300, 2000),
			Options: c.Brokers[0].Options,
		})
		check(c.t, err)
		c.t.Cleanup(producer.Close)
		l.producers[topic] = producer
	}
	l.progress()
	return l
}

// loadBothModes makes a topic in each commit mode, and loads them.
func (c *cluster) loadBothModes(leaders []*launch.Broker) load {
	c.t.Helper()
	for _, mode := range commitModes {
		c.create(mode, leaders, "commit.quorum", mode)
	}
	return c.load(commitModes...)
}

// progress waits until every partition has committed new writes, and returns the longest that one waited.
func (l load) progress() (longest time.Duration) {
	l.t.Helper()
	for topic, producer := range l.producers {
		for range testsize.Pick(3, 20) {
			waited, err := producer.AwaitProgress(bounded(l.t))
			if err != nil {
				l.t.Fatalf("topic %s: %v", topic, err)
			}
			longest = max(longest, waited)
		}
	}
	return longest
}

func (l load) awaitAll(test func(launch.Partition) bool) {
	l.t.Helper()
	for topic := range l.producers {
		l.await(topic, test)
	}
}

func (l load) finish() {
	l.t.Helper()
	for _, producer := range l.producers {
		check(l.t, producer.Finish(bounded(l.t)))
	}
}

// verify ends the load. Every record must be there once, and every replica in sync with the same bytes.
func (l load) verify() {
	l.t.Helper()
	l.awaitAll(launch.InSync)
	l.finish()
	for topic, producer := range l.producers {
		if err := producer.Verify(bounded(l.t), l.Addrs()); err != nil {
			l.t.Fatalf("topic %s: %v", topic, err)
		}
		for _, p := range l.describe(topic) {
			eventually(l.t, fmt.Sprintf("the replicas of %s-%d are identical", topic, p.Partition), func() bool {
				want := storedBytes(l.t, l.Brokers[p.Leader-1], topic, p.Partition)
				return len(want) > 0 && !slices.ContainsFunc(p.Replicas, func(id int32) bool {
					return !bytes.Equal(storedBytes(l.t, l.Brokers[id-1], topic, p.Partition), want)
				})
			})
		}
	}
}

// rebalanceSoon has a broker that returns lead again by the time that its next turn comes.
var rebalanceSoon = set("leader.imbalance.check.interval.seconds", 1)

func preferredLeads(p launch.Partition) bool { return launch.InSync(p) && p.Leader == p.Replicas[0] }

// killEachBrokerInTurn needs a cluster with longSession and rebalanceSoon.
func killEachBrokerInTurn(t *testing.T, c *cluster) {
	l := c.loadBothModes(c.Brokers)
	for range testsize.Pick(1, 8) {
		for _, b := range slices.Concat([]*launch.Broker{c.controller()}, c.Brokers) {
			b.Kill()
			if waited := l.progress(); waited > soonestExpiry {
				t.Fatalf("writes waited %v, as long as for the session of broker %d to expire", waited, b.ID)
			}
			c.start(b)
			if logged(b, "waiting for the session") {
				t.Fatalf("broker %d waited for its old session", b.ID)
			}
			l.awaitAll(preferredLeads)
		}
	}
	l.verify()
}
