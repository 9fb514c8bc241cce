package controller

import (
	"cmp"
	"strconv"

	"github.com/weir-mq/weir/internal/config"
)

// The topics in which coordinators keep their state.
const (
	OffsetsTopic      = "__consumer_offsets"
	TransactionsTopic = "__transaction_state"
	ShareStateTopic   = "__share_group_state"
)

// IsInternal reports whether name is that of a topic in which coordinators keep their state.
func IsInternal(name string) bool {
	return name == OffsetsTopic || name == TransactionsTopic || name == ShareStateTopic
}

// shapeInternal gives a coordinator's topic its shape, and leaves any other alone.
func shapeInternal(spec TopicSpec, settings *config.Broker) TopicSpec {
	shape, internal := map[string]config.InternalTopic{
		OffsetsTopic: settings.Groups.OffsetsTopic, TransactionsTopic: settings.Transactions.StateTopic, ShareStateTopic: settings.Shares.StateTopic,
	}[spec.Name]
	if internal {
		spec.Partitions, spec.ReplicationFactor, spec.internal = shape.Partitions, cmp.Or(shape.ReplicationFactor, UseDefault), true
		spec.Settings = config.Values{
			"cleanup.policy": "compact", "compression.type": "producer", "segment.bytes": strconv.FormatInt(shape.SegmentBytes, 10),
		}
		if shape.MinISR > 0 {
			spec.Settings["min.insync.replicas"] = strconv.Itoa(shape.MinISR)
		}
	}
	return spec
}
