package txn

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Producer is one instance of a transactional id.
type Producer struct {
	ID    int64
	Epoch int16
}

// NoProducer stands where there is none.
var NoProducer = Producer{noID, noEpoch}

const (
	noID    = -1
	noEpoch = -1
)

// A Partition is one that a transaction writes to.
type Partition struct {
	Topic string
	Index int32
}

func (p Partition) compare(q Partition) int {
	return cmp.Or(strings.Compare(p.Topic, q.Topic), cmp.Compare(p.Index, q.Index))
}

// ByTopic returns an item for each run of partitions that have the same topic.
func ByTopic[T any](partitions []Partition, item func(topic string, indexes []int32) T) []T {
	items := []T{}
	for len(partitions) > 0 {
		topic := partitions[0].Topic
		var indexes []int32
		for ; len(partitions) > 0 && partitions[0].Topic == topic; partitions = partitions[1:] {
			indexes = append(indexes, partitions[0].Index)
		}
		items = append(items, item(topic, indexes))
	}
	return items
}

// A Protocol is a level of Kafka's transaction.version, as a request shows it.
type Protocol int16

const (
	// KeepsEpoch is the protocol in which an instance has one epoch for all its transactions.
	KeepsEpoch Protocol = 0
	// RaisesEpoch is that of KIP-890, in which the end of each transaction raises the epoch.
	RaisesEpoch Protocol = 2
)

// A Transaction is all that is kept of a transactional id: its producer, and its open or
// latest transaction.
type Transaction struct {
	Producer
	State     kmsg.TransactionState
	TimeoutMs int32
	// Partitions is sorted, and is replaced but never changed.
	Partitions []Partition
	// StartMs is -1 until the producer has begun a transaction.
	StartMs int64

	updatedMs int64
	protocol  Protocol
	// previousID is the producer id of the record before, and nextID the one that takes over
	// once the markers have used the last epoch.
	previousID, nextID int64
	// lastEpoch is the epoch that a producer still has if it missed the news of this one.
	lastEpoch int16
}

var unknownID = Transaction{Producer: NoProducer, StartMs: -1, previousID: noID, nextID: noID, lastEpoch: noEpoch}

func (t *Transaction) open() bool { return t.State == kmsg.TransactionStateOngoing }

// decided says that the outcome is fixed, but the markers may not all be written.
func (t *Transaction) decided() bool {
	return t.State == kmsg.TransactionStatePrepareCommit || t.State == kmsg.TransactionStatePrepareAbort
}

// Has says whether a partition is part of the transaction.
func (t *Transaction) Has(p Partition) bool {
	_, found := slices.BinarySearchFunc(t.Partitions, p, Partition.compare)
	return found
}

const (
	keyVersion   = 0
	valueVersion = 1
	// lastEpochTag is a tagged field of Weir's own, which Kafka's tools pass over. With it, a
	// producer's retry is recognised by the next coordinator too.
	lastEpochTag = 10000
)

func encodeKey(id string) []byte {
	return (&kmsg.TxnMetadataKey{Version: keyVersion, TransactionalID: id}).AppendTo(nil)
}

func (t *Transaction) encode() []byte {
	v := kmsg.TxnMetadataValue{
		Version: valueVersion, ProducerID: t.ID, ProducerEpoch: t.Epoch, TimeoutMillis: t.TimeoutMs, State: t.State,
		LastUpdateTimestamp: t.updatedMs, StartTimestamp: t.StartMs, ClientTransactionVersion: int16(t.protocol),
		PreviousProducerID: t.previousID, NextProducerID: t.nextID, NextProducerEpoch: noEpoch,
	}
	if t.State != kmsg.TransactionStateEmpty {
		v.Topics = ByTopic(t.Partitions, func(topic string, indexes []int32) kmsg.TxnMetadataValueTopic {
			return kmsg.TxnMetadataValueTopic{Topic: topic, Partitions: indexes}
		})
	}
	if t.lastEpoch != noEpoch {
		v.UnknownTags.Set(lastEpochTag, binary.BigEndian.AppendUint16(nil, uint16(t.lastEpoch)))
	}
	return v.AppendTo(nil)
}

func decode(value []byte) (Transaction, error) {
	var v kmsg.TxnMetadataValue
	if err := v.ReadFrom(value); err != nil {
		return Transaction{}, err
	}
	t := Transaction{
		Producer: Producer{v.ProducerID, v.ProducerEpoch}, State: v.State, TimeoutMs: v.TimeoutMillis, StartMs: v.StartTimestamp,
		updatedMs: v.LastUpdateTimestamp, protocol: Protocol(v.ClientTransactionVersion),
		previousID: v.PreviousProducerID, nextID: v.NextProducerID, lastEpoch: noEpoch,
	}
	for _, topic := range v.Topics {
		for _, index := range topic.Partitions {
			t.Partitions = append(t.Partitions, Partition{topic.Topic, index})
		}
	}
	slices.SortFunc(t.Partitions, Partition.compare)
	v.UnknownTags.Each(func(tag uint32, data []byte) {
		if tag == lastEpochTag && len(data) == 2 {
			t.lastEpoch = int16(binary.BigEndian.Uint16(data))
		}
	})
	return t, nil
}
