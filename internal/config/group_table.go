package config

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// GroupSettings holds the settings of the group table.
type GroupSettings struct {
	OffsetsTopic InternalTopic
	// MaxStateBytes is for each partition of the topic.
	MaxStateBytes int64

	MaxOffsetMetadataBytes                          int
	OffsetsRetention, OffsetsRetentionCheckInterval time.Duration

	// Of the classic protocol.
	MinSessionTimeout, MaxSessionTimeout, InitialRebalanceDelay time.Duration
	MaxClassicMembers                                           int

	// Of the consumer protocol.
	MaxConsumerMembers int
	Assignors          []string // the first is the default

	MaxShareMembers int
}

var assignorList = newRule(kmsg.ConfigTypeList, "a list of uniform, range or both", func(value string) (string, bool) {
	const classes = "org.apache.kafka.coordinator.group.assignor."
	list := strings.NewReplacer(classes+"UniformAssignor", "uniform", classes+"RangeAssignor", "range").Replace(strings.Join(SplitList(value), ","))
	return list, slices.Contains([]string{"uniform", "range", "uniform,range", "range,uniform"}, list)
})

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
	}, {
		name: "group.state.max.bytes", rule: longFrom(1), def: "67108864",
		doc:    "The memory for the groups, members and offsets of one of its partitions. Past it, new groups are refused. Past twice as much, no group may grow.",
		broker: func(b *Broker) any { return &b.Groups.MaxStateBytes },
	}, {
		name: "offset.metadata.max.bytes", rule: intBetween(0, math.MaxInt16), def: "4096",
		doc:    "The longest text that a client may commit with an offset.",
		broker: func(b *Broker) any { return &b.Groups.MaxOffsetMetadataBytes },
	}, {
		name: "offsets.retention.minutes", rule: intBetween(1, 100_000_000), def: "10080",
		doc: "How long offsets are kept once their group is empty, or no longer subscribes to their topic.",
		broker: func(b *Broker) any {
			return func(value string) {
				n, _ := strconv.Atoi(value) // the rule has checked it
				b.Groups.OffsetsRetention = time.Duration(n) * time.Minute
			}
		},
	}, {
		name: "offsets.retention.check.interval.ms", rule: longFrom(1), def: "600000",
		doc:    "How often to look for expired offsets and groups.",
		broker: func(b *Broker) any { return &b.Groups.OffsetsRetentionCheckInterval },
	}, {
		name: "group.min.session.timeout.ms", rule: intFrom(0), def: "6000",
		doc:    "The shortest session that a member of a classic group may ask for.",
		broker: func(b *Broker) any { return &b.Groups.MinSessionTimeout },
	}, {
		name: "group.max.session.timeout.ms", rule: intFrom(0), def: "1800000",
		doc:    "The longest session that a member of a classic group may ask for.",
		broker: func(b *Broker) any { return &b.Groups.MaxSessionTimeout },
	}, {
		name: "group.initial.rebalance.delay.ms", rule: intFrom(0), def: "3000",
		doc:    "How long an empty classic group waits for more members before its first rebalance.",
		broker: func(b *Broker) any { return &b.Groups.InitialRebalanceDelay },
	}, {
		name: "group.max.size", rule: intFrom(1), def: "10000",
		doc:    "The most members of a classic group.",
		broker: func(b *Broker) any { return &b.Groups.MaxClassicMembers },
	}, {
		name: "group.consumer.max.size", rule: intFrom(1), def: "10000",
		doc:    "The most members of a consumer-protocol group.",
		broker: func(b *Broker) any { return &b.Groups.MaxConsumerMembers },
	}, {
		name: "group.consumer.assignors", rule: assignorList, def: "uniform,range",
		doc: "The assignors that members may ask for. The first is the default.",
		broker: func(b *Broker) any {
			return func(value string) { b.Groups.Assignors = SplitList(value) }
		},
	}, {
		name: "group.share.max.size", rule: intFrom(1), def: "200",
		doc:    "The most members of a share group.",
		broker: func(b *Broker) any { return &b.Groups.MaxShareMembers },
	},
}
