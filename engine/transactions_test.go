package engine

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/engine/disk/memdisk"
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

func transactional(id int64, epoch int16, sequence int32, records ...record.Record) record.Batch {
	return record.Build(record.BuildOptions{Producer: &record.Producer{ID: id, Epoch: epoch, Sequence: sequence}, Transactional: true}, records...)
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

// send appends a transaction's batch, under a guard that it has just taken.
func (r *rig) send(b record.Batch) error {
	r.Helper()
	guard, _, _ := r.log.Guard(b.ProducerID(), b.ProducerEpoch()) // the append checks the epoch too
	entries := []Entry{{Batch: b, Guard: guard}}
	_, err := appendAll(r.log, entries, func(e []Entry) (int, error) { return r.log.Append(e, 0, time.Now().UnixMilli()) })
	r.must(err)
	return entries[0].Err
}

func (r *rig) begin(id int64, epoch int16, sequence int32) {
	r.Helper()
	r.must(r.send(transactional(id, epoch, sequence, record.Record{Timestamp: 5, Key: []byte("k"), Value: []byte("v")})))
}

func (r *rig) finish(id int64, epoch int16, commit bool) {
	r.Helper()
	r.must(r.send(record.Marker{ProducerID: id, ProducerEpoch: epoch, Commit: commit, CoordinatorEpoch: 3}.Batch(9)))
}

func (r *rig) aborted(from, to int64, mayBlock bool, want ...AbortedTxn) {
	r.Helper()
	got, err := r.log.Aborted(from, to, mayBlock)
	if r.must(err); !slices.Equal(got, want) {
		r.Fatalf("got %v aborted from %d to %d, want %v", got, from, to, want)
	}
}

func TestAbortedIndexIsRebuilt(t *testing.T) {
	for name, harm := range map[string]func(*rig, string){
		"missing": (*rig).remove,
		"wrong":   func(r *rig, path string) { r.flip(path, 9) },
		"short":   func(r *rig, path string) { r.write(path, r.read(path)[:20]) },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.topic.SegmentBytes = 1
				r.begin(1, 0, 0)
				r.begin(2, 0, 0)
				r.finish(1, 0, false)
				r.finish(2, 0, true)
				r.must(r.store.Close())
				equal(r, "segments with an aborted index", len(segmentBases(r.list("t-0"), ".txnindex")), 1)
				path := pathOf(2, ".txnindex")
				sound := string(r.read(path))
				equal(r, "entry", indexEntry(sound).abort(), abort{AbortedTxn{1, 0}, 2, 1})
				harm(r, path)
				r.reboot(memdisk.Nothing)
				r.aborted(0, 1, true, AbortedTxn{1, 0})
				r.restart()
				equal(r, "rebuilt index", string(r.read(path)), sound)
			})
		})
	}
}

func TestAbortedReadsOnlyWhatItNeeds(t *testing.T) {
	withRig(t, func(r *rig) {
		r.topic.SegmentBytes = 300
		for i := range int32(40) {
			r.begin(1, 0, i)
			r.finish(1, 0, false)
		}
		r.fill(3, small)
		r.restart()
		r.aborted(80, 83, false)
		r.begin(1, 0, 40)
		r.finish(1, 0, false)
		r.aborted(80, 85, false, AbortedTxn{1, 83})
		_, err := r.log.Aborted(10, 12, false)
		wantError(r, err, ErrWouldBlock)
		r.aborted(10, 12, true, AbortedTxn{1, 10})
		maps, _ := r.count(memdisk.Map, ".txnindex")
		equal(r, "indexes mapped", maps, 1)

		r.must(r.log.DeleteBefore(20))
		_, err = r.log.Aborted(10, 12, true)
		wantError(r, err, ErrOutOfRange)
	})
}

func TestOpenTransactionOutlivesExpiryAndEviction(t *testing.T) {
	withRig(t, func(r *rig) {
		r.begin(1000, 2, 0)
		for id := range int64(300) {
			pass(time.Millisecond)
			r.add(record.Build(record.BuildOptions{Producer: &record.Producer{ID: id}}, record.Record{}))
		}
		r.must(r.store.Retain(time.Now().Add(48 * time.Hour).UnixMilli()))
		r.restart()
		equal(r, "producers", len(r.log.Producers()), 1)
		equal(r, "producer", r.log.Producers()[0], Producer{1000, 2, 0, 5, -1, 0})
		r.finish(1000, 3, true)
		equal(r, "producer", r.log.Producers()[0], Producer{1000, 3, -1, 9, 3, -1})
	})
}

func TestTruncatedMarkerReopensItsTransaction(t *testing.T) {
	withRig(t, func(r *rig) {
		r.begin(1, 0, 0)
		r.finish(1, 1, false)
		r.begin(1, 1, 0)
		r.log.SetCommitted(3)
		equal(r, "last stable", r.log.LastStable(), 2)
		r.must(r.log.Truncate(1))
		equal(r, "last stable", r.log.LastStable(), 0)
		r.aborted(0, 1, true)

		guard, open, err := r.log.Guard(1, 1)
		r.must(err)
		equal(r, "open under the lost marker's epoch", open, false)
		r.finish(1, 1, true)
		entries := []Entry{{Batch: transactional(1, 1, 0, record.Record{}), Guard: guard}}
		_, err = r.log.Append(entries, 0, 0)
		r.must(err)
		wantError(r, entries[0].Err, ErrUnguarded)
	})
}

func TestTruncatedMarkerKeepsTheSequence(t *testing.T) {
	withRig(t, func(r *rig) {
		r.begin(1, 0, 0)
		r.finish(1, 0, true)
		r.begin(1, 0, 1)
		r.must(r.log.Truncate(1))
		r.finish(1, 0, true)
		wantError(r, r.send(transactional(1, 0, 2, record.Record{})), kerr.OutOfOrderSequenceNumber)
		r.begin(1, 0, 1)
	})
}
