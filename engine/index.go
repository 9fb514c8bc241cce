package engine

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"runtime/debug"
	"sort"
	"sync/atomic"

	"github.com/weir-mq/weir/engine/disk"
)

// errBadIndex says that an index file is missing, or is not what was written.
var errBadIndex = errors.New("the index does not match its checksum")

// The indexes of a segment.
const (
	offsetIndex = iota
	timeIndex
	abortIndex
	indexKinds
)

var indexFormats = [indexKinds]struct {
	suffix     string
	entryBytes int
}{
	offsetIndex: {".index", 8},
	timeIndex:   {".timeindex", 12},
	abortIndex:  {".txnindex", 34},
}

// An indexEntry is one entry of any index, in Kafka's format.
type indexEntry []byte

func (e indexEntry) relativeOffset() int64 { return int64(binary.BigEndian.Uint32(e)) }
func (e indexEntry) position() int64       { return int64(binary.BigEndian.Uint32(e[4:])) }

func (e indexEntry) timestamp() int64          { return int64(binary.BigEndian.Uint64(e)) }
func (e indexEntry) timeRelativeOffset() int64 { return int64(binary.BigEndian.Uint32(e[8:])) }

// indexState describes the entries in an index file.
type indexState struct {
	Bytes int64
	CRC   uint32
}

// An index is the entries in a file, followed by those still in memory. New entries wait
// there for the next flush, which spares each append two more writes. Both parts only grow,
// so a copy of an index is a consistent view of it.
type index struct {
	stored indexState
	tail   []byte
	mapped *indexMap // of exactly stored.Bytes; nil if that is none
	exists bool      // the file does, empty or not, or is known to be rightly absent
}

type indexMap struct {
	slot[disk.Mapping]
	verified atomic.Bool
}

func storedIndex(stored indexState) index {
	x := index{stored: stored, exists: true}
	if stored.Bytes > 0 {
		x.mapped = new(indexMap)
	}
	return x
}

func (x *index) size() int64 { return x.stored.Bytes + int64(len(x.tail)) }

// split takes a test that holds for a prefix of the entries, and returns the length of
// that prefix in bytes.
func split(entries []byte, kind int, before func(indexEntry) bool) int {
	width := indexFormats[kind].entryBytes
	return width * sort.Search(len(entries)/width, func(i int) bool { return !before(entries[i*width:]) })
}

// readStored calls use with the entries in one of the segment's index files. They are
// valid only during the call.
func (l *Log) readStored(s *segment, kind int, use func(entries []byte)) error {
	x := &s.indexes[kind]
	if x.mapped == nil {
		use(nil)
		return nil
	}
	open := func() (disk.Mapping, error) { return mapIndex(l.store.fs, s.indexPath(kind), x.stored.Bytes) }
	return l.store.withMap(&x.mapped.slot, open, func(entries []byte) error {
		if !x.mapped.verified.Load() {
			if crc32.Checksum(entries, castagnoli) != x.stored.CRC {
				return errBadIndex
			}
			x.mapped.verified.Store(true)
		}
		use(entries)
		return nil
	})
}

// withMap calls use with the bytes of an index file, which are valid only during the call.
func (s *Store) withMap(place *slot[disk.Mapping], open func() (disk.Mapping, error), use func([]byte) error) (err error) {
	mapping, err := s.maps.acquire(place, open)
	if err != nil {
		return err
	}
	defer mapping.Release()

	// A read error under a map is a memory fault, which must not end the process.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch fault := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = fmt.Errorf("%w: %v", errBadIndex, fault)
		default:
			panic(fault)
		}
	}()
	return use(mapping.value.Bytes())
}

func mapIndex(files disk.FS, path string, size int64) (disk.Mapping, error) {
	file, err := files.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errBadIndex
	} else if err != nil {
		return nil, err
	}
	defer disk.Drop(file)
	if actual, err := file.Size(); err != nil {
		return nil, err
	} else if actual < size {
		return nil, errBadIndex
	}
	return file.Map(size)
}

// writeIndex adds an index's tail to its file. An empty aborted index has none.
func (s *segment) writeIndex(files disk.FS, kind int, sync bool) error {
	x, path := &s.indexes[kind], s.indexPath(kind)
	if !x.exists {
		// Whatever has the name may still be mapped, so it is replaced and not overwritten.
		if err := files.RemoveAll(path); err != nil {
			return err
		}
	}
	if kind == abortIndex && x.size() == 0 {
		return nil
	}
	file, err := files.Create(path)
	if err != nil {
		return err
	}
	defer disk.Drop(file)
	if len(x.tail) == 0 {
		return nil
	}
	if err := errors.Join(file.WriteAt(x.stored.Bytes, x.tail), file.Truncate(x.size())); err != nil || !sync {
		return err
	}
	return file.Sync()
}
