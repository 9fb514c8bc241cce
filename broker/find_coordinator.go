package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/refusal"
)

// The kinds of key that FindCoordinator may ask about.
const (
	coordinatorOfGroup       = 0
	coordinatorOfTransaction = 1
	coordinatorOfShare       = 2 // from v6 on
)

// findCoordinator answers FindCoordinator v0-6.
//
// Unlike Kafka, it waits for the internal topic that the first such request creates.
func (b *Broker) findCoordinator(r *request, req *kmsg.FindCoordinatorRequest) *kmsg.FindCoordinatorResponse {
	var topic *meta.Topic
	var topicErr error
	switch kind := req.CoordinatorType; {
	case kind == coordinatorOfGroup:
		topic, topicErr = b.internalTopic(r.ctx, controller.OffsetsTopic)
	case kind == coordinatorOfTransaction:
		topic, topicErr = b.internalTopic(r.ctx, controller.TransactionsTopic)
	case kind == coordinatorOfShare && req.Version >= 6:
		topicErr = refusal.New(kerr.CoordinatorNotAvailable, "only brokers reach the state of share groups: ask for the group's coordinator")
	default:
		topicErr = refusal.New(kerr.InvalidRequest, "unknown coordinator type %d", kind)
	}
	find := func(key string) kmsg.FindCoordinatorResponseCoordinator {
		var found *meta.Broker
		err := topicErr
		if err == nil {
			found, err = b.coordinatorOf(topic, key)
		}
		if err != nil {
			return noCoordinator(key, err)
		}
		host, port, listens := found.Listener(r.listener)
		if !listens {
			return noCoordinator(key, refusal.New(kerr.CoordinatorNotAvailable, "broker %d has no listener %s", found.ID, r.listener))
		}
		return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: found.ID, Host: host, Port: port}
	}
	resp := req.ResponseKind().(*kmsg.FindCoordinatorResponse)
	one := find(req.CoordinatorKey)
	resp.ErrorCode, resp.ErrorMessage, resp.NodeID, resp.Host, resp.Port = one.ErrorCode, one.ErrorMessage, one.NodeID, one.Host, one.Port
	for _, key := range req.CoordinatorKeys {
		resp.Coordinators = append(resp.Coordinators, find(key))
	}
	return resp
}

func noCoordinator(key string, err error) kmsg.FindCoordinatorResponseCoordinator {
	return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: -1, Port: -1, ErrorCode: errorCode(err), ErrorMessage: errorMessage(err)}
}

// internalTopic returns a coordinator's topic, which it creates if need be.
func (b *Broker) internalTopic(ctx context.Context, name string) (*meta.Topic, error) {
	var err error
	if b.image().Topic(name) == nil {
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		err = b.member.AutoCreateTopics(ctx, []string{name})[0]
	}
	if t := b.image().Topic(name); t != nil {
		return t, nil
	}
	return nil, refusal.New(kerr.CoordinatorNotAvailable, "%s does not exist yet: %v", name, err)
}

// coordinatorOf returns the broker that coordinates a key in an internal topic.
func (b *Broker) coordinatorOf(topic *meta.Topic, key string) (*meta.Broker, error) {
	im, leader := b.image(), topic.Partitions[machine.PartitionFor(key, len(topic.Partitions))].Leader
	if !im.Live(leader) {
		return nil, refusal.New(kerr.CoordinatorNotAvailable, "the partition of %s that holds the key has no leader", topic.Name)
	}
	return im.Brokers[leader], nil
}
