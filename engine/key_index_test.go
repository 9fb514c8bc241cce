package engine

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/internal/config"
)

func TestLookupReadsOnlyItsBatchInSealedAndActiveSegments(t *testing.T) {
	withRig(t, func(r *rig) {
		r.topic.SegmentBytes = 200 << 10
		r.addNumbered(300, 100)
		r.finds("000150", 300, 150)
		r.index()
		pass(keyInterval)
		equal(r, "index files", fmt.Sprint(r.bases(keySuffix)), fmt.Sprint(r.segments()))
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
		equal(r, "index files", len(r.bases(keySuffix)), 1)
		pass(keyInterval)
		equal(r, "index files", len(r.bases(keySuffix)), 0)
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
		equal(r, "index files", len(r.bases(keySuffix)), 0)
	})
}
