package engine

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/wire/record"
)

// producerWindow is how many batches an idempotent producer may have in flight, and so how
// many of its last ones it can retry.
const producerWindow = 5

// producer is what a log knows of one idempotent producer.
type producer struct {
	ID           int64
	Epoch        int16
	NextSequence int32
	LastWriteMs  int64
	Count        int
	Window       [producerWindow]producedBatch // the first Count, oldest first
	transactionState
}

type producedBatch struct {
	Sequence, Records int32
	Offset, Timestamp int64
}

func (p *producer) code(c *coder) {
	number(c, &p.ID)
	number(c, &p.Epoch)
	number(c, &p.NextSequence)
	number(c, &p.LastWriteMs)
	batches := p.Window[:p.Count]
	list(c, &batches, func(b *producedBatch, c *coder) {
		number(c, &b.Sequence)
		number(c, &b.Records)
		c.numbers(&b.Offset, &b.Timestamp)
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
	if b.BaseSequence() != expected {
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
	p.LastWriteMs = nowMs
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

// rewind makes b, which is being cut from the log, the next batch again. Batches that had
// left the window stay out of it: the producer sent five more, so it has their answers.
func (p *producer) rewind(b record.Batch) {
	for p.Count > 0 && p.Window[p.Count-1].Offset >= b.BaseOffset() {
		p.Count--
	}
	p.Epoch, p.NextSequence = b.ProducerEpoch(), b.BaseSequence()
}

func offsetSpan(b record.Batch) int32 { return int32(b.LastOffset() - b.BaseOffset() + 1) }

// producers holds a log's idempotent producers by id. It outlives the records that it came
// from, and is nil until there is one.
type producers map[int64]*producer

// get returns a producer, which it adds if it is new. At the limit, the tenth that has been
// silent for longest makes room.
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
		for _, p := range byAge[:len(byAge)/10+1] {
			delete(*ps, p.ID)
		}
	}
	p := &producer{ID: id}
	(*ps)[id] = p
	return p
}

// expire forgets the producers that last wrote before the given time, and says if there were any.
func (ps producers) expire(beforeMs int64) bool {
	count := len(ps)
	maps.DeleteFunc(ps, func(_ int64, p *producer) bool { return p.LastWriteMs < beforeMs })
	return len(ps) < count
}

func (ps producers) snapshot() []producer {
	all := make([]producer, 0, len(ps))
	for _, p := range ps {
		all = append(all, *p)
	}
	return all
}
