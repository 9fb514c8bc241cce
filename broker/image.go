package broker

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/replication"
)

const removalRetryDelay = 5 * time.Second

// image returns the newest metadata whose partitions are being served here.
func (b *Broker) image() *meta.Image { return b.served.Load() }

// apply brings the replicas in line with a new image, and then lets requests see it.
func (b *Broker) apply(im *meta.Image) {
	b.applyMu.Lock()
	defer b.applyMu.Unlock()
	old := b.image()
	for t := range old.Topics() {
		if im.TopicByID(t.ID) == nil {
			b.replicas.Drop(t.ID)
		}
	}
	// Removals come before assignments, since a new topic may need the folder's name.
	if due := b.dueRemovals(im); len(due) > 0 {
		if err := b.remove(due); err != nil {
			b.log.Error("cannot delete the data of deleted topics; will try again", "error", err)
		}
		select {
		case b.removals <- struct{}{}:
		default:
		}
	}

	dynamic := im.BrokerSettings(b.settings.ID)
	newDefaults := !maps.Equal(dynamic, old.BrokerSettings(b.settings.ID))
	for t := range im.Topics() {
		if !newDefaults && old.TopicByID(t.ID) == t {
			continue
		}
		states := make([]replication.State, len(t.Partitions))
		for i, p := range t.Partitions {
			states[i] = replication.State{Replicas: p.Replicas, ISR: p.ISR, Leader: p.Leader, LeaderEpoch: p.LeaderEpoch}
		}
		b.replicas.Assign(replication.Topic{ID: t.ID, Name: t.Name, Settings: b.settings.Topic(dynamic, t.Settings), Partitions: states})
	}
	b.served.Store(im)
}

// dueRemovals returns the deleted topics whose removal this broker has yet to confirm.
func (b *Broker) dueRemovals(im *meta.Image) (ids []meta.TopicID) {
	for id, removal := range im.Removals {
		if slices.Contains(removal.Brokers, b.settings.ID) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (b *Broker) remove(ids []meta.TopicID) error {
	topics := make([]engine.TopicID, len(ids))
	for i, id := range ids {
		topics[i] = id
	}
	return b.replicas.Remove(topics)
}

// confirmRemovals tells the controller which deleted topics are gone from this broker.
func (b *Broker) confirmRemovals() {
	var retry <-chan time.Time
	for {
		select {
		case <-b.ctx.Done():
			return
		case <-b.removals:
		case <-retry:
		}
		b.applyMu.Lock()
		due := b.dueRemovals(b.image())
		err := b.remove(due)
		b.applyMu.Unlock()
		if err == nil && len(due) > 0 {
			err = b.controller.ConfirmRemovals(b.ctx, b.settings.ID, due)
		}
		if err != nil && b.ctx.Err() == nil {
			b.log.Error("cannot confirm the removal of deleted topics; will try again", "error", err)
			retry = time.After(removalRetryDelay)
		}
	}
}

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
