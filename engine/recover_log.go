package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/weir-mq/weir/engine/disk"
	"github.com/weir-mq/weir/wire/record"
)

// recover brings a log from its last recorded state up to what its files and the journal
// hold. A damaged log is reported and taken out of use with nothing cut, and is no error here.
// If it leaves folderDirty set, the log's files must be synced before its state is recorded.
func (l *Log) recover(state *logState, entries []journalEntry, clean bool) error {
	l.load(state)
	state.reach(entries, true)
	recordedBytes := l.size()

	err := l.recoverFolder(state)
	l.foreign = isDamage(err)
	if err == nil {
		err = l.store.WithReserve(func() error { return l.replay(entries) })
	}
	if err == nil {
		err = l.recoverSegments(state)
	}
	if isDamage(err) {
		return l.quarantine(state, err)
	}
	if state.Synced != l.end {
		state.Synced, state.SyncedEpoch = l.end, l.epochs.before(l.end).last()
	}
	l.saved = state.encode()
	l.countBytes(l.size() - recordedBytes)
	// A kill can leave a cut or a deletion that is seen but not synced.
	if !clean || l.dirty {
		l.openHole(l.savedEnd)
		l.folderDirty = true
	}
	return err
}

func (l *Log) load(state *logState) {
	l.start, l.end, l.epochs = state.Start, state.End, state.Epochs
	l.stream, l.indexInterval = state.Stream, state.IndexInterval
	l.savedEnd, l.savedCommitted, l.deletedBefore = state.End, state.Committed, state.Start
	l.recordedEpoch, l.durableEpoch = state.RecordedEpoch, state.RecordedEpoch
	l.SetCommitted(state.Committed)
	l.resetDurability()
	l.ledger, l.compaction = newLedger(state.Open), state.Compaction
	l.ledger.holds = state.Holds
	for _, p := range state.Producers {
		*l.producers.get(p.ID, l.store.settings.MaxProducersPerPartition) = p
	}
	for _, saved := range state.Segments {
		s := newSegment(l.dir, saved.Base)
		s.segmentSummary, s.syncedSize, s.flushedSize = saved.segmentSummary, saved.Size, saved.Size
		for kind, stored := range saved.Indexes {
			s.indexes[kind] = storedIndex(stored)
		}
		l.segments = append(l.segments, s)
	}
}

// recoverFolder checks that the folder is this log's. One with no recorded segment may
// never have been synced, and is made again.
func (l *Log) recoverFolder(state *logState) error {
	l.newFolder = len(state.Segments) == 0
	l.dirty = l.newFolder
	if l.newFolder {
		if _, err := readTopicID(l.store.fs, l.dir); errors.Is(err, errNoTopicID) {
			return l.store.WithReserve(l.writeFolder)
		}
	}
	return l.checkFolder()
}

func (l *Log) checkFolder() error {
	id, err := readTopicID(l.store.fs, l.dir)
	if errors.Is(err, errNoTopicID) || err == nil && id != l.name.TopicID {
		return damage(filepath.Join(l.dir, partitionFile), 0, "the file is missing, or does not name topic id %s", l.name.TopicID)
	}
	return err
}

// replay writes the journal's appends back to their segments. It does so after damage too, since the
// journal may have the only copy.
func (l *Log) replay(entries []journalEntry) (damage error) {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e journalEntry) bool { return e.End <= l.end })
	for len(entries) > 0 {
		count := 1
		for count < len(entries) && entries[count].Segment == entries[0].Segment {
			count++
		}
		if err := l.replaySegment(entries[:count]); isDamage(err) {
			damage = err
		} else if err != nil {
			return err
		}
		entries = entries[count:]
	}
	return damage
}

func (l *Log) replaySegment(entries []journalEntry) error {
	s := l.active()
	if s == nil || s.Base != entries[0].Segment {
		s = newSegment(l.dir, entries[0].Segment)
	}
	file, err := s.openFile(l.store.fs)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = l.store.fs.Create(s.path())
	}
	if err != nil {
		return err
	}
	defer disk.Drop(file)
	// Once the file has grown, its size no longer shows that it has lost recorded bytes.
	_, shrunk := s.fileSize(file)
	for len(entries) > 0 {
		start := entries[0].Position
		var pieces [][]byte
		for next := start; len(entries) > 0 && entries[0].Position == next; entries = entries[1:] {
			pieces = append(pieces, entries[0].Data)
			next += int64(len(entries[0].Data))
		}
		if err := file.WriteAt(start, pieces...); err != nil {
			return err
		}
	}
	return shrunk
}

// recoverSegments takes in the batches that follow the recorded state, as far as they are
// sound. Short of Synced that is damage. Past it, the rest is a torn tail and is cut.
func (l *Log) recoverSegments(state *logState) error {
	names, err := l.listSettled()
	if err == nil {
		err = l.recheckFlaws()
	}
	if err != nil {
		return err
	}
	for _, s := range l.segments {
		if !holds(names, s.path()) && !s.isLost() {
			return &DamageError{s.path(), 0, errMissing}
		}
	}
	recorded, last := slices.Clone(l.segments), l.end-1
	if len(recorded) > 0 {
		last = l.active().Base
	}
	later := slices.DeleteFunc(segmentBases(names, logSuffix), func(base int64) bool { return base <= last })

	var torn error
	if len(recorded) > 0 {
		torn = l.scanTail(state)
	}
	for ; torn == nil && len(later) > 0 && later[0] == l.end; later = later[1:] {
		l.addSegment(newSegment(l.dir, l.end))
		torn = l.scanTail(state)
	}
	if torn != nil && !isDamage(torn) || errors.Is(torn, errShrunk) {
		return torn
	}
	if l.end < state.Synced {
		if torn == nil {
			torn = l.missingTail()
		}
		return fmt.Errorf("offsets %d to %d were synced, but: %w", l.end, state.Synced-1, torn)
	}

	if state.unsure && (torn != nil || len(later) > 0) {
		return cmp.Or(torn, l.missingTail())
	}

	if torn != nil || len(later) > 0 {
		l.store.log.Warn("cutting a torn tail that was never synced",
			"partition", l.name, "offset", l.end, "cause", torn, "later_segments", len(later))
	}
	// Apart from later segments, there may be some whose deletion was cut short.
	if err := l.deleteFiles(names, l.lacks); err != nil {
		return err
	}
	if torn != nil {
		if err := l.store.cutSegment(l.active()); err != nil {
			return err
		}
	}
	if err := l.recoverKeys(names); err != nil {
		return err
	}
	return l.restoreIndexes(recorded, names)
}

func holds(sortedNames []string, path string) bool {
	_, found := slices.BinarySearch(sortedNames, filepath.Base(path))
	return found
}

// scanTail takes in the sound batches that follow the end of the last segment.
func (l *Log) scanTail(state *logState) error {
	active := l.active()
	file, err := l.store.fs.Open(active.path())
	if err != nil {
		return unlessMissing(err) // only one that is known to be lost can be
	}
	defer disk.Drop(file)
	scan, nowMs := survey{scanner: active.scan(file, active.Size), terms: l.tailTerms(state)}, time.Now().UnixMilli()
	if scan.limit, err = active.fileSize(file); err != nil {
		return err
	}
	scan.advance(func(b record.Batch) { l.note(active, b, nowMs) })
	return scan.err
}

func (l *Log) missingTail() error {
	if active := l.active(); active != nil && active.isLost() {
		return active.Flaws[0].in(active.path())
	} else if active != nil {
		return &DamageError{active.path(), active.Size, errShrunk}
	}
	return &DamageError{segmentPath(l.dir, l.end, logSuffix), 0, errMissing}
}

// restoreIndexes rebuilds the index files that are missing. One that is wrong is found, and
// rebuilt, when it is first used.
func (l *Log) restoreIndexes(segments []*segment, names []string) error {
	for _, s := range segments {
		for kind := range s.indexes {
			switch x, present := &s.indexes[kind], holds(names, s.indexPath(kind)); {
			case kind == abortIndex && x.stored.Bytes == 0:
				x.exists, l.dirty = !present, l.dirty || present
			case present:
			case x.stored.Bytes == 0:
				x.exists, l.dirty = false, true
			default:
				// Flaws may stand in the way. Then only the reads that need the index fail.
				if err := l.repairIndexes(s); err != nil && len(s.Flaws) == 0 {
					return err
				}
			}
		}
	}
	return nil
}
