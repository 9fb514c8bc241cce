package engine

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/internal/coder"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/wire/record"
)

// producerWindow is how many batches an idempotent producer may have in flight, and so how
// many of its last ones it can retry.
const producerWindow = 5

// anySequence is the next sequence of a producer whose last batch is not known.
const anySequence = -1

// producer is what a log knows of one idempotent producer.
type producer struct {
	ID            int64
	Epoch         int16
	NextSequence  int32
	LastWriteMs   int64 // by the broker's clock
	LastTimestamp int64 // of its last batch
	Count         int
	Window        [producerWindow]producedBatch // the first Count, oldest first
	transactionState
}

func newProducer(id int64) *producer {
	return &producer{ID: id, transactionState: transactionState{CoordinatorEpoch: NoEpoch}}
}

type producedBatch struct {
	Sequence, Records int32
	Offset, Timestamp int64
}

func (p *producer) code(c *coder.Coder) {
	coder.Numbers(c, &p.ID)
	coder.Numbers(c, &p.Epoch)
	coder.Numbers(c, &p.NextSequence)
	coder.Numbers(c, &p.LastWriteMs, &p.LastTimestamp)
	batches := p.Window[:p.Count]
	coder.List(c, &batches, func(b *producedBatch, c *coder.Coder) {
		coder.Numbers(c, &b.Sequence)
		coder.Numbers(c, &b.Records)
		coder.Numbers(c, &b.Offset, &b.Timestamp)
	})
	p.Count = copy(p.Window[:], batches)
	p.transactionState.code(c)
}

// original returns the stored batch of which b is a retry.
func (p *producer) original(b record.Batch) (producedBatch, bool) {
	if b.ProducerEpoch() == p.Epoch {
		for _, stored := range p.Window[:p.Count] {
			if stored.Sequence == b.BaseSequence() && stored.Records == offsetSpan(b) {
				return stored, true
			}
		}
	}
	return producedBatch{}, false
}

func (p *producer) checkEpoch(epoch int16) error {
	if epoch < p.Epoch {
		return refusal.New(kerr.InvalidProducerEpoch, "producer %d sent epoch %d after epoch %d", p.ID, epoch, p.Epoch)
	}
	return nil
}

// check says whether b may be the producer's next batch. One that the broker wrote for it has
// no sequence.
func (p *producer) check(b record.Batch, guard Guard) error {
	if err := cmp.Or(p.checkEpoch(b.ProducerEpoch()), p.checkTransaction(b, guard)); err != nil || b.BaseSequence() < 0 {
		return err
	}
	expected := p.NextSequence
	if b.ProducerEpoch() > p.Epoch {
		expected = 0
	}
	if b.BaseSequence() != expected && expected != anySequence {
		return refusal.New(kerr.OutOfOrderSequenceNumber,
			"producer %d sent sequence %d, but %d is next", p.ID, b.BaseSequence(), expected)
	}
	return nil
}

// note takes in a batch that has its offsets.
func (p *producer) note(b record.Batch, nowMs int64) {
	if b.ProducerEpoch() != p.Epoch {
		p.Epoch, p.Count, p.NextSequence = b.ProducerEpoch(), 0, 0
	}
	p.LastWriteMs, p.LastTimestamp = nowMs, b.MaxTimestamp()
	if p.transactionState.note(b); b.BaseSequence() < 0 {
		return
	}
	if p.Count == producerWindow {
		p.Count = copy(p.Window[:], p.Window[1:])
	}
	p.Window[p.Count] = producedBatch{b.BaseSequence(), offsetSpan(b), b.BaseOffset(), b.MaxTimestamp()}
	p.Count++
	p.NextSequence = (b.LastSequence() + 1) & math.MaxInt32
}

// rewind takes back the batches that are being cut from the log, given as in cut.losses. Batches
// that had left the window stay out of it: the producer sent five more, so it has their answers.
func (p *producer) rewind(lost []record.Batch) {
	first, last := lost[0], lost[len(lost)-1]
	for p.Count > 0 && p.Window[p.Count-1].Offset >= first.BaseOffset() {
		p.Count--
	}
	if last.BaseSequence() >= 0 && last.ProducerEpoch() == first.ProducerEpoch() {
		p.NextSequence = last.BaseSequence()
	} else if p.Epoch != first.ProducerEpoch() {
		p.NextSequence = anySequence
	}
	if p.Epoch = first.ProducerEpoch(); p.MarkerEnd > first.BaseOffset() {
		p.MarkerEnd = 0 // or a new marker in the same place would void no Guard
	}
}

// reopen makes t the producer's transaction after a cut. A lost marker may have raised the epoch,
// under which the next transaction must not pass for this one.
func (p *producer) reopen(t openTransaction, lost []record.Batch) {
	p.InTransaction, p.TransactionStart = true, t.FirstOffset
	if len(lost) > 0 && p.Epoch != t.Epoch || p.NextSequence == 0 && p.Count == 0 {
		p.Epoch, p.NextSequence, p.Count = t.Epoch, anySequence, 0
	}
}

func offsetSpan(b record.Batch) int32 { return int32(b.LastOffset() - b.BaseOffset() + 1) }

// producers holds a log's idempotent producers by id. It outlives the records that it came
// from, and is nil until there is one.
type producers map[int64]*producer

// get returns a producer, which it adds if it is new. At the limit, the tenth that has been
// silent for longest makes room, apart from those with a transaction open.
func (ps *producers) get(id int64, limit int) *producer {
	if p := (*ps)[id]; p != nil {
		return p
	}
	if *ps == nil {
		*ps = producers{}
	}
	if len(*ps) >= limit {
		byAge := slices.SortedFunc(maps.Values(*ps), func(a, b *producer) int {
			return cmp.Or(cmp.Compare(a.LastWriteMs, b.LastWriteMs), cmp.Compare(a.ID, b.ID))
		})
		byAge = slices.DeleteFunc(byAge, func(p *producer) bool { return p.InTransaction })
		for _, p := range byAge[:min(len(*ps)/10+1, len(byAge))] {
			delete(*ps, p.ID)
		}
	}
	p := newProducer(id)
	(*ps)[id] = p
	return p
}

// expire forgets the producers that last wrote before the given time and have no transaction
// open, and says if there were any.
func (ps producers) expire(beforeMs int64) bool {
	count := len(ps)
	maps.DeleteFunc(ps, func(_ int64, p *producer) bool { return p.LastWriteMs < beforeMs && !p.InTransaction })
	return len(ps) < count
}

func (ps producers) snapshot() []producer {
	all := make([]producer, 0, len(ps))
	for _, p := range ps {
		all = append(all, *p)
	}
	return all
}

// A Producer is what DescribeProducers tells of one. What it does not have is -1.
type Producer struct {
	ID               int64
	Epoch            int16
	LastSequence     int32
	LastTimestamp    int64
	CoordinatorEpoch int32
	TransactionStart int64
}

// Producers returns the producers that the log remembers, by id.
func (l *Log) Producers() []Producer {
	l.mu.Lock()
	all := make([]Producer, 0, len(l.producers))
	for _, p := range l.producers {
		described := Producer{p.ID, p.Epoch, -1, p.LastTimestamp, p.CoordinatorEpoch, -1}
		if p.Count > 0 || p.NextSequence > 0 {
			described.LastSequence = (p.NextSequence - 1) & math.MaxInt32
		}
		if p.InTransaction {
			described.TransactionStart = p.TransactionStart
		}
		all = append(all, described)
	}
	l.mu.Unlock()
	slices.SortFunc(all, func(a, b Producer) int { return cmp.Compare(a.ID, b.ID) })
	return all
}
