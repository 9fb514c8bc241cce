package engine

import (
	"cmp"
	"slices"

	"github.com/weir-mq/weir/internal/coder"
	"github.com/weir-mq/weir/wire/record"
)

// An openTransaction is one that has a batch in a log, and no marker yet.
type openTransaction struct {
	ProducerID, FirstOffset int64
	Epoch                   int16
}

func (t *openTransaction) code(c *coder.Coder) {
	coder.Numbers(c, &t.ProducerID, &t.FirstOffset)
	coder.Numbers(c, &t.Epoch)
}

// A hold keeps the last stable offset at FirstOffset until the log is committed up to MarkerEnd.
type hold struct{ FirstOffset, MarkerEnd int64 }

func (h *hold) code(c *coder.Coder) { coder.Numbers(c, &h.FirstOffset, &h.MarkerEnd) }

// A ledger follows the transactions in a run of batches. Each segment remembers which were open
// at its base, so a ledger can be worked out again from any one segment.
type ledger struct {
	open   []openTransaction // by first offset
	firsts map[int64]int64   // of the open ones, by producer
	// holds are the transactions that were the earliest open one when their marker came. No
	// other can have been the first to be unstable. Both their offsets ascend.
	holds []hold
}

func newLedger(open []openTransaction) ledger {
	var g ledger
	for _, t := range open {
		g.begin(t)
	}
	return g
}

func (g *ledger) begin(t openTransaction) {
	if g.firsts == nil {
		g.firsts = map[int64]int64{}
	}
	g.open, g.firsts[t.ProducerID] = append(g.open, t), t.FirstOffset
}

// find returns the place of the first open transaction that starts at offset or later.
func (g *ledger) find(offset int64) int {
	i, _ := slices.BinarySearchFunc(g.open, offset, func(t openTransaction, offset int64) int { return cmp.Compare(t.FirstOffset, offset) })
	return i
}

// note takes in the next batch, which has to be whole if it is a marker. It returns the
// transaction that the batch aborts, if there is one.
func (g *ledger) note(b record.Batch) (abort, bool) {
	if !b.IsTransactional() {
		return abort{}, false
	}
	id := b.ProducerID()
	first, isOpen := g.firsts[id]
	if !isOpen && !b.IsControl() {
		g.begin(openTransaction{id, b.BaseOffset(), b.ProducerEpoch()})
	}
	if !isOpen || !b.IsControl() {
		return abort{}, false
	}

	i, end := g.find(first), b.LastOffset()+1
	g.open = slices.Delete(g.open, i, i+1)
	delete(g.firsts, id)
	if i == 0 {
		g.holds = append(g.holds, hold{first, end})
	}
	stable := end
	if len(g.open) > 0 {
		stable = g.open[0].FirstOffset
	}
	marker, err := b.Marker() // compaction empties one only after all of its transaction
	return abort{AbortedTxn{id, first}, b.LastOffset(), stable}, err == nil && !marker.Commit
}

// skim is note for a ledger that gives no last stable offset.
func (g *ledger) skim(b record.Batch) (abort, bool) {
	g.holds = g.holds[:0]
	return g.note(b)
}

func (g *ledger) isOpen(producerID int64) bool {
	_, ok := g.firsts[producerID]
	return ok
}

// release forgets the holds whose markers are committed.
func (g *ledger) release(committed int64) {
	for len(g.holds) > 0 && g.holds[0].MarkerEnd <= committed {
		g.holds = g.holds[1:]
	}
}

// LastStable returns the committed offset, or the first offset of the earliest transaction that
// is open or whose marker is not committed. Retention can push that up to the log's start.
func (l *Log) LastStable() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lastStable()
}

func (l *Log) lastStable() int64 {
	g, committed := &l.ledger, l.Committed()
	switch g.release(committed); {
	case len(g.holds) > 0:
		return min(committed, max(l.start, g.holds[0].FirstOffset))
	case len(g.open) > 0:
		return min(committed, max(l.start, g.open[0].FirstOffset))
	}
	return committed
}
