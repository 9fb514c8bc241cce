package engine

import (
	"slices"

	"github.com/weir-mq/weir/engine/disk"
)

// blank returns the segment with nothing in it, ready for its batches to be noted again.
// Its indexes are in memory only, and replace the files at the next flush.
func (s *segment) blank() *segment {
	fresh := newSegment(s.dir, s.Base)
	fresh.file, fresh.Revision, fresh.Open, fresh.OpenFrom = s.file, s.Revision, s.Open, s.OpenFrom
	fresh.Flaws = s.Flaws
	return fresh
}

// noteUpTo notes the batches in the file from the segment's end to the given size.
// It follows their transactions too, if it is given the ledger as of the segment's end.
func (s *segment) noteUpTo(file disk.File, size, indexInterval, writtenMs int64, g *ledger) error {
	scan := s.scan(file, s.Size)
	scan.limit, scan.skip = size, true
	for b := range scan.headers() {
		s.Size = scan.position
		s.note(b, indexInterval, writtenMs)
		if g == nil {
			continue
		}
		if b.IsControl() {
			if b = scan.whole(b); b == nil {
				break
			}
		}
		if a, ok := g.skim(b); ok {
			s.noteAbort(a)
		}
	}
	s.Size = scan.position
	return scan.err
}

// mendIndexes is repairIndexes for a reader. It works on a log that takes no writes, in memory.
func (l *Log) mendIndexes(seen *segment) error {
	l.maintainMu.Lock()
	defer l.maintainMu.Unlock()
	if _, err := l.Offsets(); err != nil {
		return err
	}
	return missingAsDamage(seen.path(), l.repairIndexes(seen))
}

// repairIndexes rebuilds a segment's indexes from its batches, unless they have been
// replaced since the given view of it was taken. The caller holds maintainMu.
func (l *Log) repairIndexes(seen *segment) error {
	l.mu.Lock()
	i := l.segmentAt(seen.Base)
	if i < 0 || !slices.EqualFunc(l.segments[i].indexes[:], seen.indexes[:], func(a, b index) bool { return a.mapped == b.mapped }) {
		l.mu.Unlock()
		return nil
	}
	v, indexInterval := l.viewAt(i), l.indexInterval
	l.mu.Unlock()

	l.store.log.Warn("rebuilding the indexes of a segment: one is missing or wrong", "file", v.path())
	if err := v.acquire(); err != nil {
		return err
	}
	defer v.open.Release()
	fresh, g := v.blank(), newLedger(v.Open)
	if err := fresh.noteUpTo(v.open.value, v.Size, indexInterval, v.LastWriteMs, &g); err != nil {
		return err
	}

	// Without a marker that a flaw has taken, aborted records would be read as committed.
	if len(v.Flaws) > 0 && fresh.indexes[abortIndex].size() < v.indexes[abortIndex].size() {
		var err error
		if fresh.indexes[abortIndex].tail, err = v.entries(abortIndex); err != nil {
			return v.Flaws[0].in(v.path())
		}
		fresh.AbortEnd = v.AbortEnd
	}

	// What was appended meanwhile is little, and still in memory.
	l.mu.Lock()
	s := l.segments[i]
	err := fresh.noteUpTo(v.open.value, s.Size, indexInterval, s.LastWriteMs, &g)
	if err == nil {
		if s != l.active() {
			fresh.indexMaxTimestamp()
		}
		s.indexes, s.IndexedPosition, s.IndexedTimestamp = fresh.indexes, fresh.IndexedPosition, fresh.IndexedTimestamp
		s.AbortEnd, l.dirty = fresh.AbortEnd, true
	}
	l.mu.Unlock()
	if err == nil {
		l.store.retireMaps(v.indexes[:]...)
		l.store.requestCheckpoint()
	}
	return err
}

// replay returns the segment as it was when it had the given size, and the transactions that
// were open then. It reads every header.
func (v *view) replay(size, indexInterval int64) (*segment, []openTransaction, error) {
	s, g := v.blank(), newLedger(v.Open)
	err := s.noteUpTo(v.open.value, size, indexInterval, v.LastWriteMs, &g)
	return s, g.open, err
}

// entries returns a copy of one whole index.
func (v *view) entries(kind int) (all []byte, err error) {
	err = v.log.readStored(&v.segment, kind, func(stored []byte) { all = slices.Concat(stored, v.indexes[kind].tail) })
	return all, err
}

// prefix returns the segment as it was when it had the given size, since when no marker may have
// come. It keeps what it can of the indexes, and so reads only the batches after their last entry.
func (v *view) prefix(size, indexInterval int64) (*segment, error) {
	var entries [indexKinds][]byte
	for kind := range entries {
		var err error
		if entries[kind], err = v.entries(kind); err != nil {
			return nil, err
		}
	}

	s := v.blank()
	s.indexes[abortIndex].tail, s.AbortEnd = entries[abortIndex], v.AbortEnd
	offsets, times := entries[offsetIndex], entries[timeIndex]
	if n := split(offsets, offsetIndex, func(e indexEntry) bool { return e.position() < size }); n > 0 {
		last := indexEntry(offsets[n-indexFormats[offsetIndex].entryBytes:])
		s.indexes[offsetIndex].tail = offsets[:n]
		s.Size, s.IndexedPosition, s.FirstStampMs = last.position(), last.position(), v.FirstStampMs
		if n = split(times, timeIndex, func(e indexEntry) bool { return e.timeRelativeOffset() <= last.relativeOffset() }); n > 0 {
			latest := indexEntry(times[n-indexFormats[timeIndex].entryBytes:])
			s.indexes[timeIndex].tail = times[:n]
			s.MaxTimestamp, s.MaxOffset = latest.timestamp(), v.Base+latest.timeRelativeOffset()
			s.IndexedTimestamp = s.MaxTimestamp
		}
	}
	return s, s.noteUpTo(v.open.value, size, indexInterval, v.LastWriteMs, nil)
}
