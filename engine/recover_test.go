package engine

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/internal/config"
)

func TestTornTailIsCutAndLogged(t *testing.T) {
	path := pathOf(0, logSuffix)
	for name, tear := range map[string]func(*rig){
		"short":   func(r *rig) { r.write(path, r.read(path)[:3*smallBytes+70]) },
		"flipped": func(r *rig) { r.flip(path, 3*smallBytes+100) },
		"zeros":   func(r *rig) { r.write(path, append(r.read(path)[:3*smallBytes], make([]byte, 500)...)) },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.fill(3, small)
				r.topic.Fsync = config.FsyncNever
				r.fill(2, small)
				r.crash(memdisk.All)
				tear(r)
				r.must(r.open())
				r.holds(0, 3)
				equal(r, "logged", r.logged("torn tail"), true)
				equal(r, "file size", len(r.read(path)), 3*smallBytes)
			})
		})
	}
}

// A kill that interrupts a truncation leaves it seen but not synced, at one step or another.
func TestRecoverySyncsWhatAKillLeft(t *testing.T) {
	for after, struck := 0, true; struck; after++ {
		withRig(t, func(r *rig) {
			r.topic.SegmentBytes = int64(3 * smallBytes)
			r.fill(5, small)
			r.must(r.store.Checkpoint())
			kill := &fault{kinds: changes, err: memdisk.ErrDown, after: after}
			r.disk.SetHook(kill.hook)
			struck = r.log.Truncate(1) != nil
			r.reboot(memdisk.All)
			end := r.offsets().End
			r.reboot(memdisk.Nothing)
			r.holds(0, end)
		})
	}
}

func TestUnrecordedLogKeepsItsFirstSegment(t *testing.T) {
	for seed := range uint64(100) {
		withRig(t, func(r *rig) {
			r.topic.Fsync, r.topic.SegmentBytes = config.FsyncNever, 1
			r.log.maintainMu.Lock() // keeps the sealed segment from being flushed
			for range 2 {
				_, err := produce(r.log, batchOf(small, 0))
				r.must(err)
			}
			r.must(errors.Join(r.store.syncFile(filepath.Join(r.log.dir, partitionFile)), r.disk.SyncDir(dataDir)))
			r.disk = r.disk.Crash(memdisk.Some, seed)
			r.log.maintainMu.Unlock()
			r.reboot(memdisk.All)
			equal(r, "start", r.offsets().Start, 0)
		})
	}
}

// An epoch that has risen would outrank every healthy replica in elections, even after a truncation.
func TestRecoveryTakesNoFlippedEpochFromAnUnsyncedTail(t *testing.T) {
	withRig(t, func(r *rig) {
		r.topic.Fsync = config.FsyncNever
		r.fill(1, small)
		r.must(r.store.Checkpoint())
		r.fill(3, small)
		all := r.stored()
		r.crash(memdisk.All)
		for _, p := range all[1:3] {
			for at := 12; at < 16; at++ {
				r.onCopy(func() {
					r.flip(p.path, p.position+at)
					r.must(r.open())
					equal(r, "last epoch", r.offsets().LastEpoch, 0)
					equal(r, "end", r.offsets().End, p.BaseOffset())
					equal(r, "the cut is logged", r.logged("out of step"), true)
				})
			}
		}
	})
}
