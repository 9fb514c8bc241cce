package controller

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/refusal"
)

// UseDefault asks for the broker's default partition count or replication factor.
const UseDefault = -1

// TopicSpec describes a topic to create.
type TopicSpec struct {
	ID                meta.TopicID
	Name              string
	Partitions        int32
	ReplicationFactor int16
	// Assignment, if not empty, lists the brokers of each partition. Both counts must then be UseDefault.
	Assignment [][]int32
	Settings   config.Values

	internal bool // default.replication.factor does not apply
}

// CreateTopic adds a topic, which takes over the spec's slices and map.
func CreateTopic(d *meta.Draft, settings *config.Broker, spec TopicSpec) (*meta.Topic, error) {
	if err := checkNewName(&d.Image, spec.Name); err != nil {
		return nil, err
	}
	if err := checkTopicSettings(spec.Settings); err != nil {
		return nil, err
	}
	t := meta.Topic{ID: spec.ID, Name: spec.Name, Settings: spec.Settings}
	if spec.ReplicationFactor == UseDefault && len(spec.Assignment) == 0 {
		spec.ReplicationFactor = settings.DefaultReplicationFactor
		if t.AutoReplicas = spec.ReplicationFactor == 0 || spec.internal; t.AutoReplicas {
			spec.ReplicationFactor = int16(config.DefaultReplicas(d.BrokerCount()))
		}
	}
	count, factor, err := spec.shape(settings)
	if err != nil {
		return nil, err
	}
	return grow(d, settings, t, count, factor, spec.Assignment)
}

// shape returns the partition count and replication factor that the spec comes to.
func (s TopicSpec) shape(settings *config.Broker) (count, factor int, err error) {
	switch assigned := len(s.Assignment) > 0; {
	case assigned && (s.Partitions != UseDefault || s.ReplicationFactor != UseDefault):
		return 0, 0, refusal.New(kerr.InvalidRequest, "with a replica assignment, the partition count and the replication factor must be -1")
	case assigned:
		return len(s.Assignment), len(s.Assignment[0]), nil
	}
	if s.Partitions == UseDefault {
		s.Partitions = settings.NumPartitions
	}
	switch {
	case s.ReplicationFactor < 1:
		return 0, 0, refusal.New(kerr.InvalidReplicationFactor, "the replication factor must be positive, or -1 for the default")
	case s.Partitions < 1:
		return 0, 0, refusal.New(kerr.InvalidPartitions, "the partition count must be positive, or -1 for the default")
	}
	return int(s.Partitions), int(s.ReplicationFactor), nil
}

// CreatePartitions raises a topic's partition count. assignment, unless nil, lists the brokers of
// each new partition.
func CreatePartitions(d *meta.Draft, settings *config.Broker, name string, count int32, assignment [][]int32) error {
	t, err := FindTopic(&d.Image, name)
	if err != nil {
		return err
	}
	switch added := int(count) - len(t.Partitions); {
	case IsInternal(name):
		return refusal.New(kerr.InvalidTopicException, "the internal topic %s cannot grow: its groups or transactional ids would be looked for in other partitions, and lost", name)
	case added <= 0:
		return refusal.New(kerr.InvalidPartitions, "topic %q has %d partitions, so %d would not add any", name, len(t.Partitions), count)
	case assignment != nil && len(assignment) != added:
		return refusal.New(kerr.InvalidReplicaAssignment, "%d partitions are to be added, but %d are assigned", added, len(assignment))
	}
	_, err = grow(d, settings, *t, int(count), len(t.Partitions[0].Target()), assignment)
	return err
}

// grow puts t into the draft with count partitions. It checks the limits before it allocates.
func grow(d *meta.Draft, settings *config.Broker, t meta.Topic, count, factor int, assignment [][]int32) (*meta.Topic, error) {
	first := len(t.Partitions)
	if count-first > settings.MaxPartitions-d.PartitionCount() {
		return nil, refusal.New(kerr.PolicyViolation, "the cluster has %d partitions, and %d more would pass its limit of %d (max.partitions)",
			d.PartitionCount(), count-first, settings.MaxPartitions)
	}
	err := checkFolderNames(t.Name, count)
	if err != nil {
		return nil, err
	}
	if len(assignment) > 0 {
		err = checkAssignment(&d.Image, assignment, first, factor)
	} else {
		assignment, err = place(&d.Image, t.ID, first, count, factor)
	}
	if err != nil {
		return nil, err
	}
	t.Partitions = slices.Concat(t.Partitions, make([]meta.Partition, len(assignment)))
	commit := settings.Topic(d.BrokerSettings(d.ControllerID), t.Settings)
	for i, replicas := range assignment {
		isr := slices.DeleteFunc(slices.Clone(replicas), func(id int32) bool { return !d.Live(id) })
		t.Partitions[first+i] = meta.Partition{
			Replicas: replicas, ISR: isr, Leader: isr[0],
			MinISR: int32(commit.MinInsyncReplicas), Majority: commit.MajorityCommit, WantMajority: commit.MajorityCommit,
		}
	}
	d.PutTopic(&t)
	return &t, nil
}

// DeleteTopic takes a topic of the draft out of it, and records a removal for every broker that has a
// replica. The name is free again at once.
func DeleteTopic(d *meta.Draft, t *meta.Topic) {
	holders := map[int32]bool{}
	for _, p := range t.Partitions {
		for _, id := range slices.Concat(p.Replicas, p.Leaving) {
			holders[id] = true
		}
	}
	d.DropTopic(t.ID)
	d.Removals[t.ID] = &meta.Removal{ID: t.ID, Name: t.Name, Brokers: slices.Sorted(maps.Keys(holders))}
}

// ConfirmRemovals strikes a broker off the given removals, and forgets each that all its brokers have
// confirmed. A repeat changes nothing.
func ConfirmRemovals(d *meta.Draft, broker int32, ids []meta.TopicID) {
	for _, id := range ids {
		r := d.Removals[id]
		if r == nil {
			continue
		}
		waiting := slices.DeleteFunc(slices.Clone(r.Brokers), func(b int32) bool { return b == broker })
		if len(waiting) == 0 {
			delete(d.Removals, id)
		} else {
			d.Removals[id] = &meta.Removal{ID: id, Name: r.Name, Brokers: waiting}
		}
	}
}
