package engine

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/weir-mq/weir/wire/record"
)

// A span is a transaction in a list of batches. Its marker is at math.MaxInt64 while it is open.
type span struct {
	AbortedTxn
	marker  int64
	aborted bool
}

func spansOf(batches []record.Batch) (spans []span) {
	for _, b := range batches {
		i := slices.IndexFunc(spans, func(s span) bool { return s.ProducerID == b.ProducerID() && s.marker == math.MaxInt64 })
		if marker, err := b.Marker(); b.IsControl() && i >= 0 {
			spans[i].marker, spans[i].aborted = b.LastOffset(), err == nil && !marker.Commit
		} else if b.IsTransactional() && !b.IsControl() && i < 0 {
			spans = append(spans, span{AbortedTxn{b.ProducerID(), b.BaseOffset()}, math.MaxInt64, false})
		}
	}
	return spans
}

// transact appends batches and markers of three producers, whose transactions overlap.
func (w *world) transact(m *model) error {
	var batches []record.Batch
	for range 1 + w.choose(5) {
		id := 100 + w.between(0, 2)
		b := transactional(id, 0, 0, record.Record{Timestamp: int64(w.choose(latestStamp)), Value: make([]byte, pick(w.choose, small, small, large))})
		if w.choose(2) == 0 {
			b = record.Marker{ProducerID: id, Commit: w.choose(3) == 0}.Batch(int64(w.choose(latestStamp)))
		}
		m.place(b, 0)
		batches = append(batches, b)
	}
	return w.write(m, batches, true)
}

func (w *world) commit(m *model) error {
	m.log.SetCommitted(w.between(max(m.start, m.log.Committed()), m.end))
	return w.try(func() error { return w.compareTransactions(m) })
}

func (w *world) compareTransactions(m *model) error {
	committed, from := m.log.Committed(), w.between(m.start, m.end)
	stable, to := committed, w.between(from, m.end)
	var aborted []AbortedTxn
	var open, gotOpen []AbortedTxn
	for _, s := range spansOf(m.batches) {
		if s.marker >= committed {
			stable = min(stable, max(s.FirstOffset, m.start))
		}
		if s.marker == math.MaxInt64 {
			open = append(open, s.AbortedTxn)
		}
		if s.aborted && s.marker >= from && s.FirstOffset < to && from < to {
			aborted = append(aborted, s.AbortedTxn)
		}
	}
	require(m.log.LastStable() == stable, "%v is stable to %d, not %d", m.name, m.log.LastStable(), stable)
	for _, p := range m.log.Producers() {
		if p.TransactionStart >= 0 {
			gotOpen = append(gotOpen, AbortedTxn{p.ID, p.TransactionStart})
		}
	}
	slices.SortFunc(gotOpen, func(a, b AbortedTxn) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	require(slices.Equal(gotOpen, open), "%v has %v open, not %v", m.name, gotOpen, open)

	got, err := m.log.Aborted(from, to, false)
	if errors.Is(err, ErrWouldBlock) {
		got, err = m.log.Aborted(from, to, true)
	}
	require(err != nil || slices.Equal(got, aborted), "%v has %v aborted from %d to %d, not %v", m.name, got, from, to, aborted)
	return err
}
