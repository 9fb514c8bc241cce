package engine

import (
	"errors"
	"sort"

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
	MaxBytes      int64
	// AtLeastOne lets the first batch exceed MaxBytes.
	AtLeastOne bool
	MayBlock   bool
}

// A Slice is whole batches from one segment. Its holder must release the Range.
type Slice struct {
	filerange.Range
	// End, if there are batches, is above all their offsets and not above the query's Limit.
	End int64
	// More says that further batches were there to be read.
	More bool
}

// segmentFile is a reference to an open segment, as a filerange.File.
type segmentFile struct{ *shared[disk.File] }

func (f segmentFile) ReadAt(p []byte, position int64) (int, error) {
	return f.value.ReadAt(p, position)
}
func (f segmentFile) Fd() uintptr { return f.value.Fd() }

// A view is one segment as it stood at some moment, for reading without the log's lock.
type view struct {
	segment
	log    *Log
	stream int64
	end    int64 // the offset that follows the segment
	// warm says that the reader wants nothing from before flushedSize, so that the entries
	// in memory are index enough.
	warm bool
	open *shared[disk.File]
}

// viewAt returns a view of the segment in the given place. The caller holds the lock.
func (l *Log) viewAt(i int) view {
	return view{segment: *l.segments[i], log: l, stream: l.stream, end: l.segmentEnd(i)}
}

// Read returns the batches that a query asks for. There are none at the limit.
func (l *Log) Read(q Query) (Slice, error) {
	for {
		l.mu.Lock()
		err := l.unusable()
		if err == nil && (q.Offset < l.start || q.Offset > l.end) {
			err = ErrOutOfRange
		}
		if q.Limit = min(q.Limit, l.end); err != nil || q.Offset >= q.Limit {
			l.mu.Unlock()
			return Slice{}, err
		}
		i := l.segmentAt(q.Offset)
		v := l.viewAt(i)
		v.warm = q.Offset >= l.savedEnd
		from, to := int64(-1), int64(-1)
		if i == len(l.segments)-1 {
			from, to = l.recentPosition(q.Offset), l.recentPosition(q.Limit)
		}
		l.mu.Unlock()

		slice, err := v.read(q, from, to)
		switch {
		case err == nil && slice.Length == 0 && !slice.More && v.end < q.Limit:
			q.Offset = v.end // the segment ends in a gap
		case err == nil, errors.Is(err, ErrWouldBlock):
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

	if from < 0 {
		if from, err = v.positionOf(q.Offset); err != nil {
			return Slice{}, err
		}
	}
	if q.Limit >= v.end {
		to = v.Size
	} else if to < 0 {
		if to, err = v.positionOf(q.Limit); err != nil {
			return Slice{}, err
		}
	}
	more, end := to > from && q.Limit > v.end, min(q.Limit, v.end)
	if to-from > q.MaxBytes {
		more = true
		if to, end, err = v.boundaryWithin(from, q.MaxBytes, q.AtLeastOne); err != nil {
			return Slice{}, err
		}
	}
	if to == from {
		return Slice{More: more}, nil
	}
	if !v.warm {
		v.readAhead(to)
	}
	return Slice{filerange.Range{File: segmentFile{v.open}, Offset: from, Length: to - from, Cold: !v.warm}, end, more}, nil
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

// positionOf returns where the first batch that reaches offset starts.
func (v *view) positionOf(offset int64) (int64, error) {
	from, err := v.floor(func(e indexEntry) bool { return v.Base+e.relativeOffset() <= offset })
	if err != nil {
		return 0, err
	}
	scan := v.scan(v.open.value, from)
	for header := range scan.headers() {
		if header.LastOffset() >= offset {
			break
		}
	}
	return scan.position, scan.err
}

// boundaryWithin returns the position after the last batch that lies within maxBytes of from, and
// an offset between that batch and the next.
func (v *view) boundaryWithin(from, maxBytes int64, atLeastOne bool) (position, offset int64, err error) {
	limit := from + maxBytes
	floor, err := v.floor(func(e indexEntry) bool { return e.position() <= limit })
	if err != nil {
		return 0, 0, err
	}
	scan := v.scan(v.open.value, max(from, floor))
	for header := range scan.headers() {
		if end := scan.position + int64(header.Size()); end > limit {
			if atLeastOne && scan.position == from {
				return end, header.LastOffset() + 1, nil
			}
			return scan.position, header.BaseOffset(), nil
		}
	}
	return scan.position, v.end, scan.err
}

// floor returns the position in the last offset index entry that passes the test, which
// holds for a prefix of them.
func (v *view) floor(before func(indexEntry) bool) (position int64, err error) {
	found := false
	search := func(entries []byte) {
		if n := split(entries, offsetIndex, before); n > 0 {
			position, found = indexEntry(entries[n-indexFormats[offsetIndex].entryBytes:]).position(), true
		}
	}
	switch search(v.indexes[offsetIndex].tail); {
	case v.warm:
		return max(position, v.flushedSize), nil
	case !found:
		err = v.log.readStored(&v.segment, offsetIndex, search)
	}
	return position, err
}

// recover deals with an error met while reading the view. It returns nil if the reader
// should look at the log again: the log has changed meanwhile, or its index was rebuilt.
func (v *view) recover(err error) error {
	l := v.log
	l.mu.Lock()
	changed := l.stream != v.stream || l.start >= v.end || l.err != nil
	l.mu.Unlock()
	switch {
	case changed, errors.Is(err, errRetired):
		return nil
	case errors.Is(err, errBadIndex):
		return l.maintain(func() error { return l.repairIndexes(&v.segment) })
	}
	return missingAsDamage(v.path(), err)
}
