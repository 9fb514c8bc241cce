package broker

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/replication"
	"github.com/weir-mq/weir/wire"
)

// A topicRef is a topic that a request names, with this broker's replicas of it.
type topicRef struct {
	topic    *meta.Topic
	replicas []*replication.Partition
	unknown  error // why topic is nil
}

// findTopic looks a topic up by id if byID is set, and by name otherwise.
func (b *Broker) findTopic(name string, id meta.TopicID, byID bool) topicRef {
	ref := topicRef{unknown: kerr.UnknownTopicOrPartition}
	if byID {
		ref.topic, ref.unknown = b.image().TopicByID(id), kerr.UnknownTopicID
	} else {
		ref.topic = b.image().Topic(name)
	}
	if ref.topic != nil {
		ref.replicas = b.replicas.Replicas(ref.topic.ID)
	}
	return ref
}

func (b *Broker) topicNamed(name string) topicRef { return b.findTopic(name, meta.TopicID{}, false) }

// partition returns this broker's replica of one of the topic's partitions.
func (t topicRef) partition(index int32) (*replication.Partition, error) {
	switch {
	case t.topic == nil:
		return nil, t.unknown
	case index < 0 || int(index) >= len(t.topic.Partitions):
		return nil, kerr.UnknownTopicOrPartition
	case int(index) >= len(t.replicas) || t.replicas[index] == nil:
		return nil, replication.ErrNotLeader
	}
	return t.replicas[index], nil
}

// leaderHint says where a client that got the given error should go instead, which spares it a
// Metadata request, and adds that broker to endpoints. It returns -1 for no hint.
func (s *session) leaderHint(code int16, t topicRef, index int32, endpoints *[]wire.Endpoint) (leader, epoch int32) {
	if code != kerr.NotLeaderForPartition.Code && code != kerr.FencedLeaderEpoch.Code || t.topic == nil || int(index) >= len(t.topic.Partitions) {
		return -1, -1
	}
	im, p := s.broker.image(), &t.topic.Partitions[index]
	if !im.Live(p.Leader) {
		return -1, -1
	}
	record := im.Brokers[p.Leader]
	host, port, listens := record.Listener(s.listener.Name)
	if !listens {
		return -1, -1
	}
	if !slices.ContainsFunc(*endpoints, func(e wire.Endpoint) bool { return e.ID == p.Leader }) {
		*endpoints = append(*endpoints, wire.Endpoint{ID: record.ID, Host: host, Port: port, Rack: nullableRack(record)})
	}
	return p.Leader, p.LeaderEpoch
}

func topicsByName(im *meta.Image) []*meta.Topic {
	return slices.SortedFunc(im.Topics(), func(a, b *meta.Topic) int { return strings.Compare(a.Name, b.Name) })
}
