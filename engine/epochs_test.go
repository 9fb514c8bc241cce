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

func TestBatchThatOpensAnEpochIsSyncedUnderEveryPolicy(t *testing.T) {
	for _, policy := range []config.Fsync{config.FsyncInterval, config.FsyncNever} {
		for _, valueBytes := range []int{small, large} {
			for _, copied := range []bool{false, true} {
				withRig(t, func(r *rig) {
					r.topic.Fsync = policy
					add := func(epoch int32) {
						entries := []Entry{{Batch: batchOf(valueBytes, 0)}}
						var err error
						if copied {
							entries[0].Batch.SetBaseOffset(r.offsets().End)
							entries[0].Batch.SetLeaderEpoch(epoch)
							_, err = r.log.AppendCopies(entries, 0)
						} else {
							_, err = r.log.Append(entries, epoch, 0)
						}
						r.must(err)
					}
					release := r.holdSyncs(1)
					add(1)
					equal(r, "after the log's first batch", r.marks(), [3]int64{0, 1, 1})
					add(3)
					add(3)
					equal(r, "before the sync", r.marks(), [3]int64{0, 1, 3})
					release()
					add(3)
					equal(r, "after a later batch", r.marks(), [3]int64{0, 4, 4})
					if end := r.onPowerCut(); end == 4 {
						r.Error("the later batch was synced too")
					}
					equal(r, "epoch after a power cut", r.offsets().LastEpoch, 3)
				})
			}
		}
	}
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
