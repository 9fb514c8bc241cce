package config

import (
	"math"
	"time"
)

// TransactionSettings holds the settings of the transaction table.
type TransactionSettings struct {
	StateTopic InternalTopic
	// MaxStateBytes is for each partition of the topic.
	MaxStateBytes int64

	MaxTimeout, IDExpiration, ExpiryInterval time.Duration
}

var transactionTable = []*setting{
	{
		name: "transaction.state.log.num.partitions", rule: intFrom(1), def: "50",
		doc:    "The partitions of __transaction_state, when it is created.",
		broker: func(b *Broker) any { return &b.Transactions.StateTopic.Partitions },
	}, {
		name: "transaction.state.log.replication.factor", rule: intBetween(1, math.MaxInt16), def: "0", fitted: DefaultReplicas,
		doc:    "Its replicas. Unset, it is the number of brokers up to 3, and rises as brokers join.",
		broker: func(b *Broker) any { return &b.Transactions.StateTopic.ReplicationFactor },
	}, {
		name: "transaction.state.log.min.isr", rule: intFrom(1), def: "0", fitted: DefaultMinISR,
		doc:    "Its min.insync.replicas, when it is created. Unset, it is as for any topic.",
		broker: func(b *Broker) any { return &b.Transactions.StateTopic.MinISR },
	}, {
		name: "transaction.state.log.segment.bytes", rule: intFrom(1 << 20), def: "104857600",
		doc:    "Its segment size. Only sealed segments are compacted, and a new coordinator reads them all.",
		broker: func(b *Broker) any { return &b.Transactions.StateTopic.SegmentBytes },
	}, {
		name: "transaction.state.max.bytes", rule: longFrom(1), def: "67108864",
		doc:    "The memory for the transactional ids of one of its partitions, and for the partitions in their transactions. Past it, new ids are refused. Past twice as much, no transaction may grow.",
		broker: func(b *Broker) any { return &b.Transactions.MaxStateBytes },
	}, {
		name: "transaction.max.timeout.ms", rule: intFrom(1), def: "900000",
		doc:    "The longest transaction timeout that a producer may ask for.",
		broker: func(b *Broker) any { return &b.Transactions.MaxTimeout },
	}, {
		name: "transactional.id.expiration.ms", rule: intFrom(1), def: "604800000",
		doc:    "Forget a transactional id that has had no transaction for this long.",
		broker: func(b *Broker) any { return &b.Transactions.IDExpiration },
	}, {
		name: "transaction.remove.expired.transaction.cleanup.interval.ms", rule: intFrom(1), def: "3600000",
		doc:    "How often to look for such ids.",
		broker: func(b *Broker) any { return &b.Transactions.ExpiryInterval },
	},
}
