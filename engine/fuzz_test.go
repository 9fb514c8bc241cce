package engine

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/wire/wiretest"
)

// FuzzState reads any bytes as a log's state, which the checksums around it would hide from FuzzFolder.
func FuzzState(f *testing.F) {
	f.Add(new(logState).encode())
	f.Add((&logState{
		Name: Name{"t", TopicID{1}, 2}, Segments: make([]segmentState, 2), Epochs: epochs{{}}, Producers: []producer{{Count: 2}},
		Open: []openTransaction{{}}, Holds: []hold{{}},
	}).encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		state, err := decodeState(data)
		if err != nil {
			return
		}
		written := state.encode()
		if again, err := decodeState(written); err != nil || !bytes.Equal(again.encode(), written) {
			t.Errorf("%+v came back as %+v: %v", state, again, err)
		}
	})
}

// FuzzJournalBlock reads any bytes as the entries of a block whose checksum is right.
func FuzzJournalBlock(f *testing.F) {
	b := newBlock()
	b.add(journalEntry{Stream: 1, End: 1, Data: batchOf(small, 1)})
	b.add(journalEntry{Data: new(logState).encode()})
	f.Add(b.Out[blockHeaderBytes:])
	f.Fuzz(func(t *testing.T, entries []byte) {
		block := append(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(nil, uint32(len(entries))), 1), entries...)
		files := memdisk.New()
		wantError(t, files.MkdirAll(dataDir), nil)
		file, err := files.Create(journalPath(dataDir, 1))
		wantError(t, err, nil)
		wantError(t, file.WriteAt(0, append(binary.BigEndian.AppendUint32(nil, crc32.Checksum(block, castagnoli)), block...)), nil)
		h := &history{last: new(checkpoint), states: map[Name]*logState{}, entries: map[int64][]journalEntry{}}
		if err := h.readGeneration(files, journalPath(dataDir, 1), 1); err != nil && !isDamage(err) || h.bytes > len(entries) {
			t.Errorf("read %d bytes of %d: %v", h.bytes, len(entries), err)
		}
	})
}

// FuzzFolder overwrites or cuts one file of a data folder, after a crash or a clean stop. The store
// may refuse to open or to read, but it may not silently give out another batch, or none.
func FuzzFolder(f *testing.F) {
	for file := range uint8(16) {
		f.Add(file, file%2 == 0, uint16(20), []byte{0xff, 0xff})
		f.Add(file, file%2 == 1, uint16(9), []byte{})
	}
	for file := range uint8(24) { // a header that claims to end before it starts
		f.Add(file, false, uint16(23), []byte{0xc8})
	}
	f.Fuzz(func(t *testing.T, file uint8, clean bool, at uint16, patch []byte) {
		withRig(t, func(r *rig) {
			r.topic.SegmentBytes = 4 * large
			r.must(r.add(producedBy(9, 0, 0, 1)).Err)
			r.fill(5, large)
			r.must(r.store.Checkpoint())
			r.fill(3, small)
			given, err := readFrom(r.log, 0)
			r.must(err)
			if clean {
				r.must(r.store.Close())
			}
			r.crash(memdisk.Nothing)

			var paths []string
			for _, dir := range []string{"", "t-0"} {
				for _, name := range slices.DeleteFunc(r.list(dir), func(name string) bool { return name == "t-0" }) {
					paths = append(paths, filepath.Join(dataDir, dir, name))
				}
			}
			slices.Sort(paths)
			path := paths[int(file)%len(paths)]
			r.write(path, wiretest.Spliced(r.read(path), at, patch))
			if r.open() != nil {
				return
			}
			if !clean && strings.HasPrefix(filepath.Base(path), "journal") { // Damage to its last block looks like a torn tail.
				given = given[:len(given)-1]
			}
			for offset, want := range given {
				slice, err := r.log.Read(Query{Offset: int64(offset), Limit: math.MaxInt64, MaxBytes: 1, AtLeastOne: true, MayBlock: true})
				if err != nil {
					continue
				}
				const checked = 17 // where the part starts that a batch's CRC covers
				if got, err := batchesIn(slice); err == nil && (len(got) == 0 || !bytes.Equal(got[0][checked:], want[checked:])) {
					r.Fatalf("after damage to %s, offset %d has %d other batches, and no error", path, offset, len(got))
				}
			}
			_, _ = produce(r.log, batchOf(small, 1)) // It may be refused.
		})
	})
}

// FuzzDump prints any bytes as each kind of file. It may fail only by reporting damage.
func FuzzDump(f *testing.F) {
	names := []string{checkpointFile, identityFile, partitionFile}
	for _, suffix := range []string{logSuffix, ".index", ".timeindex", ".txnindex"} {
		names = append(names, filepath.Base(pathOf(0, suffix)))
	}
	for i := range names {
		f.Add(uint8(i), []byte(batchOf(small, 1)))
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, kind uint8, data []byte) {
		path := filepath.Join(dir, names[int(kind)%len(names)])
		wantError(t, os.WriteFile(path, data, 0o600), nil)
		if err := Dump(io.Discard, path, DumpOptions{Records: true}); err != nil && !isDamage(err) {
			t.Error(err)
		}
		wantError(t, os.Remove(path), nil)
	})
}

// FuzzKeyIndex reads any bytes as a key index.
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
