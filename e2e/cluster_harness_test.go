//go:build e2e

package e2e

import (
	"crypto/rand"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-mq/weir/bench/launch"
)

// The longest session that ZooKeeper grants, so that expiry is not what a test sees, and a short one.
const (
	longSession  = 40 * time.Second
	shortSession = 3 * time.Second
)

// soonestExpiry is how long a longSession lasts at least after its broker falls silent, since a ping comes after a third of it.
const soonestExpiry = longSession * 2 / 3

// commitModes name the topics of tests that cover both.
var commitModes = []string{"isr", "majority"}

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
		for _, b := range c.Brokers {
			if logged(b, "DATA RACE", "panic") {
				t.Errorf("broker %d has crashed:\n%s", b.ID, b.Log())
			}
		}
		if t.Failed() {
			t.Log(c.Output())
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

func (c *cluster) stop(brokers ...*launch.Broker) {
	c.t.Helper()
	for _, b := range brokers {
		check(c.t, b.Stop())
	}
}

// leader is that of a topic's partition 0.
func (c *cluster) leader(topic string) *launch.Broker {
	c.t.Helper()
	return c.Brokers[c.describe(topic)[0].Leader-1]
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
