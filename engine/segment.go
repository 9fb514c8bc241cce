package engine

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/weir-mq/weir/engine/disk"
	"github.com/weir-mq/weir/internal/coder"
	"github.com/weir-mq/weir/wire/record"
)

const (
	logSuffix   = ".log"
	noTimestamp = -1
)

// segmentSummary is what the batches of a segment add up to.
type segmentSummary struct {
	Base, Size int64
	// FirstStampMs starts the segment's age. LastWriteMs stands in for MaxTimestamp when
	// no record has one.
	FirstStampMs, LastWriteMs int64
	// MaxOffset is the last offset of the first batch that has MaxTimestamp.
	MaxTimestamp, MaxOffset int64
	// The position and the timestamp in the last entries of the indexes.
	IndexedPosition, IndexedTimestamp int64
	// AbortEnd is the offset after the last marker in the aborted index, or 0.
	AbortEnd int64
	// Open are the transactions that have batches before Base, and no marker. OpenFrom is where the
	// first began, or Base, and stays so when compaction takes those batches.
	Open     []openTransaction
	OpenFrom int64
	// Revision names the draft that the segment was made from, or is 0.
	Revision int64
	// Flaws are the damage that is known, in order.
	Flaws []Flaw
}

type segmentState struct {
	segmentSummary
	Indexes [indexKinds]indexState
}

func (s *segmentState) code(c *coder.Coder) {
	coder.Numbers(c, &s.Base, &s.Size, &s.FirstStampMs, &s.LastWriteMs,
		&s.MaxTimestamp, &s.MaxOffset, &s.IndexedPosition, &s.IndexedTimestamp, &s.AbortEnd, &s.OpenFrom, &s.Revision)
	coder.List(c, &s.Open, (*openTransaction).code)
	for i := range s.Indexes {
		coder.Numbers(c, &s.Indexes[i].Bytes)
		coder.Numbers(c, &s.Indexes[i].CRC)
	}
}

// A segment is one .log file and its indexes. Its log's lock guards it, and a copy taken
// under that lock is a view that can be read without.
type segment struct {
	segmentSummary
	indexes [indexKinds]index
	dir     string
	file    *slot[disk.File]
	keys    *keyIndex
	// syncedSize is how much of the file has been synced, and flushedSize how much of it
	// the index files cover.
	syncedSize, flushedSize int64
	// How far space has been reserved, and how far the disk has been told to write.
	reservedSize, writtenBackSize int64
}

func newSegment(dir string, base int64) *segment {
	return &segment{
		segmentSummary: segmentSummary{Base: base, OpenFrom: base, MaxTimestamp: noTimestamp, IndexedTimestamp: noTimestamp},
		dir:            dir,
		file:           new(slot[disk.File]),
		keys:           new(keyIndex),
	}
}

// state describes the segment as it is once its indexes are written.
func (s *segment) state() segmentState {
	state := segmentState{segmentSummary: s.segmentSummary}
	for kind, x := range s.indexes {
		state.Indexes[kind] = indexState{x.size(), crc32.Update(x.stored.CRC, castagnoli, x.tail)}
	}
	return state
}

func segmentPath(dir string, base int64, suffix string) string {
	return filepath.Join(dir, fmt.Sprintf("%020d%s", base, suffix))
}

// parseSegmentName returns the base offset in the name of one of a segment's files.
func parseSegmentName(name string) (base int64, suffix string, ok bool) {
	suffix = filepath.Ext(name)
	digits := strings.TrimSuffix(name, suffix)
	base, err := strconv.ParseInt(digits, 10, 64)
	known := suffix == logSuffix || suffix == keySuffix
	for _, format := range indexFormats {
		known = known || suffix == format.suffix
	}
	return base, suffix, known && err == nil && len(digits) == 20 && base >= 0
}

func (s *segment) path() string { return segmentPath(s.dir, s.Base, logSuffix) }

func (s *segment) indexPath(kind int) string {
	return segmentPath(s.dir, s.Base, indexFormats[kind].suffix)
}

// stamp is the time by which a batch ages its segment: its own, if it has one.
func stamp(b record.Batch, nowMs int64) int64 {
	if b.MaxTimestamp() < 0 {
		return nowMs
	}
	return b.MaxTimestamp()
}

// note takes in the batch that was written at the segment's end.
func (s *segment) note(b record.Batch, indexInterval, nowMs int64) {
	if s.Size == 0 {
		s.FirstStampMs = stamp(b, nowMs)
	}
	if b.MaxTimestamp() > s.MaxTimestamp {
		s.MaxTimestamp, s.MaxOffset = b.MaxTimestamp(), b.LastOffset()
	}
	if s.Size-s.IndexedPosition > indexInterval {
		tail := &s.indexes[offsetIndex].tail
		*tail = binary.BigEndian.AppendUint32(*tail, uint32(b.LastOffset()-s.Base))
		*tail = binary.BigEndian.AppendUint32(*tail, uint32(s.Size))
		s.IndexedPosition = s.Size
		s.indexMaxTimestamp()
	}
	s.Size += int64(b.Size())
	s.LastWriteMs = nowMs
}

// indexMaxTimestamp adds a time index entry if the highest timestamp has risen. It goes
// with every offset index entry, and seals a segment.
func (s *segment) indexMaxTimestamp() {
	if s.MaxTimestamp > s.IndexedTimestamp && s.MaxOffset-s.Base <= math.MaxInt32 {
		tail := &s.indexes[timeIndex].tail
		*tail = binary.BigEndian.AppendUint64(*tail, uint64(s.MaxTimestamp))
		*tail = binary.BigEndian.AppendUint32(*tail, uint32(s.MaxOffset-s.Base))
		s.IndexedTimestamp = s.MaxTimestamp
	}
}

// lastStampMs is the time by which retention judges the segment.
func (s *segment) lastStampMs() int64 {
	if s.MaxTimestamp < 0 {
		return s.LastWriteMs
	}
	return s.MaxTimestamp
}

// scan returns a scanner over the segment's batches from a position on.
func (s *segment) scan(file disk.File, from int64) scanner {
	return scanner{file: file, path: s.path(), position: from, limit: s.Size, flaws: s.Flaws}
}

// fileSize returns the size of the segment's file, which is damaged if it has lost bytes that no flaw covers.
func (s *segment) fileSize(file disk.File) (int64, error) {
	size, err := file.Size()
	if n := len(s.Flaws); err == nil && size < s.Size && (n == 0 || size < s.Flaws[n-1].Position || s.Flaws[n-1].Limit < s.Size) {
		err = &DamageError{s.path(), size, errShrunk}
	}
	return size, err
}

// openSegment returns a reference to the segment's file.
func (s *Store) openSegment(seg *segment) (*shared[disk.File], error) {
	return s.files.acquire(seg.file, func() (disk.File, error) { return seg.openFile(s.fs) })
}

// retire closes the segments' files and maps, as soon as nobody uses them.
func (s *Store) retire(segments []*segment) {
	for _, seg := range segments {
		s.files.retire(seg.file)
		s.retireMaps(seg.indexes[:]...)
		seg.keys.retire(s)
	}
}

func (s *Store) retireMaps(indexes ...index) {
	for _, x := range indexes {
		if x.mapped != nil {
			s.maps.retire(&x.mapped.slot)
		}
	}
}

// deleteFiles durably removes those of the named segment files whose base offset is unwanted.
// No recorded state may include them.
func (l *Log) deleteFiles(names []string, unwanted func(base int64) bool) error {
	deleted := false
	for _, name := range names {
		if base, _, ok := parseSegmentName(name); ok && unwanted(base) {
			if err := l.store.fs.RemoveAll(filepath.Join(l.dir, name)); err != nil {
				return err
			}
			deleted = true
		}
	}
	if !deleted {
		return nil
	}
	return l.store.fs.SyncDir(l.dir)
}

// lacks says that the log has no segment with this base offset.
func (l *Log) lacks(base int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := l.segmentAt(base)
	return i < 0 || l.segments[i].Base != base
}
