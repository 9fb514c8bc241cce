//go:build e2e

package e2e

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weir-mq/weir/bench/launch"
)

const growthPartitions = 12

// loadPlaced makes a topic in each commit mode, placed by the controller, and loads them.
func (c *cluster) loadPlaced() load {
	c.t.Helper()
	for _, mode := range commitModes {
		c.weir("topic", "create", mode, "--partitions", strconv.Itoa(growthPartitions), "--set", "commit.quorum="+mode)
	}
	return c.load(commitModes...)
}

func onThree(p launch.Partition) bool { return launch.InSync(p) && len(p.Replicas) == 3 }

func onThreeBut(b *launch.Broker) func(launch.Partition) bool {
	return func(p launch.Partition) bool { return onThree(p) && !slices.Contains(p.Replicas, b.ID) }
}

func awaitNoReplicas(t *testing.T, b *launch.Broker) {
	t.Helper()
	eventually(t, "the replicas that have moved are deleted", func() bool {
		segments, err := filepath.Glob(filepath.Join(b.DataDir, "*", "*.log"))
		check(t, err)
		return len(segments) == 0
	})
}

func TestClusterTakesInOneBrokerAndLetsAnotherGo(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	l := c.loadPlaced()
	fourth := c.add()
	c.start(fourth)
	c.weir("cluster", "rebalance")
	l.awaitAll(onThree)
	var replicas, led int
	for _, mode := range commitModes {
		for _, p := range c.describe(mode) {
			if slices.Contains(p.Replicas, fourth.ID) {
				replicas++
			}
			if p.Leader == fourth.ID {
				led++
			}
		}
	}
	if all := len(commitModes) * growthPartitions; replicas != 3*all/4 || led != all/4 {
		t.Errorf("of %d partitions, the fourth broker holds %d and leads %d", all, replicas, led)
	}
	l.progress()

	leaving := c.controller()
	c.weir("cluster", "decommission", "--yes", strconv.Itoa(int(leaving.ID)))
	l.awaitAll(onThreeBut(leaving))
	awaitNoReplicas(t, leaving)
	leaving.Kill()
	l.progress()
	l.verify()
}

func TestClusterDecommissionsADeadBroker(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	l := c.loadPlaced()
	c.start(c.add())
	dead := c.Brokers[1]
	dead.Kill()
	l.awaitAll(outOfSync(dead))
	c.weir("cluster", "decommission", "--yes", strconv.Itoa(int(dead.ID)))
	l.awaitAll(onThreeBut(dead))
	l.progress()
	l.verify()
}

func TestClusterRebuildsTheReplicasOfABrokerThatStaysAway(t *testing.T) {
	t.Parallel()
	c := startCluster(t, set("broker.rebuild.delay.ms", 1000))
	l := c.loadPlaced()
	c.start(c.add())
	dead := c.Brokers[0]
	dead.Kill()
	l.awaitAll(onThreeBut(dead))
	l.progress()
	c.start(dead)
	awaitNoReplicas(t, dead)
	l.verify()
}

func TestClusterGrowsFromASingleNode(t *testing.T) {
	t.Parallel()
	c := newCluster(t, zooKeeperAddr(t))
	first := c.add("--zookeeper=")
	c.start(first)
	c.weir("topic", "create", "default", "--partitions", "3")
	c.weir("topic", "create", "chosen", "--partitions", "3", "--replicas", "1")
	l := c.load("default", "chosen")

	check(t, first.Stop())
	run(t, command(t, c.Binary, "cluster", "adopt", "--data-dir", first.DataDir, "--zookeeper", c.ZooKeeper), nil)
	first.Argv = slices.DeleteFunc(first.Argv, func(arg string) bool { return strings.HasPrefix(arg, "--zookeeper=") })
	c.start(first)
	l.progress()
	c.start(c.add(), c.add())
	c.await("default", onThree)
	if replicas := c.describe("chosen")[0].Replicas; len(replicas) != 1 {
		t.Errorf("a topic that asked for one replica has %v", replicas)
	}
	c.weir("topic", "set-replication", "chosen", "3")
	c.await("chosen", onThree)

	first.Kill() // what it held alone is now on the others
	l.progress()
	c.start(first)
	l.verify()
}
