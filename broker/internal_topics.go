package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/replication"
)

// checkDeletable refuses to delete a coordinator's topic. Kafka does not, so a tool that removes
// every topic that it was not told of takes all committed offsets with it.
func (b *Broker) checkDeletable(topic string) error {
	if controller.IsInternal(topic) && !b.settings.DeleteInternalTopics {
		return refusal.New(kerr.InvalidTopicException,
			"%s holds the state of all groups or transactions: set delete.internal.topic.enable=true to delete it all the same", topic)
	}
	return nil
}

// keepCompacted sees to it that the settings of a coordinator's topic let no retention delete its state.
func keepCompacted(topic string, settings config.Values) error {
	const name, compact = "cleanup.policy", "compact"
	if !controller.IsInternal(topic) {
		return nil
	}
	if policy, set := settings[name]; set && !slices.Equal(slices.Compact(config.SplitList(policy)), []string{compact}) {
		return refusal.New(kerr.InvalidConfig, "%s of the internal topic %s must be %s, or groups and transactions would lose their state", name, topic, compact)
	}
	settings[name] = compact
	return nil
}

// internalReplicas returns an entry for each partition of a coordinator's topic, since a key's partition
// depends on how many there are.
func (b *Broker) internalReplicas(im *meta.Image, name string) []*replication.Partition {
	t := im.Topic(name)
	if t == nil {
		return nil
	}
	replicas := make([]*replication.Partition, len(t.Partitions))
	copy(replicas, b.replicas.Replicas(t.ID))
	return replicas
}
