package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/weir-mq/weir/engine/disk"
)

// recover brings a log from its last recorded state up to what its files and the journal
// hold. A damaged log is reported and taken offline with nothing cut, and is no error here.
// If it leaves folderDirty set, the log's files must be synced before its state is recorded.
func (l *Log) recover(state *logState, entries []journalEntry, clean bool) error {
	l.load(state)
	for _, entry := range entries {
		state.Synced = max(state.Synced, entry.Synced)
	}
	recordedBytes := l.size()

	err := l.recoverFolder(state)
	if err == nil {
		err = l.replay(entries)
	}
	if err == nil {
		err = l.recoverSegments(state.Synced)
	}
	if isDamage(err) {
		l.store.log.Error("a partition is damaged, and is left as it is and offline", "partition", l.name, "error", err)
		// This stays its state, so that no later recovery can take the damage for a torn tail.
		l.err, l.dirty, l.saved = err, false, state.encode()
		return l.syncReplayed(entries)
	}
	state.Synced = l.end
	l.saved = state.encode()
	l.countBytes(l.size() - recordedBytes)
	// A kill can leave a cut or a deletion that is seen but not synced.
	if !clean || l.dirty {
		l.openHole(l.savedEnd)
		l.folderDirty = true
	}
	return err
}

// syncReplayed keeps what the journal, which is about to be dropped, gave a damaged log.
func (l *Log) syncReplayed(entries []journalEntry) error {
	if len(entries) == 0 {
		return nil
	}
	names, err := l.store.fs.List(l.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, name := range names {
		if suffix := filepath.Ext(name); suffix == logSuffix || suffix == draftSuffix {
			err = errors.Join(err, l.store.syncFile(filepath.Join(l.dir, name)))
		}
	}
	return errors.Join(err, l.store.fs.SyncDir(l.dir))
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
	switch id, err := readTopicID(l.store.fs, l.dir); {
	case errors.Is(err, errNoTopicID) && l.newFolder:
		return l.writeFolder()
	case errors.Is(err, errNoTopicID), err == nil && id != l.name.TopicID:
		return damage(filepath.Join(l.dir, partitionFile), 0, "the file is missing, or does not name topic id %s", l.name.TopicID)
	default:
		return err
	}
}

// replay writes the journal's appends back to their segments.
func (l *Log) replay(entries []journalEntry) error {
	entries = slices.DeleteFunc(entries, func(e journalEntry) bool { return e.End <= l.end })
	for len(entries) > 0 {
		count := 1
		for count < len(entries) && entries[count].Segment == entries[0].Segment {
			count++
		}
		if err := l.replaySegment(entries[:count]); err != nil {
			return err
		}
		entries = entries[count:]
	}
	return nil
}

func (l *Log) replaySegment(entries []journalEntry) error {
	s := l.active()
	if s == nil || s.Base != entries[0].Segment {
		s = newSegment(l.dir, entries[0].Segment)
	}
	open := s.openFile
	if s.Size == 0 && s.Revision == 0 {
		open = func(files disk.FS) (disk.File, error) { return files.Create(s.path()) }
	}
	file, err := open(l.store.fs)
	if err != nil {
		return missingAsDamage(s.path(), err)
	}
	defer disk.Drop(file)
	// Writing past the end of a file that has lost recorded bytes would hide the loss.
	if _, err := s.fileSize(file); err != nil {
		return err
	}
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
	return nil
}

// recoverSegments takes in the batches that follow the recorded state, as far as they are
// sound. Short of synced that is damage. Past it, the rest is a torn tail and is cut.
func (l *Log) recoverSegments(synced int64) error {
	names, err := l.listSettled()
	if err != nil {
		return err
	}
	for _, s := range l.segments {
		if !holds(names, s.path()) {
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
		torn = l.scanTail()
	}
	for ; torn == nil && len(later) > 0 && later[0] == l.end; later = later[1:] {
		l.addSegment(newSegment(l.dir, l.end))
		torn = l.scanTail()
	}
	if torn != nil && !isDamage(torn) || errors.Is(torn, errShrunk) {
		return torn
	}
	if l.end < synced {
		if torn == nil {
			torn = l.missingTail()
		}
		return fmt.Errorf("offsets %d to %d were synced, but: %w", l.end, synced-1, torn)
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
	return l.restoreIndexes(recorded, names)
}

func holds(sortedNames []string, path string) bool {
	_, found := slices.BinarySearch(sortedNames, filepath.Base(path))
	return found
}

// scanTail takes in the sound batches that follow the end of the last segment.
func (l *Log) scanTail() error {
	active := l.active()
	file, err := l.store.fs.Open(active.path())
	if err != nil {
		return err
	}
	defer disk.Drop(file)
	scan := active.scan(file, active.Size)
	if scan.limit, err = active.fileSize(file); err != nil {
		return err
	}
	nowMs := time.Now().UnixMilli()
	for batch := range scan.batches() {
		if !scan.follows(batch, l.end) {
			break
		}
		l.note(active, batch, nowMs)
	}
	return scan.err
}

func (l *Log) missingTail() error {
	if active := l.active(); active != nil {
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
				if err := l.repairIndexes(s); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
