package engine

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"slices"
	"syscall"
)

// largeHistoryBytes leave so much garbage that it is worth a collection to give it back.
const largeHistoryBytes = 4 << 20

// recover loads the logs, mends them after a crash, and syncs the result. Its checkpoint keeps
// their old states and adds only how far each is synced, so that no start waits for indexes to
// be written. It can itself be cut short at any point.
func (s *Store) recover(repair bool) error {
	h, err := s.readHistory()
	if err != nil {
		return s.unwritable(err)
	}
	switch {
	case h.damage != nil && !repair && !s.identity.Shared:
		return fmt.Errorf("cannot recover the data folder, which is left as it is: %w: restore it from a copy, or run weir repair --data-dir %s", h.damage, s.dir)
	case h.damage != nil:
		err = s.startAnew(h)
	case h.torn != nil:
		s.log.Warn("dropping a torn tail of the journal that was never synced", "cause", h.torn)
	}
	last := h.last
	if err == nil {
		s.journal, err = openJournal(s, last)
	}
	if err == nil {
		err = s.fs.SyncDir(s.dir) // a kill may have followed a rename
	}
	if err != nil {
		return s.unwritable(err)
	}
	names, err := s.listLogs(h)
	if err != nil {
		return err
	}

	logs := s.Logs()
	err = s.eachLog(logs, func(l *Log) error {
		state := h.states[l.name]
		return l.recover(state, h.entries[state.Stream], last.Clean && h.damage == nil)
	})
	if err != nil {
		return err
	}
	unsynced := slices.DeleteFunc(slices.Clone(logs), func(l *Log) bool { return l.err != nil || !l.folderDirty })
	if s.syncsTogether(unsynced) {
		err = s.syncTogether(unsynced)
	}
	if err == nil {
		err = s.eachLog(unsynced, (*Log).syncFiles)
	}
	if err != nil {
		return s.unwritable(err)
	}

	// Neither generation that was read is written again, so no leftover of a torn block can
	// come to follow a new one.
	s.journal.generation = last.Generation + 2
	if err := s.recordStates(logs, s.journal.generation, false); err != nil {
		return s.unwritable(err)
	}
	if h.bytes >= largeHistoryBytes {
		s.background(debug.FreeOSMemory)
	}
	s.emptyTrash(slices.DeleteFunc(names, func(name string) bool { return filepath.Ext(name) != trashSuffix }))
	return nil
}

// listLogs gives the store a log for each state, and returns the names in its folder. It adds states
// for the partition folders that the history does not know. A crash leaves one when it comes between
// a log's first append and the next journal write.
func (s *Store) listLogs(h *history) ([]string, error) {
	for name, state := range h.states {
		if !state.Removed {
			s.folders[name.String()] = s.Log(name)
		}
	}
	names, err := s.fs.List(s.dir)
	for _, folder := range names {
		if _, _, ok := parseFolderName(folder); !ok || s.folders[folder] != nil {
			continue
		}
		switch state, err := s.folderState(folder, 0); {
		case err != nil:
			return nil, err
		case state == nil:
			s.log.Warn("leaving alone something in the data folder that belongs to no topic", "path", filepath.Join(s.dir, folder))
		default:
			h.states[state.Name], state.unsure = state, h.damage != nil
			s.folders[folder] = s.Log(state.Name)
		}
	}
	return names, err
}

// folderState returns a state from which recovery reads a partition's folder whole, but for the
// segments before start, or nil if the folder does not say whose it is.
func (s *Store) folderState(folder string, start int64) (*logState, error) {
	dir := filepath.Join(s.dir, folder)
	files, err := s.fs.List(dir)
	var id TopicID
	if err == nil {
		id, err = readTopicID(s.fs, dir)
	}
	if errors.Is(err, errNoTopicID) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	} else if err != nil {
		return nil, unlessMissing(err)
	}

	topic, partition, _ := parseFolderName(folder)
	state := &logState{
		Name: Name{topic, id, partition}, Stream: s.nextRevision(), End: start,
		IndexInterval: defaultIndexInterval, RecordedEpoch: NoEpoch, SyncedEpoch: NoEpoch,
	}
	for i, base := range segmentBases(files, logSuffix) {
		if i == 0 || base <= start {
			state.End = base
		}
	}
	state.Start = max(start, state.End)
	// A segment gets its index files only after all that precedes it has been synced.
	if indexed := segmentBases(files, indexFormats[offsetIndex].suffix); len(indexed) > 0 {
		state.Synced = slices.Max(indexed)
	}
	return state, nil
}

// segmentBases returns the base offsets of one kind of segment file among sorted names.
func segmentBases(names []string, kind string) (bases []int64) {
	for _, name := range names {
		if base, suffix, ok := parseSegmentName(name); ok && suffix == kind {
			bases = append(bases, base)
		}
	}
	return bases
}
