package engine

import (
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-mq/weir/engine/disk"
	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/internal/config"
)

// onPowerCut returns where partition 0 would end if the power failed now.
func (r *rig) onPowerCut() int64 {
	r.Helper()
	r.reboot(memdisk.Nothing)
	return r.offsets().End
}

func TestPolicies(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*config.Topic)
		wait   time.Duration
		kept   int64 // of five appends
	}{
		"always":                           {func(*config.Topic) {}, 0, 5},
		"always, whatever flush.* say":     {func(t *config.Topic) { t.FlushMs, t.FlushMessages = 60_000, 1000 }, 0, 5},
		"interval, before it":              {func(t *config.Topic) { t.Fsync = config.FsyncInterval }, 999 * time.Millisecond, 0},
		"interval, after it":               {func(t *config.Topic) { t.Fsync = config.FsyncInterval }, time.Second, 5},
		"interval with a longer flush.ms":  {func(t *config.Topic) { t.Fsync, t.FlushMs = config.FsyncInterval, 5000 }, time.Second, 5},
		"interval with a shorter flush.ms": {func(t *config.Topic) { t.Fsync, t.FlushMs = config.FsyncInterval, 10 }, 10 * time.Millisecond, 5},
		"never":                            {func(t *config.Topic) { t.Fsync = config.FsyncNever }, time.Hour, 0},
		"never with flush.ms":              {func(t *config.Topic) { t.Fsync, t.FlushMs = config.FsyncNever, 10 }, 10 * time.Millisecond, 5},
		"never with flush.ms of zero":      {func(t *config.Topic) { t.Fsync, t.FlushMs = config.FsyncNever, 0 }, 0, 5},
		"never with flush.messages":        {func(t *config.Topic) { t.Fsync, t.FlushMessages = config.FsyncNever, 3 }, time.Hour, 3},
	} {
		t.Run(name, func(t *testing.T) {
			for _, valueBytes := range []int{small, large} {
				for survival, kept := range map[memdisk.Survival]int64{memdisk.Nothing: c.kept, memdisk.All: 5} {
					withRig(t, func(r *rig) {
						c.change(&r.topic)
						r.fill(5, valueBytes)
						r.holds(0, 5)
						pass(c.wait)
						r.reboot(survival)
						r.holds(0, kept)
					})
				}
			}
		})
	}
}

// A gatedFS holds up each sync of a file until its gate is open.
type gatedFS struct {
	disk.FS
	gate *chan struct{}
}

type gatedFile struct {
	disk.File
	gate *chan struct{}
}

func (g gatedFS) Create(path string) (disk.File, error) {
	file, err := g.FS.Create(path)
	return gatedFile{file, g.gate}, err
}

func (f gatedFile) Sync() error {
	<-*f.gate
	return f.File.Sync()
}

// holdSyncs reopens the store with partitions that have a segment, and holds up all syncs
// until release is called.
func (r *rig) holdSyncs(partitions int32) (release func()) {
	gate := make(chan struct{})
	close(gate)
	r.must(r.store.Close())
	options := r.options()
	options.FS = gatedFS{r.disk, &gate}
	var err error
	r.store, err = Open(options)
	r.must(err)
	for number := range partitions {
		r.must(r.partition(number).Prepare())
	}
	r.log = r.partition(0)
	r.must(r.store.Checkpoint())
	synctest.Wait()
	r.forget()
	gate = make(chan struct{})
	return func() {
		close(gate)
		synctest.Wait()
	}
}

func TestOneJournalSyncServesAllPartitions(t *testing.T) {
	withRig(t, func(r *rig) {
		const partitions = 50
		release := r.holdSyncs(partitions)
		for number := range int32(partitions) {
			r.log = r.partition(number)
			r.fill(4, small)
			equal(r, "before the sync", r.marks(), [3]int64{0, 0, 4})
		}
		release()
		for number := range int32(partitions) {
			r.log = r.partition(number)
			r.holds(0, 4)
		}
		syncs, _ := r.count(memdisk.Sync, "")
		equal(r, "syncs for the first append, and for all that came meanwhile", syncs, 2)
	})
}

func TestLargeAppendsShareSyncsAndAreWrittenOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		release := r.holdSyncs(1)
		heard := 0
		r.log.Configure(&r.topic, func() { heard++ })
		r.fill(20, large)
		equal(r, "before the sync", r.marks(), [3]int64{0, 0, 20})
		release()
		r.holds(0, 20)
		syncs, _ := r.count(memdisk.Sync, "")
		_, written := r.count(memdisk.Write, "")
		equal(r, "syncs", syncs, 2)
		equal(r, "calls of the observer", heard, 2)
		equal(r, "bytes written", int64(written), r.log.Size())
	})
}

func TestDurableIsAPrefixAcrossBothWays(t *testing.T) {
	withRig(t, func(r *rig) {
		r.fill(1, small)
		r.disk.SetHook(func(op memdisk.Op) error {
			if op.Kind == memdisk.SyncDir {
				return syscall.EMFILE
			}
			return nil
		})
		r.fill(1, large)
		r.fill(1, small)
		equal(r, "with the large append unsynced", r.marks(), [3]int64{0, 1, 3})
		r.disk.SetHook(nil)
		pass(syncRetryDelay)
		r.holds(0, 3)
		equal(r, "end", r.onPowerCut(), 3)
	})
}

func TestJournalIsRecycled(t *testing.T) {
	withRig(t, func(r *rig) {
		r.fill(500, small)
		for generation := range int64(2) {
			equal(r, "journal size", int64(len(r.read(journalPath(dataDir, generation)))), r.storage.JournalBytes)
		}
		if syncs, _ := r.count(memdisk.Sync, logSuffix); syncs > 20 {
			r.Errorf("500 small appends took %d syncs of their segment", syncs)
		}
		equal(r, "end", r.onPowerCut(), 500)
	})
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

func fullDisk(op memdisk.Op) error {
	if op.Grows {
		return syscall.ENOSPC
	}
	return nil
}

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

func TestWarmAppendDoesNotAllocate(t *testing.T) {
	topic := testTopic()
	topic.IndexIntervalBytes = 4096
	storage := testStorage()
	storage.JournalBytes = 16 << 20
	_, l := openOnDisk(t, t.TempDir(), storage, topic)
	durable := make(chan struct{}, 1)
	l.Configure(&topic, func() { durable <- struct{}{} })
	wantError(t, l.Prepare(), nil)

	const runs = 100
	var entries []Entry
	for sequence := range int32(runs + 1) {
		entries = append(entries, Entry{Batch: producedBy(1, 0, sequence, 1)}, Entry{Batch: batchOf(small, 0)})
	}
	allocations := testing.AllocsPerRun(runs, func() {
		if settled, err := l.Append(entries[:2], 0, 0); settled != 2 || err != nil {
			t.Fatal(settled, err)
		}
		entries = entries[2:]
		<-durable
	})
	if allocations > allowedAllocations {
		t.Errorf("%v allocations for an append and its sync", allocations)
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
