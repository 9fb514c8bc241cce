//go:build e2e

package e2e

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weir-mq/weir/bench"
	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/internal/zktest"
	"github.com/weir-mq/weir/wire/record"
)

// The longest session that ZooKeeper grants, so that expiry is not what a test sees, and a short one.
const (
	longSession  = 40 * time.Second
	shortSession = 3 * time.Second
)

// commitModes name the topics of tests that cover both.
var commitModes = []string{"isr", "majority"}

// sharedZooKeeper serves the clusters that do not stop it, each under a chroot of its own.
var sharedZooKeeper struct {
	once   sync.Once
	server *zktest.Server
	err    error
}

func zooKeeperAddr(t *testing.T) string {
	t.Helper()
	z := &sharedZooKeeper
	z.once.Do(func() { z.server, z.err = zktest.Start(filepath.Join(binDir, "zookeeper")) })
	check(t, z.err)
	return z.server.Addr()
}

func stopSharedZooKeeper() {
	if server := sharedZooKeeper.server; server != nil {
		_ = server.Kill() // the tests are over
	}
}

func set(key string, value any) string { return fmt.Sprintf("--set=%s=%v", key, value) }

func session(timeout time.Duration) string {
	return set("zookeeper.session.timeout.ms", timeout.Milliseconds())
}

// A cluster's methods end the test on any error.
type cluster struct {
	launch.Cluster
	t *testing.T
}

// newCluster has no brokers yet. Those that are running when the test ends must stop cleanly.
func newCluster(t *testing.T, zooKeeper string, flags ...string) *cluster {
	t.Helper()
	return newClusterOf(t, raced, zooKeeper, flags...)
}

func newClusterOf(t *testing.T, weir build, zooKeeper string, flags ...string) *cluster {
	t.Helper()
	c := &cluster{t: t, Cluster: launch.Cluster{
		Binary: weir(t), Dir: t.TempDir(), ZooKeeper: zooKeeper + "/" + rand.Text(),
		Flags: append([]string{set("log.journal.bytes", 4<<20)}, flags...),
	}}
	t.Cleanup(func() {
		for _, b := range c.Brokers {
			if t.Failed() {
				b.Kill()
			} else if err := b.Stop(); err != nil {
				t.Error(err)
			}
		}
		if output := c.Output(); t.Failed() || strings.Contains(output, "DATA RACE") || strings.Contains(output, "panic") {
			t.Error(output)
		}
	})
	return c
}

// startCluster starts three brokers, of which the first is the controller.
func startCluster(t *testing.T, flags ...string) *cluster {
	t.Helper()
	return startClusterOf(t, raced, flags...)
}

func startClusterOf(t *testing.T, weir build, flags ...string) *cluster {
	t.Helper()
	c := newClusterOf(t, weir, zooKeeperAddr(t), flags...)
	c.start(c.add())
	c.start(c.add(), c.add())
	return c
}

func (c *cluster) add(flags ...string) *launch.Broker {
	c.t.Helper()
	b, err := c.Add(flags...)
	check(c.t, err)
	return b
}

func (c *cluster) start(brokers ...*launch.Broker) {
	c.t.Helper()
	check(c.t, launch.StartAll(c.t.Context(), brokers...))
}

func (c *cluster) controller() *launch.Broker {
	c.t.Helper()
	b, err := c.Controller(bounded(c.t))
	check(c.t, err)
	return b
}

// create makes a topic with a replica on every broker, and a partition for each of the leaders.
func (c *cluster) create(topic string, leaders []*launch.Broker, settings ...string) {
	c.t.Helper()
	followers := slices.DeleteFunc(slices.Clone(c.Brokers), func(b *launch.Broker) bool { return slices.Contains(leaders, b) })
	check(c.t, c.CreateTopic(bounded(c.t), topic, len(leaders), leaders, followers, append(settings, "segment.bytes", "1048576")...))
}

func (c *cluster) describe(topic string) []launch.Partition {
	c.t.Helper()
	partitions, err := c.Running()[0].Describe(bounded(c.t), topic)
	check(c.t, err)
	return partitions
}

func (c *cluster) await(topic string, test func(launch.Partition) bool) {
	c.t.Helper()
	check(c.t, c.Await(bounded(c.t), topic, test))
}

// outOfSync passes the partitions that carry on without a broker.
func outOfSync(b *launch.Broker) func(launch.Partition) bool {
	return func(p launch.Partition) bool { return p.Leader >= 0 && !slices.Contains(p.ISR, b.ID) }
}

// weir runs a client command against the cluster.
func (c *cluster) weir(args ...string) string {
	c.t.Helper()
	output, _ := run(c.t, command(c.t, c.Binary, append(args, "-b", strings.Join(c.Addrs(), ","))...), nil)
	return string(output)
}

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
			Brokers: c.Addrs(), Topic: topic, Partitions: len(c.describe(topic)), RecordBytes: 1000, Rate: sized(300, 2000),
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
		for range sized(3, 20) {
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

// storedBytes joins a replica's segments.
func storedBytes(t *testing.T, b *launch.Broker, topic string, partition int32) (all []byte) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(b.DataDir, fmt.Sprint(topic, "-", partition), "*.log"))
	check(t, err)
	for _, file := range files {
		data, err := os.ReadFile(file)
		check(t, err)
		all = append(all, data...)
	}
	return all
}

func oneRecord(producer *record.Producer) record.Batch {
	return record.Build(record.BuildOptions{Producer: producer}, record.Record{Timestamp: time.Now().UnixMilli(), Value: []byte("v")})
}

// produceOnce sends a batch to one broker for a topic's partition 0, and does not retry.
func produceOnce(t *testing.T, b *launch.Broker, topic string, acks kgo.Acks, timeout time.Duration, batch record.Batch) (offset int64, err error) {
	t.Helper()
	client := connect(t, b, kgo.RequiredAcks(acks), kgo.DisableIdempotentWrite(), kgo.ProduceRequestTimeout(timeout), kgo.MaxVersions(kversion.V3_9_0()))
	resp, err := client.SeedBrokers()[0].Request(bounded(t), &kmsg.ProduceRequest{
		TimeoutMillis: int32(timeout.Milliseconds()),
		Topics:        []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}}},
	})
	check(t, err)
	result := resp.(*kmsg.ProduceResponse).Topics[0].Partitions[0]
	return result.BaseOffset, kerr.ErrorForCode(result.ErrorCode)
}

// Times that stand for a partition's offsets.
const (
	latest   = -1
	earliest = -2
)

// offsetAt asks the leader of a topic's partition 0.
func offsetAt(t *testing.T, leader *launch.Broker, topic string, timestamp int64) int64 {
	t.Helper()
	resp, err := leader.Request(bounded(t), &kmsg.ListOffsetsRequest{ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{
		Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: timestamp}},
	}}})
	check(t, err)
	result := resp.(*kmsg.ListOffsetsResponse).Topics[0].Partitions[0]
	check(t, kerr.ErrorForCode(result.ErrorCode))
	return result.Offset
}
