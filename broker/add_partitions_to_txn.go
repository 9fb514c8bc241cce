package broker

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/txn"
)

// addPartitionsToTxn answers AddPartitionsToTxn v0-5. Up to v3 it comes from a producer. From v4
// on it comes from a broker, has any number of transactions, and may only ask.
func (b *Broker) addPartitionsToTxn(r *request, req *kmsg.AddPartitionsToTxnRequest) *kmsg.AddPartitionsToTxnResponse {
	resp := req.ResponseKind().(*kmsg.AddPartitionsToTxnResponse)
	if req.Version >= 4 {
		for _, t := range req.Transactions {
			resp.Transactions = append(resp.Transactions, b.addPartitions(r.ctx, t, req.Version))
		}
		return resp
	}

	one := kmsg.AddPartitionsToTxnRequestTransaction{TransactionalID: req.TransactionalID, ProducerID: req.ProducerID, ProducerEpoch: req.ProducerEpoch}
	for _, t := range req.Topics {
		one.Topics = append(one.Topics, kmsg.AddPartitionsToTxnRequestTransactionTopic(t))
	}
	for _, t := range b.addPartitions(r.ctx, one, req.Version).Topics {
		out := kmsg.AddPartitionsToTxnResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			out.Partitions = append(out.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition(p))
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

func (b *Broker) addPartitions(ctx context.Context, req kmsg.AddPartitionsToTxnRequestTransaction, version int16) kmsg.AddPartitionsToTxnResponseTransaction {
	verdict := b.judgePartitions(ctx, req, version)
	resp := kmsg.AddPartitionsToTxnResponseTransaction{TransactionalID: req.TransactionalID}
	for _, t := range req.Topics {
		out := kmsg.AddPartitionsToTxnResponseTransactionTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			code := fencingCode(verdict(txn.Partition{Topic: t.Topic, Index: index}), version >= 2)
			out.Partitions = append(out.Partitions, kmsg.AddPartitionsToTxnResponseTransactionTopicPartition{Partition: index, ErrorCode: code})
		}
		if len(out.Partitions) > 0 {
			resp.Topics = append(resp.Topics, out)
		}
	}
	return resp
}

// judgePartitions carries out one transaction's request, and returns each partition's answer.
func (b *Broker) judgePartitions(ctx context.Context, req kmsg.AddPartitionsToTxnRequestTransaction, version int16) func(txn.Partition) error {
	var partitions []txn.Partition
	for _, t := range req.Topics {
		for _, index := range t.Partitions {
			partitions = append(partitions, txn.Partition{Topic: t.Topic, Index: index})
		}
	}
	unknown := func(p txn.Partition) bool {
		_, exists := b.transactions.Leader(p)
		return !exists
	}
	producer := txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}
	switch {
	case slices.ContainsFunc(partitions, unknown):
		return func(p txn.Partition) error {
			if unknown(p) {
				return kerr.UnknownTopicOrPartition
			}
			return kerr.OperationNotAttempted
		}
	case req.VerifyOnly:
		t, err := b.transactions.Verify(ctx, req.TransactionalID, producer)
		return func(p txn.Partition) error {
			if err == nil && !t.Has(p) {
				return kerr.TransactionAbortable
			}
			return err
		}
	}
	err := b.transactions.Add(ctx, req.TransactionalID, producer, partitions, protocolOf(version >= 4))
	return func(txn.Partition) error { return err }
}

func protocolOf(raisesEpoch bool) txn.Protocol {
	if raisesEpoch {
		return txn.RaisesEpoch
	}
	return txn.KeepsEpoch
}
