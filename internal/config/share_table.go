package config

import "math"

// ShareSettings holds the broker's own settings for the delivery of share groups.
type ShareSettings struct {
	StateTopic InternalTopic
	// MaxStateBytes is for each partition of the topic.
	MaxStateBytes int64
	MaxSessions   int
}

var shareTable = []*setting{
	{
		name: "share.coordinator.state.topic.num.partitions", rule: intFrom(1), def: "50",
		doc:    "The partitions of __share_group_state, when it is created.",
		broker: func(b *Broker) any { return &b.Shares.StateTopic.Partitions },
	}, {
		name: "share.coordinator.state.topic.replication.factor", rule: intBetween(1, math.MaxInt16), def: "0", fitted: DefaultReplicas,
		doc:    "Its replicas. Unset, it is the number of brokers up to 3, and rises as brokers join.",
		broker: func(b *Broker) any { return &b.Shares.StateTopic.ReplicationFactor },
	}, {
		name: "share.coordinator.state.topic.min.isr", rule: intFrom(1), def: "0", fitted: DefaultMinISR,
		doc:    "Its min.insync.replicas, when it is created. Unset, it is as for any topic.",
		broker: func(b *Broker) any { return &b.Shares.StateTopic.MinISR },
	}, {
		name: "share.coordinator.state.topic.segment.bytes", rule: intFrom(1 << 20), def: "16777216",
		doc:    "Its segment size. Only sealed segments are compacted, and a new coordinator reads them all.",
		broker: func(b *Broker) any { return &b.Shares.StateTopic.SegmentBytes },
	}, {
		name: "share.coordinator.state.max.bytes", rule: longFrom(1), def: "67108864",
		doc:    "The memory for the state in one of its partitions. Past it, no group there may start on another partition.",
		broker: func(b *Broker) any { return &b.Shares.MaxStateBytes },
	}, {
		name: "group.share.max.share.sessions", rule: intFrom(1), def: "2000",
		doc:    "The most members of share groups that fetch from this broker. One connection may have 16 of these sessions.",
		broker: func(b *Broker) any { return &b.Shares.MaxSessions },
	},
}
