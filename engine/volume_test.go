package engine

import (
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/weir-mq/weir/engine/disk"
	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/internal/config"
)

// writeMany adds a batch to each of manyLogs partitions.
func (r *rig) writeMany() {
	r.Helper()
	for i := range int32(manyLogs) {
		_, err := produce(r.partition(i), batchOf(small, 0))
		r.must(err)
	}
	synctest.Wait()
}

func (r *rig) manyHold(end int64) {
	r.Helper()
	for i := range int32(manyLogs) {
		r.log = r.partition(i)
		r.holds(0, end)
	}
}

// syncs returns how often the volume has been synced, and how often a partition's file or folder.
func (r *rig) syncs() [2]int {
	volume, _ := r.count(memdisk.SyncAll, "")
	files, _ := r.count(memdisk.Sync, "/t-")
	folders, _ := r.count(memdisk.SyncDir, "/t-")
	return [2]int{volume, files + folders}
}

// withManyLogs has a journal that writeMany cannot fill.
func withManyLogs(t *testing.T, test func(*rig)) {
	withRig(t, func(r *rig) {
		r.storage.JournalBytes = 4 << 20
		r.restart()
		test(r)
	})
}

func TestRecoveryOfManyLogsSyncsOnce(t *testing.T) {
	for name, survival := range survivals {
		t.Run(name, func(t *testing.T) {
			withManyLogs(t, func(r *rig) {
				r.writeMany()
				r.reboot(survival)
				equal(r, "syncs", r.syncs(), [2]int{1, 0})
				indexes, _ := r.count(memdisk.Create, "index")
				equal(r, "indexes made", indexes, 0)
				r.writeMany()
				equal(r, "syncs after more appends", r.syncs(), [2]int{1, 0})
				r.reboot(memdisk.Nothing)
				r.manyHold(2)
			})
		})
	}
}

func TestCheckpointSyncsManyLogsTogether(t *testing.T) {
	for _, policy := range []config.Fsync{config.FsyncAlways, config.FsyncNever} {
		withManyLogs(t, func(r *rig) {
			r.topic.Fsync, r.topic.IndexIntervalBytes = policy, 1
			r.writeMany()
			r.must(r.store.Checkpoint())
			equal(r, "syncs", r.syncs(), [2]int{1, 0})

			r.forget()
			r.writeMany()
			r.must(r.store.Checkpoint())
			equal(r, "syncs with entries for the indexes", r.syncs(), [2]int{2, 0})
			r.reboot(memdisk.Nothing)
			r.manyHold(2)
			rebuilt, _ := r.count(memdisk.Create, "index")
			equal(r, "indexes rebuilt", rebuilt, 0)
		})
	}
}

// busyVolume lets something happen between a sync and its return.
type busyVolume struct {
	disk.Volume
	meanwhile func()
}

func (v busyVolume) Sync() error {
	defer v.meanwhile()
	return v.Volume.Sync()
}

func TestVolumeSyncCountsForNoLogThatChanges(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"append": func(r *rig) { r.fill(1, small) },
		"failed append": func(r *rig) {
			r.disk.SetHook((&fault{kinds: []memdisk.Kind{memdisk.Write}, err: syscall.ENOSPC}).hook)
			_, err := produce(r.log, batchOf(small, 0))
			wantError(r, err, syscall.ENOSPC)
			r.disk.SetHook(r.hook)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.fill(1, small)
				r.store.eagerVolume, r.store.volume = true, busyVolume{r.store.volume, func() { change(r) }}
				r.must(r.store.Checkpoint())
				r.must(r.log.Sync())
				syncs, _ := r.count(memdisk.Sync, logSuffix)
				equal(r, "syncs of the segment", syncs, 1)
				r.store.eagerVolume = false
			})
		})
	}
}
