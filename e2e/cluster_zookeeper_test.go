//go:build e2e

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/internal/testsize"
	"github.com/weir-mq/weir/internal/zktest"
)

func TestClusterServesWhileZooKeeperIsDown(t *testing.T) {
	t.Parallel()
	zooKeeper := ownZooKeeper(t)
	c := newCluster(t, zooKeeper.Addr())
	c.start(c.add(), c.add(), c.add())
	leader, follower := c.Brokers[0], c.Brokers[2]
	c.create("probe", c.Brokers[:1])
	c.create("late", c.Brokers)
	l := c.loadBothModes(c.Brokers)

	check(t, zooKeeper.Kill())
	l.progress()
	late := c.load("late") // a new producer needs an id

	follower.Kill()
	if _, err := produceOnce(t, leader, "probe", kgo.AllISRAcks(), time.Second, oneRecord(nil)); !kerr.IsRetriable(err) {
		t.Fatalf("a write that needs the ISR changed got %v, want a retriable error", err)
	}

	check(t, zooKeeper.Restart())
	l.progress()
	c.start(follower)
	l.verify()
	late.verify()
}

func TestClusterBrokerRegistersAgainAfterItsSessionExpires(t *testing.T) {
	t.Parallel()
	proxy, err := zktest.NewProxy(zooKeeperAddr(t))
	check(t, err)
	t.Cleanup(func() { check(t, proxy.Close()) })
	c := newCluster(t, zooKeeperAddr(t), session(shortSession))
	// The controller is the one that is cut off, and it goes on believing that it is.
	cutOff := c.add("--zookeeper", strings.Replace(c.ZooKeeper, zooKeeperAddr(t), proxy.Addr(), 1))
	c.start(cutOff)
	c.start(c.add(), c.add())
	l := c.loadBothModes(c.Brokers)

	others := launch.Cluster{Brokers: c.Brokers[1:]}
	for range testsize.Pick(1, 4) {
		proxy.Stall()
		for _, mode := range commitModes {
			check(t, others.Await(bounded(t), mode, outOfSync(cutOff)))
		}
		l.progress()
		proxy.Heal()
		l.awaitAll(launch.InSync)
	}
	l.verify()
	if !logged(cutOff, "registering again") {
		t.Error("the broker did not say that it had been taken for dead")
	}
}
