package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/broker"
	"github.com/weir-mq/weir/coord/plan"
	"github.com/weir-mq/weir/replication/rules"
)

// A clusterState is one broker's view of the cluster.
type clusterState struct {
	ID         string        `json:"cluster_id"`
	Controller int32         `json:"controller"`
	Brokers    []brokerState `json:"brokers"`
	partitions []partitionState
}

type brokerState struct {
	ID             int32  `json:"id"`
	Address        string `json:"address"`
	Rack           string `json:"rack,omitempty"`
	Live           bool   `json:"live"`
	Decommissioned bool   `json:"decommissioned"`
	Replicas       int    `json:"replicas"`
	Leaders        int    `json:"leaders"`
}

type partitionName struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

func (n partitionName) String() string { return fmt.Sprintf("%s-%d", n.Topic, n.Partition) }

type partitionState struct {
	partitionName
	Leader   int32   `json:"leader"`
	Replicas []int32 `json:"replicas"`
	ISR      []int32 `json:"isr"`
	Adding   []int32 `json:"adding,omitempty"`
	Removing []int32 `json:"removing,omitempty"`
}

func (p partitionState) offline() bool    { return p.Leader == rules.NoLeader }
func (p partitionState) moving() bool     { return len(p.Adding)+len(p.Removing) > 0 }
func (p partitionState) inPlace() []int32 { return rules.Without(p.Replicas, p.Adding...) }
func (p partitionState) target() []int32  { return rules.Without(p.Replicas, p.Removing...) }

// underReplicated does not count a replica that is still being built.
func (p partitionState) underReplicated() bool {
	return !p.offline() && len(rules.Without(p.inPlace(), p.ISR...)) > 0
}

// readCluster asks the controller, whose view is the newest, or another broker while there is none.
func readCluster(ctx context.Context, client *kgo.Client) (*clusterState, error) {
	describe := kmsg.NewPtrDescribeClusterRequest()
	describe.IncludeFencedBrokers = true
	cluster, err := describe.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	if err := brokerError(cluster.ErrorCode, cluster.ErrorMessage); err != nil {
		return nil, err
	}
	s := &clusterState{ID: cluster.ClusterID, Controller: cluster.ControllerID}
	for _, b := range cluster.Brokers {
		s.Brokers = append(s.Brokers, brokerState{
			ID: b.NodeID, Address: address(b.Host, b.Port), Rack: *cmp.Or(b.Rack, new("")), Live: !b.IsFenced,
		})
	}
	slices.SortFunc(s.Brokers, func(a, b brokerState) int { return cmp.Compare(a.ID, b.ID) })
	source := s.Controller
	if live := slices.DeleteFunc(cluster.Brokers, func(b kmsg.DescribeClusterResponseBroker) bool { return b.IsFenced }); len(live) > 0 &&
		!slices.ContainsFunc(live, func(b kmsg.DescribeClusterResponseBroker) bool { return b.NodeID == source }) {
		source = live[0].NodeID
	}
	if err := s.readPartitions(ctx, client.Broker(int(source))); err != nil {
		return nil, fmt.Errorf("cannot read the partitions from broker %d: %w", source, err)
	}
	return s, nil
}

func (s *clusterState) readPartitions(ctx context.Context, from kmsg.Requestor) error {
	// In this order, a move that ends in between is seen as under way, and never as undone.
	moves, err := kmsg.NewPtrListPartitionReassignmentsRequest().RequestWith(ctx, from)
	if err != nil {
		return err
	}
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, from)
	if err = cmp.Or(err, brokerError(moves.ErrorCode, moves.ErrorMessage)); err != nil {
		return err
	}
	if err := checkSeesAllTopics(ctx, from); err != nil {
		return err
	}
	moving := map[partitionName]kmsg.ListPartitionReassignmentsResponseTopicPartition{}
	for _, t := range moves.Topics {
		for _, p := range t.Partitions {
			moving[partitionName{t.Topic, p.Partition}] = p
		}
	}

	replicas, leaders := map[int32]int{}, map[int32]int{}
	for _, t := range metadata.Topics {
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
			return topicError(*t.Topic, err)
		}
		for _, p := range t.Partitions {
			name := partitionName{*t.Topic, p.Partition}
			s.partitions = append(s.partitions, partitionState{
				name, p.Leader, p.Replicas, append([]int32{}, p.ISR...), moving[name].AddingReplicas, moving[name].RemovingReplicas,
			})
			leaders[p.Leader]++
			for _, id := range p.Replicas {
				replicas[id]++
			}
		}
	}
	decommissioned := broker.Decommissioned(moves)
	for i := range s.Brokers {
		b := &s.Brokers[i]
		b.Replicas, b.Leaders, b.Decommissioned = replicas[b.ID], leaders[b.ID], slices.Contains(decommissioned, b.ID)
	}
	return nil
}

// checkSeesAllTopics asks about a topic that no ACL can name but *. A listing silently leaves out what the
// user may not describe, and a cluster would then seem healthy, or a broker empty.
func checkSeesAllTopics(ctx context.Context, from kmsg.Requestor) error {
	resp, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new("." + rand.Text())}}}).RequestWith(ctx, from)
	if err == nil && len(resp.Topics) > 0 && resp.Topics[0].ErrorCode == kerr.TopicAuthorizationFailed.Code {
		return errors.New("the ACLs may hide topics from this user: allow it --operation describe --topic '*' with weir acl create")
	}
	return err
}

// where returns the partitions that pass a test, never as nil.
func (s *clusterState) where(test func(partitionState) bool) []partitionState {
	found := []partitionState{}
	for _, p := range s.partitions {
		if test(p) {
			found = append(found, p)
		}
	}
	return found
}

// forPlanning takes the moves under way as done, so that a command can be run again.
func (s *clusterState) forPlanning() (c plan.Cluster) {
	for _, b := range s.Brokers {
		c.Brokers = append(c.Brokers, plan.Broker{ID: b.ID, Rack: b.Rack, Open: b.Live && !b.Decommissioned})
	}
	for _, p := range s.partitions {
		c.Partitions = append(c.Partitions, plan.Partition{Topic: p.Topic, Index: p.Partition, Replicas: p.target(), Stuck: p.offline()})
	}
	return c
}

func address(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }
