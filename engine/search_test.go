package engine

import (
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/internal/config"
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

func TestLookupReadsOnlyItsBatchInSealedAndActiveSegments(t *testing.T) {
	withRig(t, func(r *rig) {
		r.topic.SegmentBytes = 200 << 10
		r.addNumbered(300, 100)
		r.finds("000150", 300, 150)
		r.index()
		pass(keyInterval)
		equal(r, "index files", fmt.Sprint(segmentBases(r.list("t-0"), keySuffix)), fmt.Sprint(r.segments()))
		for offset := int64(0); offset < 30000; offset += 37 {
			r.finds(offsetKeys(offset, 1)[0], 1, offset)
		}
		r.addNumbered(2, 100)
		r.finds("029999", 3, 29999)

		r.restart()
		r.index()
		pass(keyInterval)
		r.must(r.store.Close())
		r.must(r.open())
		r.finds("000150", 1, 150)
		pass(keyInterval)
		writes, _ := r.count(memdisk.Write, keySuffix)
		equal(r, "writes after a restart", writes, 0)
	})
}

func TestGrowingSegmentKeepsFewRuns(t *testing.T) {
	withRig(t, func(r *rig) {
		r.index()
		for range 255 {
			r.addNumbered(1, 100)
			pass(keyInterval)
		}
		equal(r, "runs", len(r.log.active().keys.runs), 8)
		_, written := r.count(memdisk.Write, keySuffix)
		if size := len(r.read(pathOf(0, keySuffix))); size > 255*100*9 || written > 6*size {
			t.Errorf("%d bytes were written for a file of %d", written, size)
		}
	})
}

func TestKeyOfEveryBatchAndBatchOfTooManyKeys(t *testing.T) {
	withRig(t, func(r *rig) {
		r.index()
		r.store.indexer.runEntries = 4 * maxCandidates
		var offsets []int64
		for range 3 * maxCandidates {
			offsets = append(offsets, r.add(batchOfKeys("hot", "hot", "")).Base, r.offsets().End-2)
		}
		huge := r.add(batchOfKeys(offsetKeys(0, maxCandidates+1)...))
		pass(keyInterval)
		r.finds("hot", 3*maxCandidates+1, offsets...)
		r.finds("000007", 1, huge.Base+7)
	})
}

// The last batch is the same as before, in the same place, so only the cut tells that the run is stale.
func TestCutTakesTheRunsThatReachPastIt(t *testing.T) {
	for name, cut := range map[string]func(*rig){
		"truncation": func(r *rig) { r.must(r.log.Truncate(1)) },
		"power cut": func(r *rig) {
			index := r.read(pathOf(0, keySuffix))
			r.crash(memdisk.Nothing)
			r.write(pathOf(0, keySuffix), index)
			r.must(r.open())
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.topic.Fsync = config.FsyncNever
				r.index()
				r.add(batchOfKeys("first"))
				r.must(r.store.Checkpoint())
				r.add(batchOfKeys("old"))
				r.add(batchOfKeys("last"))
				pass(keyInterval)
				cut(r)
				r.add(batchOfKeys("new"))
				r.add(batchOfKeys("last"))
				r.finds("new", 3, 1)
			})
		})
	}
}

func TestBadKeyIndexIsReadAroundAndRebuilt(t *testing.T) {
	path := pathOf(0, keySuffix)
	for name, harm := range map[string]func(*rig){
		"lost":    func(r *rig) { r.remove(path) },
		"short":   func(r *rig) { r.write(path, r.read(path)[:keyBlockBytes+8]) },
		"header":  func(r *rig) { r.flip(path, 20) },
		"entries": func(r *rig) { r.flip(path, keyBlockBytes+3) },
		"foreign": func(r *rig) { r.write(path, r.read(strings.Replace(path, "t-0", "t-1", 1))) },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.index()
				for i := range int64(5) {
					_, err := produce(r.partition(1), batchOfKeys(offsetKeys(100+10*i, 10)...))
					r.must(err)
				}
				r.addNumbered(5, 10)
				pass(keyInterval)
				sound := r.read(path)
				r.crash(memdisk.All)
				harm(r)
				r.must(r.open())
				r.index()
				r.scrub()
				equal(r, "flaws", r.flaws(), "[]")
				r.finds("000025", 5, 25)
				pass(keyInterval)
				r.finds("000025", 1, 25)
				equal(r, "the file is as it was", slices.Equal(r.read(path), sound), true)
			})
		})
	}
}

func TestKeyIndexesGoWithTheSetting(t *testing.T) {
	withRig(t, func(r *rig) {
		r.index()
		r.addNumbered(5, 10)
		pass(keyInterval)
		r.crash(memdisk.All)
		r.topic.KeyIndex = false
		r.must(r.open())
		equal(r, "index files", len(segmentBases(r.list("t-0"), keySuffix)), 1)
		pass(keyInterval)
		equal(r, "index files", len(segmentBases(r.list("t-0"), keySuffix)), 0)
		r.finds("000025", 5, 25)
	})
}

func TestKeyIndexWaitsOutAFullDisk(t *testing.T) {
	withRig(t, func(r *rig) {
		r.index()
		r.addNumbered(5, 10)
		r.disk.SetHook(func(op memdisk.Op) error {
			if op.Kind == memdisk.Write && strings.HasSuffix(op.Path, keySuffix) {
				return syscall.ENOSPC
			}
			return nil
		})
		pass(keyInterval)
		equal(r, "it is logged", r.logged("cannot build a key index"), true)
		r.finds("000025", 5, 25)
		r.disk.SetHook(nil)
		pass(keyBackoff + keyInterval)
		r.finds("000025", 1, 25)
	})
}

func TestKeyIndexesGoButDoNotGrowWhileTheReserveIsShort(t *testing.T) {
	withRig(t, func(r *rig) {
		r.index()
		r.addNumbered(5, 10)
		pass(keyInterval)
		r.addNumbered(2, 10)
		r.store.reserve.short.Store(true)
		pass(keyInterval)
		r.finds("000025", 3, 25)
		r.topic.KeyIndex = false
		r.partition(0)
		pass(keyInterval)
		equal(r, "index files", len(segmentBases(r.list("t-0"), keySuffix)), 0)
	})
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
	for end := int64(10); end <= int64(size(1500, 100_000)); end += 10 {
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

func TestDumpReadsAKeyIndex(t *testing.T) {
	var data []byte
	withRig(t, func(r *rig) {
		r.index()
		r.add(batchOfKeys("123456789"))
		pass(keyInterval)
		data = r.read(pathOf(0, keySuffix))
	})
	dump := func() (string, error) {
		var out strings.Builder
		path := segmentPath(t.TempDir(), 0, keySuffix)
		wantError(t, os.WriteFile(path, data, 0o600), nil)
		err := Dump(&out, path, DumpOptions{})
		return out.String(), err
	}
	const want = "type=run position=0 bytes=78 end=1 revision=0 entries=1\ntype=entry hash=e3069283 position=0\n" // CRC-32C's check value
	if text, err := dump(); err != nil || !strings.HasSuffix(text, want) {
		t.Errorf("got %q and %v", text, err)
	}
	for _, at := range []int{keyBlockBytes + 1, 1} {
		data[at]++
		if _, err := dump(); !isDamage(err) {
			t.Errorf("with byte %d changed, got %v", at, err)
		}
	}
}

func FuzzKeyIndex(f *testing.F) {
	r := keyRun{runHeader: runHeader{Limit: 1}}
	f.Add(r.encode(nil, []keyEntry{1, 2, math.MaxUint32}), uint32(0))
	f.Fuzz(func(t *testing.T, data []byte, hash uint32) {
		for _, r := range readRuns(strings.NewReader(string(data)), int64(len(data))) {
			if found, _ := r.positions(data, hash, 0, 2); len(found) > 2 || !slices.IsSorted(found) {
				t.Errorf("got positions %v", found)
			}
		}
	})
}
