package engine

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"slices"
	"syscall"
)

// history is what the checkpoint and the journal say of the logs.
type history struct {
	states   map[Name]*logState
	entries  map[int64][]journalEntry // by stream
	revision int64
	bytes    int // of the states and the appends
}

// largeHistoryBytes leave so much garbage that it is worth a collection to give it back.
const largeHistoryBytes = 4 << 20

func (h *history) addState(data []byte) error {
	state, err := decodeState(data)
	if err != nil {
		return err
	}
	if known := h.states[state.Name]; known == nil || known.Revision < state.Revision {
		h.states[state.Name] = state
	}
	h.revision, h.bytes = max(h.revision, state.Revision, state.Stream), h.bytes+len(data)
	return nil
}

func (h *history) addEntry(entry journalEntry) error {
	if entry.Stream == 0 {
		return h.addState(entry.Data)
	}
	h.entries[entry.Stream] = append(h.entries[entry.Stream], entry)
	h.revision, h.bytes = max(h.revision, entry.Stream), h.bytes+len(entry.Data)
	return nil
}

// readHistory reads the checkpoint, opens the journal and reads that.
func (s *Store) readHistory() (*history, *checkpoint, error) {
	path := filepath.Join(s.dir, checkpointFile)
	p, err := readCheckpoint(s.fs, path)
	if err != nil {
		return nil, nil, missingAsDamage(path, err)
	}
	h := &history{states: map[Name]*logState{}, entries: map[int64][]journalEntry{}}
	for _, state := range p.States {
		if err := h.addState(state); err != nil {
			return nil, nil, &DamageError{path, 0, err}
		}
	}
	if s.journal, err = openJournal(s, p); err != nil || p.Clean {
		return h, p, err
	}

	// A checkpoint may have begun, and moved the journal on, without finishing.
	var torn error
	for _, generation := range []int64{p.Generation, p.Generation + 1} {
		file, followed := s.journal.files[generation%2], false
		// A killed process leaves bytes that can be read, but that a power cut would take back.
		if err := file.Sync(); err != nil {
			return nil, nil, err
		}
		err := readJournal(file, journalPath(s.dir, generation), generation, p.Salt, func(e journalEntry) error {
			followed = true
			return h.addEntry(e)
		})
		switch {
		case torn != nil && followed: // so that block was synced
			return nil, nil, torn
		case errors.Is(err, errTornBlock):
			torn = err
		case err != nil:
			return nil, nil, err
		}
	}
	if torn != nil {
		s.log.Warn("dropping a torn tail of the journal that was never synced", "cause", torn)
	}
	return h, p, nil
}

// recover loads the logs, mends them after a crash, and syncs the result. Its checkpoint keeps
// their old states and adds only how far each is synced, so that no start waits for indexes to
// be written. It can itself be cut short at any point.
func (s *Store) recover() error {
	h, last, err := s.readHistory()
	if isDamage(err) {
		return fmt.Errorf("cannot recover the data folder, which is left as it is: %w", err)
	} else if err == nil {
		err = s.fs.SyncDir(s.dir) // a kill may have followed a rename
	}
	if err != nil {
		return s.unwritable(err)
	}
	s.revision.Store(h.revision)
	for name, state := range h.states {
		if !state.Removed {
			s.folders[name.String()] = s.Log(name)
		}
	}
	names, err := s.fs.List(s.dir)
	if err == nil {
		err = s.adoptFolders(h, names)
	}
	if err != nil {
		return err
	}

	logs := s.Logs()
	err = s.eachLog(logs, func(l *Log) error {
		state := h.states[l.name]
		return l.recover(state, h.entries[state.Stream], last.Clean)
	})
	if err != nil {
		return err
	}
	unsynced := slices.DeleteFunc(slices.Clone(logs), func(l *Log) bool { return l.err != nil || !l.folderDirty })
	if err = s.syncTogether(unsynced); err == nil {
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

// adoptFolders takes in the partition folders that the history does not know. A crash
// leaves one when it comes between a log's first append and the next journal write.
func (s *Store) adoptFolders(h *history, folders []string) error {
	for _, folder := range folders {
		topic, partition, ok := parseFolderName(folder)
		if !ok || s.folders[folder] != nil {
			continue
		}
		dir := filepath.Join(s.dir, folder)
		files, err := s.fs.List(dir)
		var id TopicID
		if err == nil {
			id, err = readTopicID(s.fs, dir)
		}
		if errors.Is(err, errNoTopicID) || errors.Is(err, syscall.ENOTDIR) {
			s.log.Warn("leaving alone something in the data folder that belongs to no topic", "path", dir)
			continue
		} else if err != nil {
			return err
		}

		state := &logState{Name: Name{topic, id, partition}, Stream: s.nextRevision(), IndexInterval: defaultIndexInterval, RecordedEpoch: NoEpoch}
		if bases := segmentBases(files, logSuffix); len(bases) > 0 {
			state.Start, state.End = bases[0], bases[0]
		}
		// A segment gets its index files only after all that precedes it has been synced.
		if indexed := segmentBases(files, indexFormats[offsetIndex].suffix); len(indexed) > 0 {
			state.Synced = slices.Max(indexed)
		}
		h.states[state.Name] = state
		s.folders[folder] = s.Log(state.Name)
	}
	return nil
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
