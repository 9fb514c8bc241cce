package config

import "math"

// TransactionSettings holds the settings of the transaction table.
type TransactionSettings struct {
	StateTopic InternalTopic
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
		name: "transaction.state.log.segment.bytes", rule: intFrom(1 << 20), def: "104857600",
		doc:    "Its segment size. Only sealed segments are compacted, and a new coordinator reads them all.",
		broker: func(b *Broker) any { return &b.Transactions.StateTopic.SegmentBytes },
	},
}
