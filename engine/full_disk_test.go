package engine

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/weir-mq/weir/engine/disk/memdisk"
)

func TestFullDiskRefusesAndRecovers(t *testing.T) {
	withRig(t, func(r *rig) {
		r.fill(10, small)
		r.disk.SetHook(fullDisk)
		for _, l := range []*Log{r.log, r.partition(1)} {
			_, err := produce(l, batchOf(small, 0))
			wantError(r, err, syscall.ENOSPC)
		}
		wantError(r, r.store.Checkpoint(), syscall.ENOSPC)
		r.holds(0, 10)
		equal(r, "file size", int64(len(r.read(pathOf(0, logSuffix)))), r.log.Size())

		r.disk.SetHook(nil)
		r.fill(10, small)
		r.reboot(memdisk.Nothing)
		r.holds(0, 20)
	})
}

func TestFullDiskCanBeFreed(t *testing.T) {
	withRig(t, func(r *rig) {
		r.topic.SegmentBytes = 1000
		_, err := produce(r.partition(1), batchOf(small, 0))
		r.must(err)
		r.fill(14, small)
		r.disk.SetHook(fullDisk)
		r.must(r.log.DeleteBefore(10))
		r.must(r.store.Remove(r.partition(1)))
		synctest.Wait()
		equal(r, "segments", len(r.segments()), 1)
		equal(r, "data folder", strings.Join(r.list(""), " "), "checkpoint journal.0 journal.1 t-0 weir.json")
		r.reboot(memdisk.Nothing)
		r.holds(10, 14)
	})
}

func TestRefusedBatchesStayGone(t *testing.T) {
	for seed := range uint64(40) {
		withRig(t, func(r *rig) {
			r.topic.SegmentBytes = 1000
			r.fill(1, small)
			r.must(r.store.Checkpoint())
			// Half of the write gets through, which is two whole batches.
			var entries []Entry
			for range 4 {
				entries = append(entries, Entry{Batch: batchOf(small, 0)})
			}
			r.disk.SetHook(fullDisk)
			_, err := r.log.Append(entries, 0, 0)
			wantError(r, err, syscall.ENOSPC)
			r.disk.SetHook(nil)
			r.fill(1, 900) // in a new segment
			r.disk = r.disk.Crash(memdisk.Some, seed)
			r.reboot(memdisk.All)
			r.holds(0, 2)
		})
	}
}

func TestFailedWriteLeavesNoRollPending(t *testing.T) {
	withRig(t, func(r *rig) {
		r.topic.SegmentBytes = int64(smallBytes)
		r.must(r.log.Prepare())
		r.disk.SetHook(fullDisk)
		_, err := r.log.Append([]Entry{{Batch: batchOf(small, 0)}, {Batch: batchOf(small, 0)}}, 0, 0)
		wantError(r, err, syscall.ENOSPC)
		r.disk.SetHook(nil)
		r.fill(1, small)
		equal(r, "segments", len(r.log.segments), 1)
	})
}

// fillDisk appends until the disk is full, and returns the log's end.
func (r *rig) fillDisk() int64 {
	r.Helper()
	r.storage.Disk.ReserveBytes, r.topic.SegmentBytes = 2*firstLoanBytes, 20_000
	r.restart()
	r.disk.Limit(400_000)
	for _, valueBytes := range []int{large, small, 0} {
		for {
			_, err := produce(r.log, batchOf(valueBytes, 0))
			if synctest.Wait(); err != nil {
				wantError(r, err, syscall.ENOSPC)
				break
			}
		}
	}
	r.disk.Limit(0)
	return r.offsets().End
}

func TestStoreStopsAndStartsOnAFullDisk(t *testing.T) {
	for name, survival := range survivals {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				end := r.fillDisk()
				r.crash(survival)
				for range 3 {
					r.disk.Limit(0) // another program takes whatever has come free
					r.must(r.open())
					r.join()
					r.holds(0, end)
					_, err := produce(r.log, batchOf(large, 0))
					wantError(r, err, syscall.ENOSPC)
					r.must(r.store.Close())
				}

				r.must(r.open())
				r.topic.RetentionBytes = 1
				r.log.SetCommitted(end)
				r.must(r.store.Retain(0))
				r.fill(10, large)
				if size := len(r.read(filepath.Join(dataDir, reserveFile))); size < 2*firstLoanBytes {
					r.Errorf("records are taken with a reserve of %d bytes", size)
				}
			})
		})
	}
}

func TestRecordsCannotTakeWhatTheReserveHasLent(t *testing.T) {
	withRig(t, func(r *rig) {
		r.fillDisk()
		other := filepath.Join(dataDir, "metadata")
		r.must(r.store.WithReserve(func() error { return r.store.writeFile(other, make([]byte, 3*large)) }))
		_, err := produce(r.log, batchOf(small, 0))
		wantError(r, err, syscall.ENOSPC)
		wantError(r, r.store.WithReserve(func() error { return r.store.writeFile(other, make([]byte, 9*firstLoanBytes)) }), syscall.ENOSPC)

		r.remove(other)
		r.disk.Limit(3 * firstLoanBytes)
		r.fill(1, large)
	})
}

// Each deletion takes a block of the journal, and only a checkpoint frees those.
func TestDeletionsOnAFullDiskNeverRunOutOfJournal(t *testing.T) {
	withRig(t, func(r *rig) {
		end := r.fillDisk()
		r.log.SetCommitted(end)
		for epoch := range int32(2 * r.storage.JournalBytes / blockAlign) {
			r.must(r.log.RecordEpoch(epoch))
			synctest.Wait()
		}
		r.must(r.log.DeleteBefore(end))
		r.fill(1, large)
	})
}

func TestLogThatIsGivenUpIsKeptOnlyIfItsCopyFitsBesideIt(t *testing.T) {
	for freeBytes, kept := range map[int]bool{30 * largeBytes: true, 15 * largeBytes: false} {
		withRig(t, func(r *rig) {
			r.fill(10, large)
			r.disk.Limit(freeBytes)
			r.must(r.store.GiveUp(r.log))
			synctest.Wait()
			equal(r, "kept", slices.Contains(r.list(""), strayFolder), kept)
			r.log = r.partition(0)
			r.fill(20, large)
		})
	}
}
