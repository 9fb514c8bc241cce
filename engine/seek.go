package engine

// farBytes is what Linux reads ahead by default.
const farBytes = 128 << 10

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
// MaxBytes. It returns the position after the last that stays, and the slice's End.
func (v *view) boundaryWithin(q Query, from, to, end int64) (position, offset int64, err error) {
	limit := from + q.MaxBytes
	floor, reached, err := v.floor(func(e indexEntry) bool { return e.position() <= limit })
	if err != nil {
		return 0, 0, err
	}
	// To look at a header so far ahead would wait for the disk, and break the kernel's read-ahead.
	if !v.warm && floor-from >= farBytes && q.Enough <= 0 && !q.ForCopy {
		return floor, reached, nil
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
