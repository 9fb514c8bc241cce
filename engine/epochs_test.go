package engine

import (
	"syscall"
	"testing"

	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/internal/config"
)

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

func TestRecordedEpochIsDurableWithAllBeforeItAndNeverFalls(t *testing.T) {
	withRig(t, func(r *rig) {
		r.topic.Fsync = config.FsyncNever
		r.fill(3, small)
		equal(r, "epoch at first", r.offsets().RecordedEpoch, NoEpoch)
		r.must(r.log.RecordEpoch(5))
		equal(r, "epoch", r.offsets().RecordedEpoch, 5)
		r.reboot(memdisk.Nothing)
		r.holds(0, 3)
		equal(r, "epoch after a power cut", r.offsets().RecordedEpoch, 5)

		r.must(r.log.RecordEpoch(4))
		r.must(r.log.Truncate(1))
		r.restart()
		equal(r, "epoch after a lower one and a truncation", r.offsets().RecordedEpoch, 5)
	})
}

func TestEpochThatCouldNotBeSyncedIsNotReported(t *testing.T) {
	withRig(t, func(r *rig) {
		r.fill(1, small)
		r.disk.SetHook(func(memdisk.Op) error { return syscall.EIO })
		wantError(r, r.log.RecordEpoch(5), syscall.EIO)
		offsets, _ := r.log.Offsets()
		equal(r, "epoch", offsets.RecordedEpoch, NoEpoch)
	})
}
