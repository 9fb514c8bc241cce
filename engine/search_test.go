package engine

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/testsize"
	"github.com/weir-mq/weir/wire/record"
)

func batchOfKeys(keys ...string) record.Batch {
	var records []record.Record
	for _, key := range keys {
		records = append(records, record.Record{Key: []byte(key), Value: []byte("v")})
	}
	return record.Build(record.BuildOptions{}, records...)
}

// offsetKeys returns the keys of as many records from an offset on. Each is its offset.
func offsetKeys(from int64, count int) (keys []string) {
	for i := range int64(count) {
		keys = append(keys, fmt.Sprintf("%06d", from+i))
	}
	return keys
}

// index has partition 0 indexed to its very end, from the next interval on.
func (r *rig) index() {
	r.store.indexer.leastBytes, r.topic.KeyIndex = 1, true
	r.partition(0)
}

// addNumbered adds batches whose records have their offsets for keys.
func (r *rig) addNumbered(batches, records int) {
	for range batches {
		r.add(batchOfKeys(offsetKeys(r.offsets().End, records)...))
	}
}

// finds requires a key at just these offsets, after a look at that many batches.
func (r *rig) finds(key string, visits int, offsets ...int64) {
	r.Helper()
	found, visited, err := searchAll(r.log, Search{To: r.offsets().End, Key: []byte(key)}, false)
	r.must(err)
	var got []int64
	for _, f := range found {
		got = append(got, f.Offset)
	}
	equal(r, "offsets of key "+key, fmt.Sprint(got), fmt.Sprint(offsets))
	equal(r, "batches read for key "+key, visited, visits)
}

func TestTurnEndsInTimeAmongSmallCompressedBatches(t *testing.T) {
	withRig(t, func(r *rig) {
		for range 5 {
			r.add(record.Build(record.BuildOptions{Codec: record.Gzip}, record.Record{Value: make([]byte, 1000)}))
		}
		turn, err := r.store.AwaitSearchTurn(r.Context())
		r.must(err)
		defer turn.End()
		next, err := r.log.Search(turn, Search{To: 5}, func(record.Batch) bool {
			pass(searchTurnTime)
			return true
		})
		r.must(err)
		equal(r, "batches in the turn", next, 1)
	})
}

func TestSearchStopsAtDamageAndIndexFollowsTheRepair(t *testing.T) {
	withRig(t, func(r *rig) {
		r.index()
		r.addNumbered(5, 10)
		pass(keyInterval)
		batchBytes := len(batchOfKeys(offsetKeys(0, 10)...))
		r.flip(pathOf(0, logSuffix), 2*batchBytes+100)
		for _, key := range [][]byte{[]byte("000025"), nil} { // the first finds the flaw, and the second knows it
			_, _, err := searchAll(r.log, Search{To: 50, Key: key}, false)
			wantDamage(t, err, pathOf(0, logSuffix), 2*batchBytes)
			pass(time.Second)
		}
		for _, q := range []Search{{To: 20}, {From: 30, To: 50}} {
			found, _, err := searchAll(r.log, q, false)
			r.must(err)
			equal(r, "sound records", len(found), 20)
		}

		r.scrub()
		equal(r, "losses", r.repair(), "[{t-0 20 29}]")
		r.index()
		pass(keyInterval)
		r.finds("000025", 0)
		r.finds("000035", 1, 35)
	})
}

func TestTruncationVoidsASearchUnderWay(t *testing.T) {
	withRig(t, func(r *rig) {
		r.addNumbered(5, 10)
		turn, err := r.store.AwaitSearchTurn(r.Context())
		r.must(err)
		defer turn.End()
		_, err = r.log.Search(turn, Search{To: 50}, func(record.Batch) bool { return r.log.Truncate(20) != nil })
		wantError(t, err, errTruncated)
	})
}

func TestSearchTurnsAreFewAndEndBeforeTheStore(t *testing.T) {
	withRig(t, func(r *rig) {
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		var turns []*SearchTurn
		for turn, err := r.store.AwaitSearchTurn(ctx); err == nil; turn, err = r.store.AwaitSearchTurn(ctx) {
			if turns = append(turns, turn); len(turns) > 1000 {
				t.Fatal("there is no end of turns")
			}
		}
		for _, turn := range turns {
			turn.End()
		}
		last, err := r.store.AwaitSearchTurn(r.Context())
		r.must(err)
		began := time.Now()
		time.AfterFunc(time.Second, last.End)
		r.must(r.store.Close())
		equal(r, "the wait for the last turn", time.Since(began), time.Second)
		_, err = r.store.AwaitSearchTurn(r.Context())
		wantError(t, err, ErrClosed)
	})
}

func TestSearchBesideAppendsRetentionAndCompaction(t *testing.T) {
	topic := compactedTopic()
	topic.KeyIndex, topic.Delete, topic.Fsync, topic.SegmentBytes, topic.DeleteRetentionMs = true, true, config.FsyncNever, 4000, 0
	storage := testStorage()
	storage.Cleaner.DedupeBytes, storage.Search.Percent, storage.Search.IndexPercent = 1<<20, 100, 100
	s, l := openOnDisk(t, t.TempDir(), storage, topic)
	var others sync.WaitGroup
	var stop atomic.Bool
	defer others.Wait()
	defer stop.Store(true)
	others.Go(func() {
		for !stop.Load() {
			offsets, _ := l.Offsets() // it has no cause to fail
			if _, err := s.Compact(); err != nil || l.DeleteBefore(max(offsets.End-300, 0)) != nil {
				t.Error("cannot compact or delete:", err)
			}
		}
	})
	others.Go(func() {
		b := &runBuilder{indexer: &indexer{runEntries: 64, leastBytes: 1}, stint: stint{store: s, share: newShare(100)}}
		for s.indexer.logs.Delete(l); !stop.Load(); { // in place of the store's own, which is too leisurely
			if _, err := b.step(l); err != nil {
				t.Error(err)
			}
		}
	})
	for end := int64(10); end <= int64(testsize.Pick(1500, 100_000)); end += 10 {
		_, err := produce(l, batchOfKeys(append(offsetKeys(end-10, 9), "again")...))
		wantError(t, err, nil)
		l.SetCommitted(end)
		offset := max(end-200, 0)
		found, _, err := searchAll(l, Search{To: end, Key: []byte(offsetKeys(offset, 1)[0])}, false)
		if err != nil || len(found) != 1 || found[0].Offset != offset {
			t.Fatalf("got %v and %v, want offset %d", found, err, offset)
		}
	}
}
