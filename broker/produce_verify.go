package broker

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/txn"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/wire/record"
)

// The first versions of Produce whose clients know TRANSACTION_ABORTABLE, and leave it to the
// broker to add partitions to their transaction.
const (
	firstProduceAbortable = 11
	firstProduceAdding    = 12
)

// mayOpen says that an admitted batch is transactional, and its transaction is not open in the log.
func (in *incoming) mayOpen() bool {
	batch := record.Batch(in.data)
	if !batch.IsTransactional() {
		return false
	}
	_, open, _ := in.partition.Guard(batch.ProducerID(), batch.ProducerEpoch()) // the append meets the same error
	return !open
}

func (in *incoming) claim() claim {
	batch := record.Batch(in.data)
	return claim{string(in.req.TransactionalID), txn.Producer{ID: batch.ProducerID(), Epoch: batch.ProducerEpoch()}, in.req.version >= firstProduceAdding}
}

// verifyDeferred asks the coordinator about the deferred batches that would open a transaction,
// once for each transaction, and says whether there were any.
func (s *session) verifyDeferred() bool {
	p := &s.producing
	if len(p.deferred) == 0 {
		return false
	}
	claims := map[claim][]*incoming{}
	for i := range p.deferred {
		if in := &p.deferred[i]; in.opening != nil && !in.opening.asked {
			c := in.claim()
			in.opening.asked, claims[c] = true, append(claims[c], in)
		}
	}
	for c, batches := range claims {
		openings := make([]*opening, len(batches))
		for i, in := range batches {
			openings[i] = in.opening
		}
		s.broker.verify(s.broker.ctx, c, openings)
		for _, in := range batches {
			in.opening.err = p.turnedAway.check(in, c, produceRefusal(in.opening.err, in.req.version))
		}
	}
	return len(claims) > 0
}

// produceRefusal turns the coordinator's verdict into one that a producer can act on.
func produceRefusal(err error, version int16) error {
	is := func(codes ...error) bool {
		return slices.ContainsFunc(codes, func(code error) bool { return errors.Is(err, code) })
	}
	switch {
	case is(kerr.TransactionAbortable) && version < firstProduceAbortable:
		return refusal.New(kerr.InvalidTxnState, "the partition was not added to the transaction")
	case is(kerr.NotCoordinator, kerr.CoordinatorNotAvailable, kerr.CoordinatorLoadInProgress),
		is(kerr.ConcurrentTransactions) && version < firstProduceAdding:
		// Every producer sends the batch again on this code.
		return refusal.New(kerr.NotEnoughReplicas, "cannot verify that the partition is part of the transaction: %v", err)
	}
	return err
}

// turnedAway is the sequences of a connection's first batches that were refused. A log
// takes any sequence from a producer that it does not know, so the batch behind one would overtake it.
type turnedAway map[firstWrite]int32

type firstWrite struct {
	txn.Partition
	txn.Producer
}

// check returns the last word on a batch, given the verdict so far.
func (t *turnedAway) check(in *incoming, c claim, verdict error) error {
	key, sequence := firstWrite{in.opening.name, c.producer}, record.Batch(in.data).BaseSequence()
	lowest, noted := (*t)[key]
	switch {
	case in.partition.HasSeen(c.producer.ID, 0):
	case verdict == nil && c.add && sequence != 0:
		return refusal.New(kerr.OutOfOrderSequenceNumber, "producer %d sent sequence %d, but a transaction starts at 0", c.producer.ID, sequence)
	case noted && sequence > lowest:
		if verdict == nil {
			return refusal.New(kerr.OutOfOrderSequenceNumber, "producer %d sent sequence %d, but %d is next", c.producer.ID, sequence, lowest)
		}
	case verdict != nil:
		if *t == nil || len(*t) >= maxPooledEntries {
			*t = turnedAway{}
		}
		(*t)[key] = sequence
	default:
		delete(*t, key)
	}
	return verdict
}
