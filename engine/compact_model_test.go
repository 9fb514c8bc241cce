package engine

import (
	"fmt"
	"log/slog"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/wire/record"
)

func compactedTopic() config.Topic {
	t := testTopic()
	t.Delete, t.Compact, t.SegmentBytes = false, true, 700
	t.DeleteRetentionMs, t.MaxCompactionLagMs = time.Minute.Milliseconds(), math.MaxInt64
	return t
}

// A seen is a record as a consumer has it. A tombstone's value is "".
type seen struct {
	Offset, Timestamp int64
	Key, Value        string
	Epoch             int32
}

func recordsOf(b record.Batch) (all []seen) {
	for r, err := range b.Records() {
		requireNoError("records", err)
		all = append(all, seen{r.Offset, r.Timestamp, string(r.Key), string(r.Value), b.LeaderEpoch()})
	}
	return all
}

// consume reads as a read_committed client does, in small fetches, each of which has to get it further.
func consume(l *Log, from int64) ([]seen, error) {
	var all []seen
	for limit := l.LastStable(); from < limit; {
		slice, err := l.Read(Query{Offset: from, Limit: limit, Enough: from % 2 * (from + 4), MaxBytes: 400, AtLeastOne: true, MayBlock: true})
		if err != nil {
			return nil, err
		}
		batches, err := batchesIn(slice)
		if err != nil {
			return nil, err
		}
		require(len(batches) > 0, "a reader is stuck at %d, short of %d", from, limit)
		aborted, err := l.Aborted(from, slice.End, true)
		if err != nil {
			return nil, err
		}
		skipping := map[int64]bool{}
		for _, b := range batches {
			for ; len(aborted) > 0 && aborted[0].FirstOffset <= b.LastOffset(); aborted = aborted[1:] {
				skipping[aborted[0].ProducerID] = true
			}
			if marker, err := b.Marker(); err == nil && !marker.Commit {
				delete(skipping, b.ProducerID())
			} else if !b.IsControl() && !skipping[b.ProducerID()] {
				all = append(all, recordsOf(b)...)
			}
			from = b.LastOffset() + 1
		}
	}
	return all, nil
}

func tableOf(records []seen) map[string]seen {
	table := map[string]seen{}
	for _, r := range records {
		if table[r.Key] = r; r.Value == "" {
			delete(table, r.Key)
		}
	}
	return table
}

// A keyedWorld is one compacted log, and every batch that was ever given to it.
type keyedWorld struct {
	*world
	topic    config.Topic
	log      *Log
	batches  []record.Batch
	end      int64
	epoch    int32
	sequence int32
}

func newKeyedWorld(seed int) *keyedWorld {
	choose := rand.New(rand.NewPCG(uint64(seed), 1)).IntN
	w := &keyedWorld{world: newWorld(choose, testStorage()), topic: compactedTopic()}
	w.storage.MaxOpenFiles, w.storage.Cleaner.DedupeBytes = pick(choose, 100, 2), pick[int64](choose, 1<<20, 1<<20, 150)
	w.topic.SegmentBytes = pick[int64](choose, 700, 300, 1500)
	w.storage.ProducerIDExpiration, w.storage.JournalBytes = 4*time.Minute, 32<<10
	return w
}

func (w *keyedWorld) open() (err error) {
	if w.store, err = Open(Options{Dir: dataDir, BrokerID: 1, Settings: w.storage, FS: w.disk, Logger: slog.New(slog.DiscardHandler)}); err != nil {
		return err
	}
	w.log = w.store.Log(Name{"t", TopicID{1}, 0})
	w.log.Configure(&w.topic, nil)
	w.log.SetCommitted(w.end)
	return nil
}

func (w *keyedWorld) anyBatch() record.Batch {
	id := w.between(1, 3)
	if w.choose(5) == 0 {
		return record.Marker{ProducerID: id, Commit: w.choose(2) == 0}.Batch(int64(w.choose(latestStamp)))
	}
	records := make([]record.Record, 1+w.choose(3))
	for i := range records {
		records[i] = record.Record{Timestamp: int64(w.choose(latestStamp)), Key: fmt.Append(nil, w.choose(12))}
		if w.serial++; w.choose(4) > 0 {
			records[i].Value = fmt.Append(nil, "value ", w.serial)
		}
	}
	options := record.BuildOptions{Codec: pick(w.choose, record.None, record.None, record.Snappy)}
	if w.choose(2) == 0 {
		options.Producer, options.Transactional = &record.Producer{ID: id, Sequence: w.sequence}, true
		w.sequence += int32(len(records))
	}
	return record.Build(options, records...)
}

// add appends batches, and makes them durable and committed.
func (w *keyedWorld) add(batches ...record.Batch) {
	for _, b := range batches {
		w.epoch += int32(w.choose(20) / 19)
		b.SetBaseOffset(w.end)
		b.SetLeaderEpoch(w.epoch)
		w.batches, w.end = append(w.batches, b), b.LastOffset()+1
		_, err := appendAll(w.log, []Entry{{Batch: b}}, func(e []Entry) (int, error) { return w.log.AppendCopies(e, time.Now().UnixMilli()) })
		requireNoError("append", err)
		synctest.Wait()
	}
	w.log.SetCommitted(w.end)
}

func (w *keyedWorld) addAny(count int) {
	for range count {
		w.add(w.anyBatch())
	}
}

func (w *keyedWorld) abortAll() {
	for id := range int64(3) {
		w.add(record.Marker{ProducerID: id + 1}.Batch(0))
	}
}

// visible returns what a read_committed consumer would get if nothing were compacted.
func (w *keyedWorld) visible() (all []seen) {
	spans := spansOf(w.batches)
	for _, b := range w.batches {
		i := slices.IndexFunc(spans, func(s span) bool {
			return s.ProducerID == b.ProducerID() && s.FirstOffset <= b.BaseOffset() && b.BaseOffset() <= s.marker
		})
		if i >= 0 && spans[i].marker == math.MaxInt64 {
			break
		}
		if !b.IsControl() && (i < 0 || !spans[i].aborted) {
			all = append(all, recordsOf(b)...)
		}
	}
	return all
}

// check requires a log that has a part of what was written, unchanged, and adds up to the same map.
func (w *keyedWorld) check() []seen {
	got, err := consume(w.log, 0)
	requireNoError("consume", err)
	want := w.visible()
	for _, r := range got {
		require(slices.Contains(want, r), "%+v was not committed", r)
	}
	require(maps.Equal(tableOf(got), tableOf(want)), "the log adds up to %v, not %v", tableOf(got), tableOf(want))
	offsets, err := w.log.Offsets()
	require(err == nil && offsets.Start == 0 && offsets.End == w.end, "the log has %+v (%v), not end %d", offsets, err, w.end)

	// A tombstone that is the last of its key is there, or Purged says that it may not be.
	for i, r := range want {
		replaced := slices.ContainsFunc(want[i+1:], func(later seen) bool { return later.Key == r.Key })
		require(replaced || slices.Contains(got, r) || r.Offset < w.log.compaction.Purged, "%+v has gone without a trace", r)
	}
	stored, err := readFrom(w.log, 0)
	requireNoError("read", err)
	var copied epochs
	for _, b := range stored {
		copied = copied.with(b.LeaderEpoch(), b.BaseOffset())
	}
	require(slices.Equal(copied, w.log.epochs), "a copy would have epochs %v, not %v", copied, w.log.epochs)

	timestamp := w.between(0, latestStamp)
	match, err := w.log.FindTime(timestamp, w.end)
	requireNoError("find", err)
	i := slices.IndexFunc(got, func(r seen) bool { return r.Timestamp >= timestamp })
	require(i < 0 || match != NoMatch && match.Offset <= got[i].Offset, "time %d gives %+v", timestamp, match)
	return got
}

// drain ends every transaction, lets every horizon and producer expire, and requires that exactly
// the map is left.
func (w *keyedWorld) drain() {
	w.abortAll()
	w.topic.MaxCompactionLagMs = 1
	for range 3 {
		w.add(record.Build(record.BuildOptions{}, record.Record{Key: []byte("last"), Value: []byte("value")}))
		pass(5 * time.Minute)
		requireNoError("retain", w.store.Retain(time.Now().UnixMilli()))
		for passes := 1; passes > 0; {
			var err error
			passes, err = w.store.Compact()
			requireNoError("compact", err)
		}
	}
	got := w.check()
	require(len(got) == len(tableOf(got)), "%d records are left for %d keys", len(got), len(tableOf(got)))
	stored, err := readFrom(w.log, 0)
	requireNoError("read", err)
	spans := spansOf(stored)
	for _, b := range stored {
		needed := slices.ContainsFunc(spans, func(s span) bool { return s.marker == b.BaseOffset() && !s.aborted })
		require(!b.IsControl() || needed, "the marker at %d is left", b.BaseOffset())
	}
	names, err := w.disk.List(w.log.dir)
	requireNoError("list", err)
	for _, name := range names {
		base, _, ok := parseSegmentName(name)
		require(ok && !w.log.lacks(base) || name == partitionFile, "%s is left", name)
	}
}

func TestCompactionAgreesWithMap(t *testing.T) {
	t.Parallel()
	for seed := range size(40, 2000) {
		synctest.Test(t, func(t *testing.T) {
			w := newKeyedWorld(seed)
			err := w.run(func() {
				requireNoError("open", w.open())
				for range 10 {
					w.addAny(w.choose(20))
					pass(pick(w.choose, time.Second, time.Minute, 5*time.Minute))
					requireNoError("retain", w.store.Retain(time.Now().UnixMilli()))
					f := &fault{kinds: changes, err: memdisk.ErrDown, after: w.choose(150)}
					w.disk.SetHook(f.hook)
					_, err := w.store.Compact()
					synctest.Wait()
					w.disk.SetHook(nil)
					if require(err == nil || f.struck.Load(), "compact: %v", err); f.struck.Load() || w.choose(4) == 0 {
						w.crash(pick(w.choose, memdisk.Some, memdisk.All, memdisk.Nothing))
						requireNoError("open", w.open())
					}
					w.check()
				}
				w.drain()
			})
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		})
	}
}

// sweepCompaction lets a fault strike each operation of a pass that merges, sets horizons and purges.
func sweepCompaction(t *testing.T, kinds []memdisk.Kind, strike error, after func(*keyedWorld)) {
	for seed := range size(1, 12) {
		runs := 0
		for struck := true; struck; runs++ {
			synctest.Test(t, func(t *testing.T) {
				w, f := newKeyedWorld(seed), &fault{kinds: kinds, err: strike, after: runs}
				err := w.run(func() {
					requireNoError("open", w.open())
					w.addAny(25)
					_, err := w.store.Compact()
					requireNoError("compact", err)
					w.addAny(15)
					w.abortAll() // or one that stays open could leave the pass nothing to do
					w.addAny(7)
					pass(2 * time.Minute)
					w.disk.SetHook(f.hook)
					_, err = w.store.Compact()
					synctest.Wait()
					w.disk.SetHook(nil)
					require(err == nil || f.struck.Load() && !isDamage(err), "compact: %v", err)
					after(w)
					w.addAny(3)
					w.crash(memdisk.Some)
					requireNoError("open", w.open())
					w.drain()
				})
				if struck = f.struck.Load(); err != nil {
					t.Fatalf("seed %d, operation %d (%+v): %v", seed, runs, f.victim, err)
				}
			})
		}
		if t.Logf("seed %d: %d runs", seed, runs); runs < 2 {
			t.Fatal("the fault never struck")
		}
	}
}

func TestCrashAtEveryOperationOfCompaction(t *testing.T) {
	for name, survival := range survivals {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sweepCompaction(t, changes, memdisk.ErrDown, func(w *keyedWorld) {
				w.crash(survival)
				// The recovery may be cut short as well.
				w.disk.SetHook((&fault{kinds: changes, err: memdisk.ErrDown, after: w.choose(30)}).hook)
				_ = w.open()
				w.crash(pick(w.choose, memdisk.Some, memdisk.Nothing))
				requireNoError("open", w.open())
				w.check()
			})
		})
	}
}

func TestErrorAtEveryOperationOfCompaction(t *testing.T) {
	for errno, kinds := range map[syscall.Errno][]memdisk.Kind{
		syscall.ENOSPC: {memdisk.Create, memdisk.Rename, memdisk.Write},
		syscall.EMFILE: {memdisk.Open, memdisk.List, memdisk.Remove, memdisk.SyncDir},
		syscall.EIO:    {memdisk.Read},
	} {
		t.Run(errno.Error(), func(t *testing.T) {
			t.Parallel()
			sweepCompaction(t, kinds, errno, func(w *keyedWorld) {
				if w.store.Err() != nil { // it struck the journal
					w.crash(memdisk.Some)
					requireNoError("open", w.open())
				}
				w.check()
			})
		})
	}
}

// Readers that keep starting over must add up to the right map wherever they stop, and see no
// aborted record, while a writer and the store's own cleaner run.
func TestCompactionBesideReadersAndWriters(t *testing.T) {
	storage, topic := testStorage(), compactedTopic()
	storage.MaxOpenFiles, storage.MaxMaps = 4, 2
	storage.Cleaner = config.CleanerSettings{Enable: true, DedupeBytes: 1 << 20}
	topic.SegmentBytes, topic.Fsync = 4000, config.FsyncNever
	s, l := openOnDisk(t, t.TempDir(), storage, topic)

	const keys = 20
	var done atomic.Bool
	var workers sync.WaitGroup
	loop := func(work func() error) {
		workers.Go(func() {
			for !done.Load() {
				if err := new(world).run(func() { requireNoError("work", work()) }); err != nil {
					t.Error(err)
					done.Store(true)
				}
			}
		})
	}
	read := func() error {
		stable := l.LastStable()
		got, err := consume(l, 0)
		for i, r := range got {
			require(r.Value == fmt.Sprint(r.Offset) && (i == 0 || got[i-1].Offset < r.Offset), "read %+v", r)
		}
		// Each key's last record as of the start is there, unless one has come since that replaces it.
		table, since := tableOf(got), (l.Committed()-stable)/3
		require(err != nil || int64(len(table)) >= min(keys, stable/3)-since, "%d keys below %d", len(table), stable)
		return err
	}
	loop(read)
	loop(read)
	loop(s.Checkpoint)

	// Each round is a record, and an aborted one of the same key.
	for round := int64(0); !done.Load() && round < int64(size(1500, 10000)); round++ {
		key := fmt.Append(nil, round%keys)
		entries := []Entry{
			{Batch: record.Build(record.BuildOptions{}, record.Record{Key: key, Value: fmt.Append(nil, 3*round)})},
			{Batch: transactional(1, 0, int32(round), record.Record{Key: key, Value: []byte("aborted")})},
			{Batch: record.Marker{ProducerID: 1}.Batch(0)},
		}
		entries[1].Guard, _, _ = l.Guard(1, 0)
		if _, err := appendAll(l, entries, func(e []Entry) (int, error) { return l.Append(e, 0, 0) }); err != nil || entries[1].Err != nil {
			t.Error(err, entries[1].Err)
			break
		}
		l.SetCommitted(entries[2].End)
	}
	done.Store(true)
	workers.Wait()
	_, err := s.Compact()
	wantError(t, err, nil)
	got, err := consume(l, 0)
	wantError(t, err, nil)
	if equal(t, "keys", len(tableOf(got)), keys); len(got) > 2*keys {
		t.Fatalf("%d records are left", len(got))
	}
}
