package launch

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/weir-mq/weir/internal/pause"
)

// A Cluster is Weir brokers that share a ZooKeeper, or the nodes that KafkaCluster made.
type Cluster struct {
	Binary    string
	Dir       string   // each broker gets a folder in it
	ZooKeeper string   // with a chroot of the cluster's own; empty for a single node
	Flags     []string // of every broker

	Brokers []*Broker // by id, which starts at 1
}

// Add prepares one more Weir broker. Its flags win over the cluster's.
func (c *Cluster) Add(flags ...string) (*Broker, error) {
	id := len(c.Brokers) + 1
	own := []string{"--broker-id", strconv.Itoa(id)}
	if c.ZooKeeper != "" {
		own = append(own, "--zookeeper", c.ZooKeeper)
	}
	b, err := Weir(c.Binary, filepath.Join(c.Dir, strconv.Itoa(id)), slices.Concat(own, c.Flags, flags)...)
	if err != nil {
		return nil, err
	}
	b.ID, b.name = int32(id), fmt.Sprint("broker ", id)
	c.Brokers = append(c.Brokers, b)
	return b, nil
}

// StartAll starts brokers at the same time.
func StartAll(ctx context.Context, brokers ...*Broker) error {
	var group errgroup.Group
	for _, b := range brokers {
		group.Go(func() error { return b.Start(ctx) })
	}
	return group.Wait()
}

// Kill kills every broker.
func (c *Cluster) Kill() {
	for _, b := range c.Brokers {
		b.Kill()
	}
}

// Running returns the brokers that are running.
func (c *Cluster) Running() []*Broker {
	return slices.DeleteFunc(slices.Clone(c.Brokers), func(b *Broker) bool { return !b.Running() })
}

// Addrs returns the addresses of the brokers that are running.
func (c *Cluster) Addrs() (addrs []string) {
	for _, b := range c.Running() {
		addrs = append(addrs, b.Addr)
	}
	return addrs
}

// PIDs returns the processes of the brokers that are running.
func (c *Cluster) PIDs() (pids []int) {
	for _, b := range c.Running() {
		pids = append(pids, b.PID())
	}
	return pids
}

// Output returns the end of what each broker has printed.
func (c *Cluster) Output() (text string) {
	for _, b := range c.Brokers {
		text += fmt.Sprintf("%s printed:\n%s\n", b.name, b.Output())
	}
	return text
}

// Controller returns the broker that the first running one takes for the controller.
func (c *Cluster) Controller(ctx context.Context) (*Broker, error) {
	resp, err := c.Running()[0].Request(ctx, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}})
	if err != nil {
		return nil, err
	}
	return c.Brokers[resp.(*kmsg.MetadataResponse).ControllerID-1], nil
}

// CreateTopic makes a topic whose partitions the leaders take in turn, and the followers only copy.
// Every one of both has a replica of each. Settings are keys and values in turn.
func (c *Cluster) CreateTopic(ctx context.Context, name string, partitions int, leaders, followers []*Broker, settings ...string) error {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1}
	for i := range partitions {
		assignment := kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i)}
		for _, b := range slices.Concat(leaders[i%len(leaders):], leaders[:i%len(leaders)], followers) {
			assignment.Replicas = append(assignment.Replicas, b.ID)
		}
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, assignment)
	}
	for i := 0; i < len(settings); i += 2 {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: settings[i], Value: &settings[i+1]})
	}
	resp, err := leaders[0].Request(ctx, &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{topic}, TimeoutMillis: 60_000})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.(*kmsg.CreateTopicsResponse).Topics[0].ErrorCode)
}

// Partition is what Metadata says of one.
type Partition = kmsg.MetadataResponseTopicPartition

// Describe returns what a broker knows of a topic's partitions.
func (b *Broker) Describe(ctx context.Context, topic string) ([]Partition, error) {
	resp, err := b.Request(ctx, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}})
	if err != nil {
		return nil, err
	}
	described := resp.(*kmsg.MetadataResponse).Topics[0]
	return described.Partitions, kerr.ErrorForCode(described.ErrorCode)
}

// InSync says that a partition has a leader, and all its replicas in the ISR.
func InSync(p Partition) bool { return p.Leader >= 0 && len(p.ISR) == len(p.Replicas) }

// Await waits until every partition of a topic passes a test, in the eyes of each running broker.
func (c *Cluster) Await(ctx context.Context, topic string, test func(Partition) bool) error {
	for _, b := range c.Running() {
		for {
			partitions, err := b.Describe(ctx, topic)
			if i := slices.IndexFunc(partitions, func(p Partition) bool { return !test(p) }); i >= 0 {
				p := partitions[i]
				err = fmt.Errorf("%s says that %s-%d has leader %d, replicas %v and ISR %v", b.name, topic, p.Partition, p.Leader, p.Replicas, p.ISR)
			}
			if err == nil {
				break
			}
			if !pause.For(ctx, 5*pollInterval) {
				return errors.Join(ctx.Err(), err)
			}
		}
	}
	return nil
}
