package engine

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/weir-mq/weir/engine/disk/memdisk"
)

func TestIndexesHaveKafkasFormat(t *testing.T) {
	withRig(t, func(r *rig) {
		r.must(r.log.Restart(1000))
		r.fill(5, small)
		r.restart()
		var offsets, times []byte
		for _, relative := range []int{2, 4} {
			offsets = binary.BigEndian.AppendUint64(offsets, uint64(relative<<32|relative*smallBytes))
			times = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(times, uint64(1000+relative)), uint32(relative))
		}
		equal(r, "index", slices.Equal(r.read(pathOf(1000, ".index")), offsets), true)
		equal(r, "time index", slices.Equal(r.read(pathOf(1000, ".timeindex")), times), true)
	})
}

func TestLookupsReadLittle(t *testing.T) {
	withRig(t, func(r *rig) {
		const batches = 5000
		r.topic.IndexIntervalBytes = 4096
		entries := make([]Entry, batches)
		for i := range entries {
			entries[i].Batch = batchOf(small, int64(i))
		}
		r.must(appendNew(r.log, entries, 0, 0))
		r.restart()
		for offset := int64(0); offset < batches; offset += 499 {
			r.forget()
			slice, err := r.log.Read(Query{Offset: offset, Limit: batches - 1, MaxBytes: 100_000, MayBlock: true})
			r.must(err)
			slice.Release()
			equal(r, "position", slice.Offset, offset*int64(smallBytes))
			match, err := r.log.FindTime(offset, batches)
			r.must(err)
			equal(r, "match", match, Match{offset, offset, 0})
			if _, read := r.count(memdisk.Read, ""); read > 8*seekWindow {
				r.Fatalf("finding offset %d took %d bytes", offset, read)
			}
		}
	})
}

func TestALongSliceOfOldRecordsEndsWhereTheIndexSays(t *testing.T) {
	const records, maxBytes = 50, 2 * farBytes
	batchBytes := int64(len(producedBy(1, 0, 0, records)))
	withRig(t, func(r *rig) {
		r.topic.IndexIntervalBytes = 4096
		entries := make([]Entry, 2*maxBytes/batchBytes)
		for i := range entries {
			entries[i].Batch = producedBy(1, 0, int32(i*records), records)
		}
		r.must(appendNew(r.log, entries, 0, 0))
		r.restart()
		read := func(q Query) (_ Slice, next int64) {
			r.forget()
			q.Limit, q.MaxBytes, q.MayBlock = r.offsets().End, maxBytes, true
			slice, err := r.log.Read(q)
			r.must(err)
			batches, err := batchesIn(slice)
			r.must(err)
			return slice, batches[len(batches)-1].LastOffset() + 1
		}

		slice, next := read(Query{})
		equal(r, "a read beyond the first batches", slices.ContainsFunc(r.ops, func(op memdisk.Op) bool { return op.Position > seekWindow }), false)
		equal(r, "it is full but for an interval", slice.Length <= maxBytes && slice.Length > maxBytes-4096-batchBytes, true)
		equal(r, "its end, in the next batch", slice.End, next+records-1)
		equal(r, "more", slice.More, true)

		for _, exact := range []Query{{ForCopy: true}, {Enough: r.offsets().End}} {
			slice, next := read(exact)
			equal(r, "length", slice.Length, maxBytes/batchBytes*batchBytes)
			equal(r, "end", slice.End, next)
		}
	})
}

func TestIndexesAreRebuilt(t *testing.T) {
	for name, harm := range map[string]func(r *rig, path string){
		"missing": func(r *rig, path string) { r.remove(path) },
		"short":   func(r *rig, path string) { r.write(path, r.read(path)[:5]) },
		"wrong":   func(r *rig, path string) { r.flip(path, 7) },
	} {
		t.Run(name, func(t *testing.T) {
			for _, path := range []string{pathOf(0, ".index"), pathOf(0, ".timeindex"), pathOf(20, ".index"), pathOf(20, ".timeindex")} {
				withRig(t, func(r *rig) {
					r.topic.SegmentBytes = int64(20 * smallBytes)
					r.fill(30, small)
					r.must(r.store.Close())
					want := r.read(path)
					harm(r, path)
					r.must(r.open())
					for offset := range int64(30) {
						match, err := r.log.FindTime(offset, 30)
						r.must(err)
						batches, err := readFrom(r.log, offset)
						r.must(err)
						equal(r, "offsets found", [2]int64{match.Offset, batches[0].BaseOffset()}, [2]int64{offset, offset})
					}
					equal(r, "logged", r.logged("rebuilding"), true)
					r.restart()
					equal(r, "the file is as before", bytes.Equal(r.read(path), want), true)
				})
			}
		})
	}
}

func TestAbortedIndexIsRebuilt(t *testing.T) {
	for name, harm := range map[string]func(*rig, string){
		"missing": (*rig).remove,
		"wrong":   func(r *rig, path string) { r.flip(path, 9) },
		"short":   func(r *rig, path string) { r.write(path, r.read(path)[:20]) },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.topic.SegmentBytes = 1
				r.begin(1, 0, 0)
				r.begin(2, 0, 0)
				r.finish(1, 0, false)
				r.finish(2, 0, true)
				r.must(r.store.Close())
				equal(r, "segments with an aborted index", len(r.bases(".txnindex")), 1)
				path := pathOf(2, ".txnindex")
				sound := string(r.read(path))
				equal(r, "entry", indexEntry(sound).abort(), abort{AbortedTxn{1, 0}, 2, 1})
				harm(r, path)
				r.reboot(memdisk.Nothing)
				r.aborted(0, 1, true, AbortedTxn{1, 0})
				r.restart()
				equal(r, "rebuilt index", string(r.read(path)), sound)
			})
		})
	}
}

func TestIndexIsNotRebuiltWithoutALostAbortMarker(t *testing.T) {
	withRig(t, func(r *rig) {
		r.begin(1, 0, 0)
		r.finish(1, 0, false)
		r.fill(1, small)
		r.restart()
		marker := r.stored()[1]
		r.flip(marker.path, marker.position+70)
		r.flip(pathOf(0, ".txnindex"), 5)
		_ = r.store.scrub(everything) // it cannot mend the index
		_, err := r.log.Aborted(0, 1, true)
		wantDamage(r, err, marker.path, marker.position)
	})
}
