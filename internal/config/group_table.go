package config

import "math"

// GroupSettings holds the settings of the group table.
type GroupSettings struct {
	OffsetsTopic InternalTopic
}

var groupTable = []*setting{
	{
		name: "offsets.topic.num.partitions", rule: intFrom(1), def: "50",
		doc:    "The partitions of __consumer_offsets, when it is created.",
		broker: func(b *Broker) any { return &b.Groups.OffsetsTopic.Partitions },
	}, {
		name: "offsets.topic.replication.factor", rule: intBetween(1, math.MaxInt16), def: "0", fitted: DefaultReplicas,
		doc:    "Its replicas. Unset, it is the number of brokers up to 3, and rises as brokers join.",
		broker: func(b *Broker) any { return &b.Groups.OffsetsTopic.ReplicationFactor },
	}, {
		name: "offsets.topic.segment.bytes", rule: intFrom(1 << 20), def: "104857600",
		doc:    "Its segment size. Only sealed segments are compacted, and a new coordinator reads them all.",
		broker: func(b *Broker) any { return &b.Groups.OffsetsTopic.SegmentBytes },
	},
}
