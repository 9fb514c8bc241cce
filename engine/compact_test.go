package engine

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/wire/record"
)

// withCompaction runs a test on a compacted log whose segments are rolled by seal.
func withCompaction(t *testing.T, test func(*rig)) {
	withRig(t, func(r *rig) {
		r.topic = compactedTopic()
		r.topic.SegmentBytes, r.storage.Cleaner.DedupeBytes = 1<<30, 1<<20
		r.restart()
		test(r)
	})
}

// keyed makes a batch with a record for each "key=value", and a tombstone for a key alone.
func keyed(options record.BuildOptions, pairs ...string) record.Batch {
	var records []record.Record
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		r := record.Record{Timestamp: time.Now().UnixMilli(), Key: []byte(key)}
		if ok {
			r.Value = []byte(value)
		}
		records = append(records, r)
	}
	return record.Build(options, records...)
}

func (r *rig) put(pairs ...string) {
	for _, pair := range pairs {
		r.must(r.add(keyed(record.BuildOptions{}, pair)).Err)
	}
}

// seal adds records, commits the log and starts a new segment.
func (r *rig) seal(pairs ...string) {
	r.put(pairs...)
	r.log.SetCommitted(r.offsets().End)
	r.log.mu.Lock()
	r.log.wantRoll = true
	r.log.mu.Unlock()
	r.must(r.log.Prepare())
	synctest.Wait()
}

// compactsTo makes a round of compaction, and checks the batches that the log then has.
func (r *rig) compactsTo(want string) {
	r.Helper()
	_, err := r.store.Compact()
	r.must(err)
	equal(r, "log", r.contents(), want)
}

func (r *rig) contents() string {
	batches, err := readFrom(r.log, r.offsets().Start)
	r.must(err)
	var parts []string
	for _, b := range batches {
		switch {
		case b.Count() == 0:
			parts = append(parts, fmt.Sprintf("%d:empty(%d)", b.BaseOffset(), b.ProducerID()))
		case b.IsControl():
			parts = append(parts, fmt.Sprintf("%d:marker", b.BaseOffset()))
		default:
			for _, s := range recordsOf(b) {
				parts = append(parts, fmt.Sprintf("%d:%s%s", s.Offset, s.Key, s.Value))
			}
		}
	}
	return strings.Join(parts, " ")
}

func TestCompactionMergesSealedSegments(t *testing.T) {
	withCompaction(t, func(r *rig) {
		r.seal("x=0", "a=1", "b=1")
		r.add(batchOf(small, 0)) // no key
		r.seal("a=2")
		r.seal("b=2")
		r.put("a=3")
		held, err := r.log.Read(Query{Limit: 3, MaxBytes: 1 << 20, MayBlock: true})
		r.must(err)
		r.compactsTo("0:x0 4:a2 5:b2 6:a3")
		r.hasSegments(0, 6)
		equal(r, "warned of the record without a key", r.logged("records=1"), true)
		old, err := batchesIn(held)
		r.must(err)
		equal(r, "batches for a reader that had begun", len(old), 3)
	})
}

func TestTombstoneStaysUntilItsHorizon(t *testing.T) {
	withCompaction(t, func(r *rig) {
		r.seal("x=0", "a=1", "a")
		pass(time.Hour) // its age does not count
		r.compactsTo("0:x0 2:a")
		pass(time.Minute - time.Millisecond)
		r.reboot(memdisk.Nothing)
		r.seal("y=0")
		r.compactsTo("0:x0 2:a 3:y0")
		equal(r, "purged", r.offsets().Purged, 0)
		pass(time.Millisecond)
		r.compactsTo("0:x0 3:y0")
		r.reboot(memdisk.Nothing)
		equal(r, "purged", r.offsets().Purged, 3)
		passes, err := r.store.Compact()
		r.must(err)
		equal(r, "passes over a clean log", passes, 0)
	})
}

func TestPurgesWaitForACopy(t *testing.T) {
	withCompaction(t, func(r *rig) {
		r.seal("x=0", "a")
		r.compactsTo("0:x0 1:a")
		pass(time.Hour)
		r.log.NoteCopy(1, time.Now().UnixMilli())
		r.seal("y=0")
		r.compactsTo("0:x0 1:a 2:y0")
		pass(copyPatience)
		r.log.NoteCopy(3, time.Now().UnixMilli())
		r.compactsTo("0:x0 2:y0")
	})
}

func TestPurgedFollowsTheLog(t *testing.T) {
	withCompaction(t, func(r *rig) {
		r.must(r.log.Restart(0))
		r.must(r.log.AdoptPurged(3))
		r.reboot(memdisk.Nothing)
		r.seal("x=0", "a", "y=0", "z=0")
		r.compactsTo("0:x0 1:a 2:y0 3:z0")
		equal(r, "adopted", r.offsets().Purged, 3)
		pass(time.Minute)
		r.compactsTo("0:x0 2:y0 3:z0")
		equal(r, "after a purge below it", r.offsets().Purged, 4)
		r.must(r.log.Truncate(3))
		equal(r, "after a truncation", r.offsets().Purged, 3)
		r.seal("x=1")
		r.compactsTo("0:empty(-1) 2:y0 3:x1")
		r.must(r.log.Restart(9))
		equal(r, "after a restart", r.offsets().Purged, 0)
	})
}

func TestCompactionOfTransactions(t *testing.T) {
	withCompaction(t, func(r *rig) {
		of := func(id int64) record.BuildOptions {
			return record.BuildOptions{Producer: &record.Producer{ID: id}, Transactional: true}
		}
		r.put("a=0")
		r.must(r.send(keyed(of(1), "a=aborted")))
		r.must(r.send(keyed(of(2), "b=1")))
		r.finish(1, 0, false)
		r.seal("z=0")
		r.compactsTo("0:a0 1:aaborted 2:b1 3:marker 4:z0") // one is still open

		r.finish(2, 0, true)
		r.seal()
		r.compactsTo("0:a0 1:empty(1) 2:b1 3:marker 4:z0 5:marker")
		pass(25 * time.Hour)
		r.must(r.store.Retain(time.Now().UnixMilli()))
		r.seal("z=1")
		r.compactsTo("0:a0 2:b1 3:marker 5:marker 6:z1")
		r.aborted(0, 2, true, AbortedTxn{1, 1})
		pass(time.Minute)
		r.compactsTo("0:a0 2:b1 5:marker 6:z1")
		r.aborted(0, 7, true)
		equal(r, "purged", r.offsets().Purged, 4)
		equal(r, "aborted indexes", len(r.bases(".txnindex")), 0)
	})
}

func TestCopyOfACompactedLogKnowsItsProducers(t *testing.T) {
	withCompaction(t, func(r *rig) {
		r.put("x=0")
		for sequence := range int32(2) {
			r.add(keyed(record.BuildOptions{Producer: &record.Producer{ID: 7, Sequence: 2 * sequence}}, "a=1", "a=2"))
		}
		r.finish(8, 5, false)
		r.seal("a=3")
		r.compactsTo("0:x0 3:empty(7) 5:marker 6:a3")
		pass(time.Minute)
		r.compactsTo("0:x0 3:empty(7) 5:empty(8) 6:a3")

		batches, err := readFrom(r.log, 0)
		r.must(err)
		copied := r.partition(1)
		for _, b := range batches {
			r.must(appendCopies(copied, []Entry{{Batch: b}}, 0))
		}
		equal(r, "producers", [2]Producer(copied.Producers()), [2]Producer{{7, 0, 3, -1, -1, -1}, {8, 5, -1, -1, -1, -1}})
	})
}

func TestWhenCompactionIsDue(t *testing.T) {
	withCompaction(t, func(r *rig) {
		r.topic.MinCleanableRatio, r.topic.MinCompactionLagMs = 0.5, 1000
		r.seal("x=0", "y=0", "a=1", "a=2")
		r.compactsTo("0:x0 1:y0 2:a1 3:a2")
		pass(time.Second)
		r.compactsTo("0:x0 1:y0 3:a2")

		r.seal("a=3")
		r.put("a=4")
		pass(time.Second)
		r.compactsTo("0:x0 1:y0 3:a2 4:a3 5:a4") // too little is dirty
		r.topic.MaxCompactionLagMs = 1000
		pass(time.Millisecond)
		r.compactsTo("0:x0 1:y0 4:a3 5:a4") // the last is not committed
		r.hasSegments(0, 5, 6)
		r.log.SetCommitted(6)
		r.topic.Compact = false
		r.compactsTo("0:x0 1:y0 4:a3 5:a4")
		r.topic.Compact = true
		r.compactsTo("0:x0 1:y0 5:a4")
	})
}

func TestCleanerKeepsToItsRate(t *testing.T) {
	withCompaction(t, func(r *rig) {
		r.storage.Cleaner = config.CleanerSettings{Enable: true, DedupeBytes: 1 << 20, Backoff: time.Second, MaxBytesPerSecond: 100_000}
		r.restart()
		r.seal(slices.Repeat([]string{"a=" + strings.Repeat("v", 10_000)}, 50)...)
		pass(10 * time.Second) // it has to read half a megabyte twice
		equal(r, "compacted early", r.log.Size() < 20_000, false)
		r.put("b=1") // and meanwhile holds nothing up
		r.must(r.store.Checkpoint())
		pass(2 * time.Second)
		equal(r, "compacted", r.log.Size() < 20_000, true)
	})
}

func TestCompactionGivesWayToTruncationAndRetention(t *testing.T) {
	for want, interfere := range map[int64]func(*Log) error{
		20: func(l *Log) error { return l.Truncate(20) },
		10: func(l *Log) error { return l.DeleteBefore(30) },
	} {
		withCompaction(t, func(r *rig) {
			r.storage.Cleaner.MaxBytesPerSecond = 100_000
			r.restart()
			r.seal(slices.Repeat([]string{"a=" + strings.Repeat("v", 10_000)}, 30)...)
			r.seal(slices.Repeat([]string{"a=" + strings.Repeat("v", 10_000)}, 10)...)
			time.AfterFunc(7500*time.Millisecond, func() { wantError(r, interfere(r.log), nil) })
			passes, err := r.store.Compact()
			r.must(err)
			equal(r, "passes", passes, 0)
			r.reboot(memdisk.All)
			r.holds(r.offsets().Start, r.offsets().Start+want)
		})
	}
}

func TestFailedCompactionLeavesTheLog(t *testing.T) {
	withCompaction(t, func(r *rig) {
		r.seal("a=1", "a=2", "a=3")
		files, path := fmt.Sprint(r.list("t-0")), pathOf(0, logSuffix)
		sound := r.read(path)
		r.disk.SetHook(func(op memdisk.Op) error {
			if op.Kind == memdisk.Write && op.Grows {
				return syscall.ENOSPC
			}
			return nil
		})
		_, err := r.store.Compact()
		wantError(r, err, syscall.ENOSPC)
		r.disk.SetHook(nil)

		r.flip(path, len(sound)-1)
		_, err = r.store.Compact()
		wantDamage(r, err, path, len(sound)/3*2)
		_, err = r.store.Compact()
		r.must(err) // it is left alone for a while
		r.flip(path, len(sound)-1)
		equal(r, "files", fmt.Sprint(r.list("t-0")), files)
		equal(r, "segment", string(r.read(path)), string(sound))
		pass(damageBackoff)
		r.compactsTo("0:empty(-1) 2:a3")
	})
}
