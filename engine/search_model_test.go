package engine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/weir-mq/weir/engine/disk"
	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/testsize"
	"github.com/weir-mq/weir/wire/record"
)

// searchKeys is how many keys the model's records have between them.
const searchKeys = 30

func (q Search) wants(r seen) bool {
	return q.From <= r.Offset && r.Offset < q.To && r.Timestamp >= q.SinceMs && (q.Key == nil || r.Key == string(q.Key))
}

// searchAll pages through a search, and counts the batches that it visits. With hurry, each turn is as short as can be.
func searchAll(l *Log, q Search, hurry bool) (found []seen, visits int, err error) {
	for q.From < q.To && err == nil {
		turn, _ := l.store.AwaitSearchTurn(context.Background()) // nothing can end the wait
		if hurry {
			turn.until = time.Time{}
		}
		before := q.From
		q.From, err = l.Search(turn, q, func(b record.Batch) bool {
			visits++
			found = append(found, slices.DeleteFunc(recordsOf(b), func(r seen) bool { return !q.wants(r) })...)
			return !hurry
		})
		turn.End()
		require(q.From > before || err != nil, "a search is stuck at %d", before)
	}
	return found, visits, err
}

// A searchWorld is one log with a key index, and all that can befall it.
type searchWorld struct {
	*keyedWorld
	runEntries int64
}

func (w *searchWorld) open() {
	keyIndex := w.topic.KeyIndex
	w.topic.KeyIndex = false
	requireNoError("open", w.keyedWorld.open())
	w.store.indexer.runEntries, w.store.indexer.leastBytes = w.runEntries, 1
	w.adopt()
	w.setIndex(keyIndex)
}

// adopt takes the log as it is, after something that has cut it.
func (w *searchWorld) adopt() {
	offsets, err := w.log.Offsets()
	requireNoError("offsets", err)
	w.end = offsets.End
	w.log.SetCommitted(w.end)
}

func (w *searchWorld) setIndex(on bool) {
	w.topic.KeyIndex = on
	topic := w.topic
	w.log.Configure(&topic, nil)
}

// addSome makes batches of few sizes, and often one with no timestamp and the same key as another. So what
// follows a cut comes to stand just where the old batches stood, and may look like them.
func (w *searchWorld) addSome() {
	for range 1 + w.choose(8) {
		id := w.between(1, 2)
		var options record.BuildOptions
		if w.choose(8) == 0 {
			options.Codec = pick(w.choose, record.Gzip, record.Snappy, record.LZ4, record.Zstd)
		}
		records := make([]record.Record, pick(w.choose, 1, 1, 2, 5, 20))
		for i := range records {
			records[i] = record.Record{Timestamp: int64(w.choose(2) * w.choose(latestStamp)), Key: fmt.Appendf(nil, "%02d", w.choose(searchKeys)), Value: []byte("v")}
		}
		switch w.choose(8) {
		case 0:
			w.add(record.Marker{ProducerID: id, Commit: w.choose(2) == 0}.Batch(0))
			continue
		case 1:
			options.Producer, options.Transactional = &record.Producer{ID: id}, true
		case 2:
			records[0].Key = nil
		case 3:
			records[0].Value = nil
		}
		w.add(record.Build(options, records...))
	}
}

// harm loses, cuts, flips or replaces one index file.
func (w *searchWorld) harm() {
	names, _ := w.disk.List(w.log.dir) // there may be no folder yet
	names = slices.DeleteFunc(names, func(name string) bool { return filepath.Ext(name) != keySuffix })
	if len(names) == 0 {
		return
	}
	path := filepath.Join(w.log.dir, pick(w.choose, names...))
	data, err := disk.ReadFile(w.disk, path)
	requireNoError("read", errors.Join(err, w.disk.RemoveAll(path)))
	switch how := w.choose(4); {
	case how == 0 || len(data) == 0:
		return
	case how == 1:
		data = data[:w.choose(len(data))]
	case how == 2:
		data[w.choose(len(data))] ^= 1
	default:
		data, _ = disk.ReadFile(w.disk, filepath.Join(w.log.dir, pick(w.choose, names...))) // or nothing, for its own
	}
	file, err := w.disk.Create(path)
	requireNoError("create", err)
	requireNoError("write", errors.Join(file.WriteAt(0, data), file.Close()))
	w.store.sweep()
	w.store.sweep()
}

func (w *searchWorld) step(kind int) {
	offsets, err := w.log.Offsets()
	requireNoError("offsets", err)
	switch kind {
	case 0:
		requireNoError("truncate", w.log.Truncate(max(w.end-w.between(0, 40), 0)))
		w.adopt()
	case 1:
		requireNoError("delete", w.log.DeleteBefore(w.between(offsets.Start, min(offsets.Start+20, w.end))))
	case 2:
		requireNoError("retain", w.store.Retain(time.Now().UnixMilli()))
	case 3, 4:
		_, err := w.store.Compact()
		requireNoError("compact", err)
	case 5:
		if w.choose(4) == 0 {
			requireNoError("close", w.store.Close())
		}
		w.crash(pick(w.choose, memdisk.Some, memdisk.All, memdisk.Nothing))
		w.epoch++ // as after any restart
		w.open()
	case 6:
		w.harm()
	case 7:
		w.setIndex(w.choose(4) > 0)
	case 8, 9, 10, 11:
		pass(keyInterval)
	default:
		w.addSome()
	}
	synctest.Wait()
}

// committed returns the log's records, but for those whose producer's next marker aborts them.
func (w *searchWorld) committed(start int64) (all []seen) {
	batches, err := readFrom(w.log, start)
	requireNoError("read", err)
	aborts := map[int64]bool{}
	for _, b := range slices.Backward(batches) {
		if b.IsControl() {
			marker, err := b.Marker()
			aborts[b.ProducerID()] = err == nil && !marker.Commit
		} else if !b.IsTransactional() || !aborts[b.ProducerID()] {
			all = append(all, recordsOf(b)...)
		}
	}
	slices.SortFunc(all, func(a, b seen) int { return int(a.Offset - b.Offset) })
	return all
}

// agree requires the same records from a search, from one without the index, and from reading the log.
func (w *searchWorld) agree(queries ...Search) {
	offsets, err := w.log.Offsets()
	requireNoError("offsets", err)
	all := w.committed(offsets.Start)
	for _, q := range queries {
		q.To = min(q.To, w.log.LastStable())
		unwanted := func(r seen) bool { return !q.wants(r) || r.Offset < offsets.Start }
		want, keyless := slices.DeleteFunc(slices.Clone(all), unwanted), q
		keyless.Key = nil
		for _, asked := range []Search{q, keyless} {
			got, _, err := searchAll(w.log, asked, w.choose(4) == 0)
			got = slices.DeleteFunc(got, unwanted)
			require(err == nil && slices.Equal(got, want), "%+v finds %v (%v), not %v", asked, got, err, want)
		}
	}
}

func (w *searchWorld) anyQuery() Search {
	q := Search{To: math.MaxInt64, Key: fmt.Appendf(nil, "%02d", w.choose(searchKeys))}
	if w.choose(3) == 0 {
		q.From, q.To, q.SinceMs = w.between(0, w.end), w.between(0, 2*w.end), int64(w.choose(2)*w.choose(latestStamp))
	}
	return q
}

// heal requires that the index comes to cover everything, and that no file is left of a segment that is gone.
func (w *searchWorld) heal() {
	w.setIndex(true)
	var every []Search
	for key := range searchKeys {
		every = append(every, Search{To: math.MaxInt64, Key: fmt.Appendf(nil, "%02d", key)})
	}
	for _, q := range every { // damage is found by the lookups that meet it
		_, _, err := searchAll(w.log, q, false)
		requireNoError("search", err)
	}
	pass(keyInterval)
	for _, v := range w.log.views() {
		require(v.keys.covered.Load() == v.Size, "%s covers %d bytes of %d", v.keyPath(), v.keys.covered.Load(), v.Size)
	}
	w.agree(every...)
	names, _ := w.disk.List(w.log.dir) // there may be no folder
	for _, base := range segmentBases(names, keySuffix) {
		require(!w.log.lacks(base), "the key index of segment %d is left", base)
	}
}

// A failure prints its seed, which -rapid.seed takes.
func TestIndexedSearchAgreesWithScan(t *testing.T) {
	setChecks(t, testsize.Pick(6, 2000))
	// A pooled zstd coder has channels, which must not pass from one fake clock to another.
	emptyPools := func() {
		runtime.GC()
		runtime.GC()
	}
	emptyPools()
	rapid.Check(t, func(t *rapid.T) {
		defer emptyPools()
		rapid.SyncTest(t, func(t *rapid.T) {
			// Rapid favours small numbers, which would starve the last steps. So it draws only their seed.
			w := &searchWorld{keyedWorld: newKeyedWorld(rapid.IntRange(0, math.MaxInt32).Draw(t, "seed"))}
			w.runEntries, w.storage.MaxMaps = pick[int64](w.choose, 16, 100, maxRunEntries), pick(w.choose, 100, 1)
			w.topic.KeyIndex, w.topic.Delete, w.topic.Compact = true, true, w.choose(2) == 0
			w.topic.SegmentBytes, w.topic.RetentionBytes = pick[int64](w.choose, 700, 3000, 1<<30), pick[int64](w.choose, -1, 5000)
			w.topic.DeleteRetentionMs, w.topic.Fsync = pick[int64](w.choose, 0, 1000), pick(w.choose, config.FsyncAlways, config.FsyncNever)
			err := w.run(func() {
				w.open()
				for range 40 + rapid.IntRange(0, 60).Draw(t, "steps") {
					w.step(w.choose(18))
					w.agree(w.anyQuery())
				}
				w.heal()
			})
			if err != nil {
				t.Fatal(err)
			}
		})
	})
}
