package engine

import (
	"math"
	"runtime"
	"testing"
)

func TestEventLoopsNeverWait(t *testing.T) {
	withRig(t, func(r *rig) {
		r.fill(10, small)
		r.must(r.store.Checkpoint())
		r.fill(2, small)
		r.forget()
		_, err := r.log.Read(Query{Offset: 9, Limit: 12, MaxBytes: 1 << 20})
		wantError(r, err, ErrWouldBlock)
		_, err = r.partition(1).Append([]Entry{{Batch: batchOf(small, 0)}}, 0, 0)
		wantError(r, err, ErrWouldBlock)
		slice, err := r.log.Read(Query{Offset: 10, Limit: 11, MaxBytes: 1 << 20})
		r.must(err)
		slice.Release()
		equal(r, "a recent range", [2]any{slice.Length, slice.Cold}, [2]any{int64(smallBytes), false})
		equal(r, "disk operations", len(r.ops), 0)
	})
}

func TestFindMaxTime(t *testing.T) {
	withRig(t, func(r *rig) {
		r.topic.SegmentBytes = int64(2 * smallBytes)
		for _, timestamp := range []int64{5, 3, 1, 9, 9, 2} {
			r.add(batchOf(small, timestamp))
		}
		for limit, want := range map[int64]Match{6: {3, 9, 0}, 3: NoMatch} {
			match, err := r.log.FindMaxTime(limit)
			r.must(err)
			equal(r, "match", match, want)
		}
	})
}

func TestFilesAndMapsAreBounded(t *testing.T) {
	withRig(t, func(r *rig) {
		const journalFiles = 2
		r.storage.MaxOpenFiles, r.storage.MaxMaps = 8, 4
		r.restart()
		goroutines := runtime.NumGoroutine()
		var held []Slice
		for number := range int32(30) {
			r.log = r.partition(number)
			r.fill(5, small)
			r.must(r.store.Checkpoint())
			r.holds(0, 5)
			if files, maps := r.disk.Held(); files > r.storage.MaxOpenFiles+journalFiles || maps > r.storage.MaxMaps {
				r.Fatalf("%d files and %d maps", files, maps)
			}
		}
		for number := int32(0); !r.store.FilesScarce(); number++ {
			slice, err := r.partition(number).Read(Query{Limit: 5, MaxBytes: math.MaxInt32, MayBlock: true})
			r.must(err)
			held = append(held, slice)
		}
		for _, slice := range held {
			slice.Release()
		}
		equal(r, "files are scarce", r.store.FilesScarce(), false)

		pass(2 * sweepInterval)
		files, maps := r.disk.Held()
		equal(r, "files and maps of idle logs", [2]int{files - journalFiles, maps}, [2]int{})
		if more := runtime.NumGoroutine() - goroutines; more >= 30 {
			r.Errorf("idle logs hold %d goroutines", more)
		}
		for _, l := range r.store.Logs() {
			equal(r, "an idle log is at work", l.timer != nil || l.syncing || l.recent != nil, false)
		}
	})
}
