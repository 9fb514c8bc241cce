package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/txn"
	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/replication"
)

// maxAsks bounds how often the coordinator is asked about one write.
const maxAsks = 3

// A claim is a producer's word that its write is part of a transaction.
type claim struct {
	transactionalID string
	producer        txn.Producer
	// add has the coordinator make it so, and not only confirm it.
	add bool
}

// An opening is a partition in which a write would open a transaction, and the verdict on that.
type opening struct {
	name      txn.Partition
	partition *replication.Partition
	asked     bool
	guard     engine.Guard
	err       error
}

// verifyTransaction returns what a producer needs to write to a partition that this broker leads.
// Beside the coordinator's own errors, there is INVALID_PRODUCER_EPOCH for a fenced producer, and
// TRANSACTION_ABORTABLE for a partition that was not added, which old clients do not know.
func (b *Broker) verifyTransaction(ctx context.Context, transactionalID string, producerID int64, epoch int16, topic string, partition int32, add bool) (engine.Guard, error) {
	o := &opening{name: txn.Partition{Topic: topic, Index: partition}}
	if o.partition, o.err = b.topicNamed(topic).partition(partition); o.err == nil {
		b.verify(ctx, claim{transactionalID, txn.Producer{ID: producerID, Epoch: epoch}, add}, []*opening{o})
	}
	return o.guard, o.err
}

// verify gives each opening a guard or an error, with one request to the coordinator for those
// where the transaction is not open yet. It reorders the slice.
func (b *Broker) verify(ctx context.Context, c claim, openings []*opening) {
	for asks := range maxAsks {
		openings = slices.DeleteFunc(openings, func(o *opening) bool {
			if o.err != nil {
				return true
			}
			guard, open, err := o.partition.Guard(c.producer.ID, c.producer.Epoch)
			// The marker of the transaction before may come while the coordinator is asked. That
			// voids the guard, and only an answer given after the next is taken can vouch for it.
			settled := err != nil || open || asks > 0 && guard == o.guard
			o.guard, o.err = guard, err
			return settled
		})
		if len(openings) == 0 {
			return
		}
		if b.askCoordinator(ctx, c, openings); !c.add {
			return
		}
	}
}

// askCoordinator sets the openings' errors.
func (b *Broker) askCoordinator(ctx context.Context, c claim, openings []*opening) {
	var names []txn.Partition
	for _, o := range openings {
		names = append(names, o.name)
	}
	resp, err := b.sendToCoordinator(ctx, kmsg.AddPartitionsToTxnRequestTransaction{
		TransactionalID: c.transactionalID, ProducerID: c.producer.ID, ProducerEpoch: c.producer.Epoch, VerifyOnly: !c.add,
		Topics: txn.ByTopic(names, func(topic string, indexes []int32) kmsg.AddPartitionsToTxnRequestTransactionTopic {
			return kmsg.AddPartitionsToTxnRequestTransactionTopic{Topic: topic, Partitions: indexes}
		}),
	})
	codes := map[txn.Partition]int16{}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			codes[txn.Partition{Topic: t.Topic, Index: p.Partition}] = p.ErrorCode
		}
	}
	for _, o := range openings {
		code, answered := codes[o.name]
		switch o.err = kerr.ErrorForCode(code); {
		case !answered, errors.Is(o.err, kerr.OperationNotAttempted):
			o.err = cmp.Or(err, error(kerr.CoordinatorLoadInProgress))
		case errors.Is(o.err, kerr.ProducerFenced):
			o.err = refusal.New(kerr.InvalidProducerEpoch, "epoch %d of producer %d is not the current one", c.producer.Epoch, c.producer.ID)
		}
	}
}

func (b *Broker) sendToCoordinator(ctx context.Context, t kmsg.AddPartitionsToTxnRequestTransaction) (none kmsg.AddPartitionsToTxnResponseTransaction, err error) {
	topic := b.image().Topic(controller.TransactionsTopic)
	if topic == nil {
		return none, kerr.CoordinatorNotAvailable
	}
	coordinator, err := b.coordinatorOf(topic, t.TransactionalID)
	if err != nil {
		return none, err
	}
	req := &kmsg.AddPartitionsToTxnRequest{Version: 5, Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{t}}
	resp, err := askBroker(ctx, b, coordinator.ID, req, b.addPartitionsToTxn)
	if err != nil || len(resp.Transactions) != 1 {
		// On this code clients ask again, without looking for a coordinator of their own first.
		return none, refusal.New(kerr.CoordinatorLoadInProgress, "broker %d, the transaction's coordinator, did not answer", coordinator.ID)
	}
	return resp.Transactions[0], nil
}
