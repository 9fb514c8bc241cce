package engine

import (
	"errors"
	"sort"
	"syscall"

	"github.com/weir-mq/weir/engine/disk"
	"github.com/weir-mq/weir/internal/filerange"
)

// maxRecent is how many batch boundaries a log remembers, so that readers who keep up are
// served without a look at the index or the file.
const maxRecent = 64

// A boundary is where a batch starts, and the log's end offset before it.
type boundary struct{ offset, position int64 }

// A Query asks for the batches from the one that holds Offset up to, and not including, the
// one that holds Limit.
type Query struct {
	Offset, Limit int64
	// Enough, if positive, leaves out the batches that start there or later, but never the first. The slice's
	// End is then no further than Enough or the end of its last batch.
	Enough   int64
	MaxBytes int64
	// AtLeastOne lets the first batch exceed MaxBytes.
	AtLeastOne bool
	MayBlock   bool
	// ForCopy keeps a slice to one leader epoch, and takes its End from none of its own batches. With
	// those two, a copy can check what no CRC covers. Wary takes neither the first batch's offset nor the
	// file's size on trust. It is for a copy that has no earlier batch, or whose last try may have broken off.
	ForCopy, Wary bool
}

// A Slice is whole batches from one segment. Its holder must release the Range.
type Slice struct {
	filerange.Range
	// End, if there are batches, is above all their offsets and not above the query's Limit.
	End int64
	// More says that further batches were there to be read.
	More bool
	// Epoch is the leader epoch of the batches, if they are for a copy.
	Epoch int32
}

// segmentFile is a reference to an open segment, as a filerange.File.
type segmentFile struct{ *shared[disk.File] }

func (f segmentFile) ReadAt(p []byte, position int64) (int, error) {
	return f.value.ReadAt(p, position)
}
func (f segmentFile) Fd() uintptr { return f.value.Fd() }

func (f segmentFile) Suspect() {
	at := f.origin.Load()
	at.log.Suspect(at.offset)
}

// A view is one segment as it stood at some moment, for reading without the log's lock.
type view struct {
	segment
	log    *Log
	stream int64
	end    int64 // the offset that follows the segment
	// warm says that the reader wants nothing from before flushedSize, so that the entries
	// in memory are index enough.
	warm       bool
	flushedEnd int64 // the offset that goes with flushedSize, if it is warm
	open       *shared[disk.File]
}

// viewAt returns a view of the segment in the given place. The caller holds the lock.
func (l *Log) viewAt(i int) view {
	return view{segment: *l.segments[i], log: l, stream: l.stream, end: l.segmentEnd(i)}
}

// source returns the segment that the view is of, or nil if that has left the log or the log has
// been truncated. The caller holds the lock.
func (v *view) source() *segment {
	l := v.log
	if i := l.segmentAt(v.Base); l.stream == v.stream && i >= 0 && l.segments[i].file == v.file {
		return l.segments[i]
	}
	return nil
}

// current returns errRetired if the view has lost its source.
func (v *view) current() error {
	v.log.mu.Lock()
	defer v.log.mu.Unlock()
	if v.source() == nil {
		return errRetired
	}
	return nil
}

// Read returns the batches that a query asks for. There are none at the limit. They stop short of a
// flaw, and a query that starts in one gets its damage.
func (l *Log) Read(q Query) (Slice, error) {
	for limit := q.Limit; ; {
		l.mu.Lock()
		err := l.unreadable()
		if err == nil && (q.Offset < l.start || q.Offset > l.end) {
			err = ErrOutOfRange
		}
		if limit = min(limit, l.end); err != nil || q.Offset >= limit {
			l.mu.Unlock()
			return Slice{}, err
		}
		var epoch int32
		if q.Limit = limit; q.ForCopy {
			begun := len(l.epochs.before(q.Offset + 1))
			if epoch = l.epochs[:begun].last(); begun < len(l.epochs) {
				q.Limit = min(limit, l.epochs[begun].Offset)
			}
		}
		i := l.segmentAt(q.Offset)
		v := l.viewAt(i)
		v.warm, v.flushedEnd = q.Offset >= l.savedEnd, l.savedEnd
		from, to := int64(-1), int64(-1)
		if i == len(l.segments)-1 && !q.Wary {
			from, to = l.recentPosition(q.Offset), l.recentPosition(q.Limit)
		}
		l.mu.Unlock()
		if q.Limit >= v.end {
			to = v.Size
		}

		if f := v.flawFrom(q.Offset); f != nil && f.From <= q.Offset {
			return Slice{}, f.in(v.path())
		} else if f != nil && f.From <= q.Limit {
			q.Limit, to = f.From, f.Position
		}
		slice, err := v.read(q, from, to)
		switch next := min(v.end, q.Limit); {
		case err == nil && slice.Length == 0 && !slice.More && next < limit:
			q.Offset = next // only a gap lies before it
		case err == nil, errors.Is(err, ErrWouldBlock):
			slice.Epoch = epoch
			return slice, err
		default:
			if err = v.recover(err); err != nil {
				return Slice{}, err
			}
		}
	}
}

// recentPosition returns where the batch that holds offset starts, or -1 if it is not recent.
func (l *Log) recentPosition(offset int64) int64 {
	i := sort.Search(len(l.recent), func(i int) bool { return l.recent[i].offset > offset })
	if i == 0 {
		return -1
	}
	return l.recent[i-1].position
}

// read answers a query, given the positions of its offset and limit where they are known.
func (v *view) read(q Query, from, to int64) (slice Slice, err error) {
	if v.warm {
		v.open = v.file.tryAcquire()
	}
	if v.open == nil {
		if !q.MayBlock {
			return Slice{}, ErrWouldBlock
		}
		if err := v.acquire(); err != nil {
			return Slice{}, err
		}
	}
	defer func() {
		if slice.Length == 0 {
			v.open.Release()
		}
	}()

	if q.Wary {
		if _, err := v.fileSize(v.open.value); err != nil {
			return Slice{}, err
		}
	}
	if from < 0 {
		if from, err = v.positionOf(q.Offset); err != nil {
			return Slice{}, err
		}
	}
	if to < 0 {
		if to, err = v.positionOf(q.Limit); err != nil {
			return Slice{}, err
		}
	}
	more, end := to > from && q.Limit > v.end, min(q.Limit, v.end)
	if q.Enough > 0 && q.Enough < end && to > from {
		all := to
		if to, end, err = v.boundaryAfter(q, from, to); err != nil {
			return Slice{}, err
		}
		more = more || to < all
	}
	if to-from > q.MaxBytes {
		more = true
		if to, end, err = v.boundaryWithin(q, from, to, end); err != nil {
			return Slice{}, err
		}
	}
	if to == from {
		return Slice{More: more}, nil
	}
	if !v.warm {
		v.readAhead(to)
	}
	if v.open.origin.Load() == nil {
		v.open.origin.Store(&suspect{v.log, v.Base})
	}
	return Slice{filerange.Range{File: segmentFile{v.open}, Offset: from, Length: to - from, Cold: !v.warm}, end, more, 0}, nil
}

func (v *view) acquire() (err error) {
	if v.open, err = v.log.store.openSegment(&v.segment); err != nil {
		return err
	}
	if _, err = v.fileSize(v.open.value); err != nil {
		v.open.Release()
	}
	return err
}

// positionOf returns where the first batch that reaches offset starts. It checks the offsets on its
// way, which no CRC covers: a batch whose offset has fallen would be passed over in silence.
func (v *view) positionOf(offset int64) (int64, error) {
	from, reached, err := v.floor(func(e indexEntry) bool { return v.Base+e.relativeOffset() <= offset })
	if err != nil {
		return 0, err
	}
	scan, end := v.scan(v.open.value, from), v.Base
	if v.warm && from > 0 && from == v.flushedSize {
		end = v.flushedEnd
	}
	scan.skip = true
	passed, gap := int64(-1), true // where the batch before starts, and whether the offset is in none
	for header := range scan.headers() {
		if scan.position == from && reached >= 0 {
			end = reached - (header.LastOffset() - header.BaseOffset())
		}
		if !scan.follows(header, end) || !scan.precedes(header, v.end) || !scan.spans(header) || header.LastOffset() >= offset {
			gap = header.BaseOffset() > offset
			break
		}
		passed, end = scan.position, header.LastOffset()+1
	}
	// Unless compaction has made the gap, the batch before may only seem to end where it does.
	if scan.err == nil && gap && passed >= 0 && v.Revision == 0 {
		before := v.scan(v.open.value, passed)
		before.limit, before.skip = scan.position, true
		for range before.batches() {
			break
		}
		scan.err = before.err
	}
	return scan.position, scan.err
}

// boundaryAfter is boundaryWithin for the query's Enough.
func (v *view) boundaryAfter(q Query, from, to int64) (position, offset int64, err error) {
	if position = from; q.Enough-1 > q.Offset {
		if position, err = v.positionOf(q.Enough - 1); err != nil {
			return 0, 0, err
		}
	}
	scan := v.scan(v.open.value, position)
	scan.limit = to
	for header := range scan.headers() {
		if position == from || header.BaseOffset() < q.Enough {
			return position + int64(header.Size()), header.LastOffset() + 1, nil
		}
		break
	}
	return min(position, to), q.Enough, scan.err
}

// boundaryWithin cuts the batches between two positions, which lie below end, down to the query's
// MaxBytes. It returns the position after the last that stays, and an offset between that and the next.
func (v *view) boundaryWithin(q Query, from, to, end int64) (position, offset int64, err error) {
	limit := from + q.MaxBytes
	floor, _, err := v.floor(func(e indexEntry) bool { return e.position() <= limit })
	if err != nil {
		return 0, 0, err
	}
	scan := v.scan(v.open.value, max(from, floor))
	scan.limit = to
	for header := range scan.headers() {
		switch after := scan.position + int64(header.Size()); {
		case after <= limit:
		case !q.AtLeastOne || scan.position > from:
			return scan.position, header.BaseOffset(), nil
		case !q.ForCopy:
			return after, header.LastOffset() + 1, nil
		}
	}
	return scan.position, end, scan.err
}

// floor returns the position in the last offset index entry that passes the test, which
// holds for a prefix of them, and the last offset of the batch there if the index has it, or -1.
func (v *view) floor(before func(indexEntry) bool) (position, reached int64, err error) {
	reached = -1
	search := func(entries []byte) {
		if n := split(entries, offsetIndex, before); n > 0 {
			e := indexEntry(entries[n-indexFormats[offsetIndex].entryBytes:])
			position, reached = e.position(), v.Base+e.relativeOffset()
		}
	}
	switch search(v.indexes[offsetIndex].tail); {
	case v.warm && position < v.flushedSize:
		return v.flushedSize, -1, nil
	case !v.warm && reached < 0:
		err = v.log.readStored(&v.segment, offsetIndex, search)
	}
	return position, reached, err
}

// recover deals with an error met while reading the view. It returns nil if the reader
// should look at the log again: the log has changed meanwhile, or its index was rebuilt.
func (v *view) recover(err error) error {
	l := v.log
	l.mu.Lock()
	changed := l.stream != v.stream || l.start >= v.end || l.err != nil && !l.readAround
	l.mu.Unlock()
	switch {
	case changed, errors.Is(err, errRetired):
		return nil
	case errors.Is(err, errBadIndex):
		err = l.mendIndexes(&v.segment)
	case errors.Is(err, syscall.EIO):
		l.Suspect(v.Base)
	}
	err = missingAsDamage(v.path(), err)
	l.suspectFile(err)
	return err
}
