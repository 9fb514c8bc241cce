package broker_test

import (
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/broker"
	"github.com/weir-mq/weir/coord/meta"
)

// A cluster is brokers in this process that share one embedded store. Only the test's own
// goroutine may use it.
type cluster struct {
	t        testing.TB
	root     string
	store    *meta.Embedded
	settings []string           // of all brokers
	own      map[int32][]string // of each broker that was ever added
	running  map[int32]*broker.Broker
}

// startCluster runs brokers 1 to n with the given key=value settings, until the test ends.
func startCluster(t testing.TB, n int, settings ...string) *cluster {
	t.Helper()
	c := &cluster{t: t, root: t.TempDir(), settings: settings, own: map[int32][]string{}, running: map[int32]*broker.Broker{}}
	var err error
	if c.store, err = meta.OpenEmbedded(filepath.Join(c.root, "metadata.db")); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		for _, id := range slices.Backward(c.ids()) {
			c.stop(id)
		}
		if err := c.store.Close(); err != nil {
			t.Error(err)
		}
	})
	for range n {
		c.add()
	}
	return c
}

// add starts a broker under the next id, which it returns, with settings beyond the cluster's.
func (c *cluster) add(settings ...string) int32 {
	c.t.Helper()
	id := int32(len(c.own) + 1)
	c.own[id] = settings
	c.restart(id)
	return id
}

// stop closes a broker. With controlled.shutdown.enable=false it hands nothing over first.
func (c *cluster) stop(id int32) {
	c.t.Helper()
	if err := c.running[id].Close(); err != nil {
		c.t.Errorf("broker %d did not stop cleanly: %v", id, err)
	}
	delete(c.running, id)
}

// restart stops a broker if it runs, and starts it on its folder and a new port. It returns once
// every running broker lists it.
func (c *cluster) restart(id int32) {
	c.t.Helper()
	if c.running[id] != nil {
		c.stop(id)
	}
	values := settingsOf(slices.Concat([]string{fmt.Sprint("broker.id=", id)}, c.settings, c.own[id])...)
	b, err := broker.Start(broker.Config{
		DataDir: c.dir(id), Settings: values, Metadata: c.store,
		Logger: slog.New(slog.NewTextHandler(c.t.Output(), nil)).With("on", id),
	})
	if err != nil {
		c.t.Fatalf("broker %d did not start: %v", id, err)
	}
	c.running[id] = b
	c.await("a started broker to be listed", func(m *kmsg.MetadataResponse) bool {
		return slices.ContainsFunc(m.Brokers, func(n kmsg.MetadataResponseBroker) bool {
			return n.NodeID == id && n.Host+":"+strconv.Itoa(int(n.Port)) == b.Addr()
		})
	})
}

// dir returns a broker's data folder.
func (c *cluster) dir(id int32) string { return filepath.Join(c.root, strconv.Itoa(int(id))) }

// ids returns the running brokers in order.
func (c *cluster) ids() []int32 { return slices.Sorted(maps.Keys(c.running)) }

// addrs returns the addresses of the running brokers.
func (c *cluster) addrs() (addrs []string) {
	for _, id := range c.ids() {
		addrs = append(addrs, c.running[id].Addr())
	}
	return addrs
}

// dial connects to a running broker.
func (c *cluster) dial(id int32) *client {
	c.t.Helper()
	return dial(c.t, c.running[id])
}

// metadata asks one broker about every topic.
func (c *cluster) metadata(id int32) *kmsg.MetadataResponse {
	c.t.Helper()
	conn := c.dial(id)
	defer func() { _ = conn.Close() }()
	return call[*kmsg.MetadataResponse](conn, &kmsg.MetadataRequest{Version: 12})
}

// controller returns the controller's id, once all agree on one that runs.
func (c *cluster) controller() int32 {
	c.t.Helper()
	return c.await("a controller", func(m *kmsg.MetadataResponse) bool { return c.running[m.ControllerID] != nil }).ControllerID
}

// bystander connects to a broker that is not the controller.
func (c *cluster) bystander() *client {
	c.t.Helper()
	controller := c.controller()
	return c.dial(slices.DeleteFunc(c.ids(), func(id int32) bool { return id == controller })[0])
}

// await waits until every running broker's Metadata passes the test, and returns the last.
func (c *cluster) await(what string, test func(*kmsg.MetadataResponse) bool) (m *kmsg.MetadataResponse) {
	c.t.Helper()
	eventually(c.t, what, func() bool {
		return !slices.ContainsFunc(c.ids(), func(id int32) bool {
			m = c.metadata(id)
			return !test(m)
		})
	})
	return m
}

// awaitPartition is await for one partition, which it returns.
func (c *cluster) awaitPartition(what, topic string, index int32, test func(kmsg.MetadataResponseTopicPartition) bool) (p kmsg.MetadataResponseTopicPartition) {
	c.t.Helper()
	c.await(what, func(m *kmsg.MetadataResponse) bool {
		for _, t := range m.Topics {
			if *t.Topic == topic && int(index) < len(t.Partitions) {
				p = t.Partitions[index]
				return test(p)
			}
		}
		return false
	})
	return p
}

// awaitInSync waits until every partition has a leader and all of its replicas in sync.
func (c *cluster) awaitInSync() *kmsg.MetadataResponse {
	c.t.Helper()
	return c.await("every replica to be in sync", func(m *kmsg.MetadataResponse) bool {
		return !slices.ContainsFunc(m.Topics, func(t kmsg.MetadataResponseTopic) bool {
			return slices.ContainsFunc(t.Partitions, func(p kmsg.MetadataResponseTopicPartition) bool {
				return p.Leader == meta.NoLeader || len(p.ISR) != len(p.Replicas)
			})
		})
	})
}

// createAssigned makes a topic with a list of brokers for each partition and the given key=value
// settings, and returns its id.
func (c *cluster) createAssigned(name string, assignment [][]int32, settings ...string) [16]byte {
	c.t.Helper()
	topic := shapedTopic(name, -1, -1)
	for i, replicas := range assignment {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: replicas})
	}
	return c.dial(c.ids()[0]).create(topic, settings...)
}

// assignedTopic is createAssigned, and returns the topic on a connection to the first broker of partition 0.
func (c *cluster) assignedTopic(name string, assignment [][]int32, settings ...string) topic {
	c.t.Helper()
	return topic{c.dial(assignment[0][0]), name, c.createAssigned(name, assignment, settings...)}
}

func (c *cluster) leaderOf(topic string) int32 {
	c.t.Helper()
	return c.awaitPartition("a leader", topic, 0, func(p kmsg.MetadataResponseTopicPartition) bool { return c.running[p.Leader] != nil }).Leader
}

// awaitPlaced waits until partition 0 has exactly these replicas, all in sync, and returns its leader.
func (c *cluster) awaitPlaced(topic string, replicas ...int32) int32 {
	c.t.Helper()
	return c.awaitPartition(fmt.Sprint("replicas ", replicas), topic, 0, func(p kmsg.MetadataResponseTopicPartition) bool {
		return slices.Equal(p.Replicas, replicas) && len(p.ISR) == len(replicas)
	}).Leader
}

// filledTopic makes a topic of one partition with count records of a size, each in its own batch.
func (c *cluster) filledTopic(name string, replicas []int32, count, size int) topic {
	c.t.Helper()
	tp := c.assignedTopic(name, [][]int32{replicas})
	for range count {
		tp.store(batchOf(strings.Repeat("x", size)))
	}
	return tp
}
