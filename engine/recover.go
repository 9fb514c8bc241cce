package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"
)

// history is what the checkpoint and the journal say of the logs.
type history struct {
	states   map[Name]*logState
	entries  map[int64][]journalEntry // by stream
	revision int64
}

func (h *history) addState(data []byte) error {
	state, err := decodeState(data)
	if err != nil {
		return err
	}
	if known := h.states[state.Name]; known == nil || known.Revision < state.Revision {
		h.states[state.Name] = state
	}
	h.revision = max(h.revision, state.Revision)
	return nil
}

func (h *history) addEntry(entry journalEntry) error {
	if entry.Stream == 0 {
		return h.addState(entry.Data)
	}
	h.entries[entry.Stream] = append(h.entries[entry.Stream], entry)
	h.revision = max(h.revision, entry.Stream)
	return nil
}

func (s *Store) readHistory() (*history, *checkpoint, error) {
	path := filepath.Join(s.dir, checkpointFile)
	p, err := readCheckpoint(s.fs, path)
	if errors.Is(err, fs.ErrNotExist) {
		err = damage(path, 0, "the file is missing")
	}
	if err != nil {
		return nil, nil, err
	}
	h := &history{states: map[Name]*logState{}, entries: map[int64][]journalEntry{}}
	for _, state := range p.States {
		if err := h.addState(state); err != nil {
			return nil, nil, &DamageError{path, 0, err}
		}
	}
	if p.Clean {
		return h, p, nil
	}
	// A checkpoint may have begun, and moved the journal on, without finishing.
	for _, generation := range []int64{p.Generation, p.Generation + 1} {
		err := readJournal(s.journal.files[generation%2], journalPath(s.dir, generation), generation, p.Salt, h.addEntry)
		if err != nil {
			return nil, nil, err
		}
	}
	return h, p, nil
}

// recover loads the logs, mends them after a crash, and makes a checkpoint of the result.
// It can itself be cut short at any point.
func (s *Store) recover() error {
	h, last, err := s.readHistory()
	if err != nil {
		return fmt.Errorf("cannot recover the data folder, which is left as it is: %w", err)
	}
	s.revision.Store(h.revision)
	for name, state := range h.states {
		if !state.Removed {
			s.folders[name.String()] = s.Log(name)
		}
	}
	if err := s.adoptFolders(h); err != nil {
		return err
	}

	err = s.eachLog(s.Logs(), func(l *Log) error {
		state := h.states[l.name]
		return l.recover(state, h.entries[state.Stream])
	})
	if err != nil {
		return err
	}

	// Neither generation that was read is written again, so no leftover of a torn block can
	// come to follow a new one.
	s.journal.generation, s.journal.salt = last.Generation+2, last.Salt
	if err := s.checkpoint(s.journal.generation, false); err != nil {
		return s.unwritable(err)
	}
	trash, _ := s.fs.List(filepath.Join(s.dir, trashFolder)) // there may be no such folder
	for _, name := range trash {
		s.background(func() { s.emptyTrash(filepath.Join(s.dir, trashFolder, name)) })
	}
	return nil
}

// adoptFolders takes in the partition folders that the history does not know. A crash
// leaves one when it comes between a log's first append and the next journal write.
func (s *Store) adoptFolders(h *history) error {
	folders, err := s.fs.List(s.dir)
	if err != nil {
		return err
	}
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

		state := &logState{Name: Name{topic, id, partition}, Stream: s.nextRevision(), IndexInterval: defaultIndexInterval}
		if bases := segmentBases(files); len(bases) > 0 {
			state.Start, state.End = bases[0], bases[0]
		}
		h.states[state.Name] = state
		s.folders[folder] = s.Log(state.Name)
	}
	return nil
}

// segmentBases returns the base offsets of the .log files among names, in order.
func segmentBases(names []string) (bases []int64) {
	for _, name := range names {
		if base, suffix, ok := parseSegmentName(name); ok && suffix == logSuffix {
			bases = append(bases, base)
		}
	}
	slices.Sort(bases)
	return bases
}
