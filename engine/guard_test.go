package engine

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-mq/weir/engine/disk"
	"github.com/weir-mq/weir/engine/disk/memdisk"
)

// failForGood requires that the store takes no work after the fault, and that it recovers.
func failForGood(w *world, f *fault) {
	w.disk.SetHook(f.hook)
	_ = w.playUntil(f)
	synctest.Wait()
	if f.struck.Load() && w.store != nil {
		require(len(w.store.Failed()) == 1, "the store goes on after a failed %v", f.victim)
		for _, m := range w.models {
			_, err := produce(m.log, batchOf(small, 0))
			require(err != nil && m.log.Sync() != nil && w.store.Checkpoint() != nil, "a failed store takes work")
		}
	}
	w.recover(memdisk.Some)
	w.carryOn()
}

func TestFailedWriteIsFinal(t *testing.T) {
	t.Parallel()
	kinds := []memdisk.Kind{memdisk.Write, memdisk.Resize, memdisk.Create, memdisk.Mkdir, memdisk.Rename, memdisk.Remove}
	sweepSeeds(t, 11, kinds, syscall.EIO, failForGood)
}

func TestFailedSyncIsFinal(t *testing.T) {
	t.Parallel()
	sweepSeeds(t, 3, []memdisk.Kind{memdisk.Sync, memdisk.SyncDir, memdisk.SyncAll}, syscall.EIO, failForGood)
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

func TestFailedSyncAcknowledgesNothing(t *testing.T) {
	for _, valueBytes := range []int{small, large} {
		withRig(t, func(r *rig) {
			r.fill(2, valueBytes)
			once := &fault{kinds: []memdisk.Kind{memdisk.Sync}, err: syscall.EIO}
			r.disk.SetHook(once.hook)
			r.fill(1, valueBytes)
			wantError(r, <-r.store.Failed(), disk.ErrSync)
			pass(time.Minute)
			offsets, err := r.log.Offsets()
			wantError(r, err, disk.ErrSync)
			equal(r, "durable", offsets.Durable, 2)
			wantError(r, r.log.Sync(), disk.ErrSync)
			wantError(r, r.store.Close(), disk.ErrSync)
			equal(r, "end", r.onPowerCut(), 2)
		})
	}
}
