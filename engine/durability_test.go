package engine

import (
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-mq/weir/engine/disk"
	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/internal/config"
)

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

func TestSyncWindowGathersAppends(t *testing.T) {
	for file, valueBytes := range map[string]int{"journal": small, logSuffix: large} {
		withRig(t, func(r *rig) {
			r.storage.SyncWindow = 10 * time.Millisecond
			r.restart()
			r.fill(1, valueBytes)
			pass(time.Second)
			r.forget()

			r.fill(1, valueBytes)
			equal(r, "durable after a pause, at once", r.offsets().Durable, 2)
			r.fill(5, valueBytes)
			pass(9 * time.Millisecond)
			equal(r, "durable within the window", r.offsets().Durable, 2)
			pass(time.Millisecond)
			equal(r, "durable after it", r.offsets().Durable, 7)
			syncs, _ := r.count(memdisk.Sync, file)
			equal(r, "syncs of "+file, syncs, 2)
		})
	}
}
