package engine

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/internal/coder"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/wire/record"
)

// ErrUnguarded refuses a batch that would open a transaction without a Guard that still holds.
var ErrUnguarded = refusal.New(kerr.InvalidTxnState, "the producer has no transaction open in this partition")

// A Guard lets a producer open a transaction in a log. It is taken before the coordinator is
// asked whether that transaction is open, and is void once a marker has come, so a late write
// cannot land after its transaction's end. The zero Guard lets none open.
type Guard int64

// transactionState is the part of a producer's state that transactions add.
type transactionState struct {
	// InTransaction says that one is open, from offset TransactionStart on.
	InTransaction    bool
	TransactionStart int64
	// MarkerEnd is the offset after the last marker, or 0, and CoordinatorEpoch is that marker's.
	MarkerEnd        int64
	CoordinatorEpoch int32
}

func (t *transactionState) code(c *coder.Coder) {
	c.Flag(&t.InTransaction)
	coder.Numbers(c, &t.TransactionStart, &t.MarkerEnd)
	coder.Numbers(c, &t.CoordinatorEpoch)
}

// Guard says whether the producer has a transaction open under the given epoch, and returns
// what it needs to open one if not.
func (l *Log) Guard(producerID int64, epoch int16) (guard Guard, open bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.producers[producerID]
	if p == nil {
		p = &producer{ID: producerID, Epoch: epoch}
	}
	return p.guard(), p.InTransaction && p.Epoch == epoch, p.checkEpoch(epoch)
}

func (t *transactionState) guard() Guard { return Guard(t.MarkerEnd + 1) }

// checkTransaction says whether b fits the state of the producer's transaction.
func (p *producer) checkTransaction(b record.Batch, guard Guard) error {
	switch {
	case b.IsControl():
		marker, err := b.Marker()
		if err == nil && marker.CoordinatorEpoch < p.CoordinatorEpoch {
			err = refusal.New(kerr.TransactionCoordinatorFenced, "coordinator epoch %d has been replaced by %d", marker.CoordinatorEpoch, p.CoordinatorEpoch)
		}
		return err
	case !b.IsTransactional() && p.InTransaction:
		return refusal.New(kerr.InvalidTxnState, "producer %d has a transaction open, and the batch is not part of it", p.ID)
	case b.IsTransactional() && (!p.InTransaction || b.ProducerEpoch() != p.Epoch) && guard != p.guard():
		return ErrUnguarded
	}
	return nil
}

func (t *transactionState) note(b record.Batch) {
	if b.IsControl() {
		t.InTransaction, t.MarkerEnd = false, b.LastOffset()+1
		if marker, err := b.Marker(); err == nil { // compaction may have emptied it
			t.CoordinatorEpoch = marker.CoordinatorEpoch
		}
	} else if b.IsTransactional() && !t.InTransaction {
		t.InTransaction, t.TransactionStart = true, b.BaseOffset()
	}
}
