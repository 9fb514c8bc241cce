package engine

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-mq/weir/engine/disk/memdisk"
)

func TestFailedWriteIsFinal(t *testing.T) {
	t.Parallel()
	kinds := []memdisk.Kind{memdisk.Write, memdisk.Resize, memdisk.Create, memdisk.Mkdir, memdisk.Rename, memdisk.Remove}
	sweepSeeds(t, 11, kinds, syscall.EIO, func(w *world, f *fault) {
		w.disk.SetHook(f.hook)
		_ = w.playUntil(f)
		synctest.Wait()
		if f.struck.Load() && w.store != nil {
			require(len(w.store.Failed()) == 1, "the store goes on after a failed %v", f.victim)
			for _, m := range w.models {
				_, err := produce(m.log, batchOf(small, 0))
				require(err != nil, "a failed store takes an append")
			}
		}
		w.recover(memdisk.Some)
		w.carryOn()
	})
}

func TestStoreFailsWhenItsFolderGoes(t *testing.T) {
	for name, harm := range map[string]func(dir string) error{
		"deleted": os.RemoveAll,
		"moved":   func(dir string) error { return os.Rename(dir, dir+".moved") },
		"emptied": func(dir string) error { return os.Remove(journalPath(dir, 1)) },
		"replaced by a copy": func(dir string) error {
			return errors.Join(os.Rename(dir, dir+".moved"), os.CopyFS(dir, os.DirFS(dir+".moved")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := &rig{T: t, storage: testStorage(), topic: testTopic()}
			r.storage.Disk.CheckInterval = time.Millisecond
			options := r.options()
			options.Dir, options.FS = filepath.Join(t.TempDir(), "data"), nil
			var err error
			r.store, err = Open(options)
			r.must(err)
			defer r.abandon()
			_, err = produce(r.partition(0), batchOf(small, 0))
			r.must(errors.Join(err, r.store.checkFolder(), r.store.Err(), harm(options.Dir)))
			wantMessage(r, <-r.store.Failed(), "moved or deleted")
			_, err = produce(r.partition(0), batchOf(small, 0))
			wantMessage(r, err, "moved or deleted")
		})
	}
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
