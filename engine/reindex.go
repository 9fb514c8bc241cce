package engine

import (
	"errors"
	"slices"

	"github.com/weir-mq/weir/engine/disk"
)

// blank returns the segment with nothing in it, ready for its batches to be noted again.
// Its indexes are in memory only, and replace the files at the next flush.
func (s *segment) blank() *segment {
	fresh := newSegment(s.dir, s.Base)
	fresh.file = s.file
	return fresh
}

// noteUpTo notes the batches in the file from the segment's end to the given size.
func (s *segment) noteUpTo(file disk.File, size, indexInterval, writtenMs int64) error {
	scan := s.scan(file, s.Size)
	scan.limit = size
	for header := range scan.headers() {
		s.note(header, indexInterval, writtenMs)
	}
	return scan.err
}

// repairIndexes rebuilds a segment's indexes from its batches, unless they have been
// replaced since the given view of it was taken. The caller holds maintainMu.
func (l *Log) repairIndexes(seen *segment) error {
	l.mu.Lock()
	i := l.segmentAt(seen.Base)
	if i < 0 || l.segments[i].indexes[offsetIndex].mapped != seen.indexes[offsetIndex].mapped ||
		l.segments[i].indexes[timeIndex].mapped != seen.indexes[timeIndex].mapped {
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
	fresh := v.blank()
	if err := fresh.noteUpTo(v.open.value, v.Size, indexInterval, v.LastWriteMs); err != nil {
		return err
	}

	// What was appended meanwhile is little, and still in memory.
	l.mu.Lock()
	s := l.segments[i]
	err := fresh.noteUpTo(v.open.value, s.Size, indexInterval, s.LastWriteMs)
	if err == nil {
		if s != l.active() {
			fresh.indexMaxTimestamp()
		}
		s.indexes, s.IndexedPosition, s.IndexedTimestamp = fresh.indexes, fresh.IndexedPosition, fresh.IndexedTimestamp
		l.dirty = true
	}
	l.mu.Unlock()
	if err == nil {
		l.store.retireMaps(v.indexes[:]...)
		l.store.requestCheckpoint()
	}
	return err
}

// prefix returns the segment as it was when it had the given size. It keeps what it can of
// the indexes, and so reads only the batches after their last entry.
func (v *view) prefix(size, indexInterval int64) (*segment, error) {
	var entries [2][]byte
	for kind := range entries {
		err := v.log.readStored(&v.segment, kind, func(stored []byte) {
			entries[kind] = slices.Concat(stored, v.indexes[kind].tail)
		})
		if errors.Is(err, errBadIndex) {
			entries = [2][]byte{}
			break
		} else if err != nil {
			return nil, err
		}
	}

	s := v.blank()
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
	return s, s.noteUpTo(v.open.value, size, indexInterval, v.LastWriteMs)
}
