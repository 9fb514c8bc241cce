package engine

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/wire/record"
)

// send appends a transaction's batch, under a guard that it has just taken.
func (r *rig) send(b record.Batch) error {
	r.Helper()
	guard, _, _ := r.log.Guard(b.ProducerID(), b.ProducerEpoch()) // the append checks the epoch too
	entries := []Entry{{Batch: b, Guard: guard}}
	r.must(appendNew(r.log, entries, 0, time.Now().UnixMilli()))
	return entries[0].Err
}

// begin sends a record in a producer's transaction, and finish its marker.
func (r *rig) begin(id int64, epoch int16, sequence int32) {
	r.Helper()
	r.must(r.send(transactional(id, epoch, sequence, record.Record{Timestamp: 5, Key: []byte("k"), Value: []byte("v")})))
}

func (r *rig) finish(id int64, epoch int16, commit bool) {
	r.Helper()
	r.must(r.send(record.Marker{ProducerID: id, ProducerEpoch: epoch, Commit: commit, CoordinatorEpoch: 3}.Batch(9)))
}

// aborted checks what the log lists as aborted between two offsets.
func (r *rig) aborted(from, to int64, mayBlock bool, want ...AbortedTxn) {
	r.Helper()
	got, err := r.log.Aborted(from, to, mayBlock)
	if r.must(err); !slices.Equal(got, want) {
		r.Fatalf("got %v aborted from %d to %d, want %v", got, from, to, want)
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

func TestAbortWindowAnswersAlikeWhateverItsSpan(t *testing.T) {
	withRig(t, func(r *rig) {
		r.topic.SegmentBytes = 300
		for round := range int32(6) { // two producers, whose transactions overlap
			r.begin(1, 0, round)
			r.begin(2, 0, round)
			r.finish(1, 0, round%2 == 0)
			r.fill(1, small)
			r.finish(2, 0, round%3 == 0)
		}
		const want = "[5 6 7 9 11 14 15 17 21 24 25 26 27 29]"
		for _, span := range []int64{1, 2, 3, 7, 100} {
			w := abortWindow{log: r.log, span: span}
			for range 2 { // compaction reads the log twice
				var got []int64
				for _, p := range r.stored() {
					_, aborted, err := w.abortOf(p.Batch)
					if r.must(err); aborted {
						got = append(got, p.BaseOffset())
					}
				}
				equal(r, fmt.Sprint("aborted batches and markers, with a span of ", span), fmt.Sprint(got), want)
			}
		}
		w := abortWindow{log: r.log, span: 100, confirm: func() error { return errRetired }}
		for range 2 {
			_, _, err := w.abortOf(r.stored()[0].Batch)
			wantError(r, err, errRetired)
		}
	})
}
