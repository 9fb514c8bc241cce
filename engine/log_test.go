package engine

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"testing"
	"time"

	"github.com/weir-mq/weir/engine/disk/memdisk"
)

// smallBytes is the size of a batch of one small value.
var smallBytes = len(batchOf(small, 0))

func (r *rig) hasSegments(bases ...int64) {
	r.Helper()
	equal(r, "segments", fmt.Sprint(r.segments()), fmt.Sprint(bases))
}

func TestRollBySize(t *testing.T) {
	withRig(t, func(r *rig) {
		r.topic.SegmentBytes = int64(3 * smallBytes)
		r.fill(7, small)
		r.fill(1, large) // more than a segment, so alone in one
		r.fill(1, small)
		r.hasSegments(0, 3, 6, 7, 8)
		r.holds(0, 9)
	})
}

func TestRollByAge(t *testing.T) {
	withRig(t, func(r *rig) {
		r.topic.SegmentMs = 100
		for _, timestamp := range []int64{1000, 1100, 1101, 500, 1201, 1202} {
			r.add(batchOf(small, timestamp))
			r.restart()
		}
		r.hasSegments(0, 2, 5)
	})
	withRig(t, func(r *rig) {
		r.topic.SegmentMs = 100
		for range 4 {
			r.add(batchOf(small, noTimestamp))
			pass(60 * time.Millisecond)
		}
		r.hasSegments(0, 2)
	})
}

func TestRollBeforeOffsetsOutgrowTheIndex(t *testing.T) {
	withRig(t, func(r *rig) {
		entries := []Entry{{Batch: batchOf(small, 0)}, {Batch: batchOf(small, 0)}, {Batch: batchOf(small, 0)}}
		entries[1].Batch.SetBaseOffset(1 << 40)
		_, err := appendAll(r.log, entries, func(e []Entry) (int, error) { return r.log.AppendCopies(e, 0) })
		r.must(err)
		r.hasSegments(0, 1)
		equal(r, "a copy that goes backward is refused", entries[2].Err != nil, true)
	})
}

func TestRetention(t *testing.T) {
	const now = 100
	for name, c := range map[string]struct {
		ms, bytes, committed, start int64
		compactOnly                 bool
	}{
		"no limit":          {-1, -1, 10, 0, false},
		"time":              {now - 6, -1, 10, 6, false},
		"time, to the ms":   {now - 5, -1, 10, 3, false},
		"time, everything":  {1, -1, 10, 10, false},
		"size":              {-1, int64(4 * smallBytes), 10, 6, false},
		"size, to the byte": {-1, int64(4*smallBytes + 1), 10, 3, false},
		"not yet committed": {1, 0, 5, 3, false},
		"no delete policy":  {1, 0, 10, 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.topic.SegmentBytes, r.topic.RetentionMs, r.topic.RetentionBytes = int64(3*smallBytes), c.ms, c.bytes
				r.topic.Delete = !c.compactOnly
				r.fill(10, small)
				r.log.SetCommitted(c.committed)
				r.must(r.store.Retain(now))
				equal(r, "files", len(r.segments()), int(10-c.start+2)/3)
				r.reboot(memdisk.Nothing)
				r.fill(1, small)
				r.holds(c.start, 11)
			})
		})
	}
}

func TestChoresRunByThemselves(t *testing.T) {
	withRig(t, func(r *rig) {
		r.storage.RetentionCheckInterval, r.storage.CheckpointInterval, r.topic.RetentionMs = time.Minute, time.Second, 1000
		r.restart()
		r.fill(3, small)
		r.log.SetCommitted(3)
		r.forget()
		pass(30 * time.Second)
		checkpoints, _ := r.count(memdisk.Rename, checkpointFile)
		equal(r, "checkpoints, of which an idle store needs none", checkpoints, 1)
		pass(30 * time.Second)
		r.holds(3, 3)
	})
}

func TestDeleteBefore(t *testing.T) {
	withRig(t, func(r *rig) {
		r.topic.SegmentBytes = int64(3 * smallBytes)
		r.fill(10, small)
		wantError(r, r.log.DeleteBefore(11), ErrOutOfRange)
		r.must(errors.Join(r.log.DeleteBefore(4), r.log.DeleteBefore(2)))
		r.reboot(memdisk.Nothing)
		r.hasSegments(3, 6, 9)
		r.holds(4, 10)
		_, err := readFrom(r.log, 3)
		wantError(r, err, ErrOutOfRange)
	})
}

func TestRangeOutlivesItsSegment(t *testing.T) {
	s, l := openOnDisk(t, t.TempDir(), testStorage(), testTopic())
	_, err := produce(l, batchOf(small, 0))
	wantError(t, err, nil)
	slice, err := l.Read(Query{Limit: 1, MaxBytes: 1 << 20})
	wantError(t, errors.Join(err, l.DeleteBefore(1), s.Remove(l)), nil)
	batches, err := batchesIn(slice)
	wantError(t, err, nil)
	equal(t, "batches", len(batches), 1)
	equal(t, "open files", s.files.open.Load(), 0)
}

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

func TestLookupsReadLittle(t *testing.T) {
	withRig(t, func(r *rig) {
		const batches = 5000
		r.topic.IndexIntervalBytes = 4096
		entries := make([]Entry, batches)
		for i := range entries {
			entries[i].Batch = batchOf(small, int64(i))
		}
		_, err := appendAll(r.log, entries, func(e []Entry) (int, error) { return r.log.Append(e, 0, 0) })
		r.must(err)
		r.restart()
		for offset := int64(0); offset < batches; offset += 499 {
			r.forget()
			slice, err := r.log.Read(Query{Offset: offset, Limit: batches - 1, MaxBytes: 100_000, MayBlock: true})
			r.must(err)
			slice.Release()
			equal(r, "position", slice.Offset, offset*int64(smallBytes))
			match, err := r.log.FindTime(offset, batches)
			r.must(err)
			equal(r, "match", match, Match{offset, offset, 0})
			if _, read := r.count(memdisk.Read, ""); read > 8*seekWindow {
				r.Fatalf("finding offset %d took %d bytes", offset, read)
			}
		}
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

func TestEpochEnd(t *testing.T) {
	withRig(t, func(r *rig) {
		r.must(r.log.Prepare())
		for _, epoch := range []int32{2, 2, 5, 7} {
			_, err := r.log.Append([]Entry{{Batch: batchOf(small, 0)}}, epoch, 0)
			r.must(err)
		}
		r.must(r.log.Truncate(3))
		r.reboot(memdisk.Nothing)
		for epoch, want := range map[int32]epochStart{1: {NoEpoch, 0}, 2: {2, 2}, 4: {2, 2}, 5: {5, 3}, 7: {5, 3}} {
			found, end := r.log.EpochEnd(epoch)
			equal(r, "epoch and end", epochStart{found, end}, want)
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
