package engine

import (
	"fmt"
	"log/slog"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/testsize"
	"github.com/weir-mq/weir/wire/record"
)

func compactedTopic() config.Topic {
	t := testTopic()
	t.Delete, t.Compact, t.SegmentBytes = false, true, 700
	t.DeleteRetentionMs, t.MaxCompactionLagMs = time.Minute.Milliseconds(), math.MaxInt64
	return t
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
		requireNoError("append", appendCopies(w.log, []Entry{{Batch: b}}, time.Now().UnixMilli()))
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
	for seed := range testsize.Pick(40, 2000) {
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
