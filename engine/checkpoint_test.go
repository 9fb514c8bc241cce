package engine

import (
	"testing"

	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/internal/config"
)

func TestRestartReadsOnlyWhatFollowsTheCheckpoint(t *testing.T) {
	withRig(t, func(r *rig) {
		r.topic.SegmentBytes = int64(30 * largeBytes)
		r.fill(100, large)
		r.must(r.store.Checkpoint())
		r.fill(3, large)
		r.reboot(memdisk.Nothing)
		_, read := r.count(memdisk.Read, "t-0/0")
		equal(r, "bytes read after a power cut", read, 3*largeBytes)
		r.restart()
		_, read = r.count(memdisk.Read, "t-0/0")
		journalReads, _ := r.count(memdisk.Read, "journal")
		equal(r, "reads after a clean stop", read+journalReads, 0)
		r.holds(0, 103)
	})
}

func TestCheckpointFollowsEnoughBytes(t *testing.T) {
	withRig(t, func(r *rig) {
		r.storage.CheckpointBytes = 2 * countStep
		r.restart()
		r.fill(500, large)
		r.reboot(memdisk.Nothing)
		if _, read := r.count(memdisk.Read, logSuffix); read > 3*countStep {
			r.Errorf("the restart read %d bytes", read)
		}
	})
}

func TestFsyncNeverHasFewerCheckpoints(t *testing.T) {
	withRig(t, func(r *rig) {
		r.storage.CheckpointBytes, r.topic.Fsync = 1<<20, config.FsyncNever
		r.restart()
		r.fill(8, 1_000_000)
		syncs, _ := r.count(memdisk.Sync, logSuffix)
		equal(r, "syncs below eight times the setting", syncs, 0)
		r.fill(1, 1_000_000)
		syncs, _ = r.count(memdisk.Sync, logSuffix)
		equal(r, "syncs above it", syncs, 1)
	})
}
