package engine

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"path/filepath"
)

// Folders that hold what has left the store. No partition's folder can have these names.
const (
	trashFolder = "deleted"
	strayFolder = "stray"
)

// Remove deletes logs for good. When it returns they stay gone through any crash, and their
// files are being removed in the background.
func (s *Store) Remove(logs ...*Log) error {
	trash, err := s.moveOut(trashFolder, logs)
	if trash != "" {
		s.background(func() { s.emptyTrash(trash) })
	}
	return err
}

func (s *Store) emptyTrash(path string) {
	s.report("cannot remove deleted partitions", s.fs.RemoveAll(path))
}

// vacate moves whatever has a partition's folder name out of the way, whole. It is there
// only if the metadata lost track of it, so nothing says that it may be deleted.
func (s *Store) vacate(name Name) error {
	s.mu.Lock()
	occupant := s.folders[name.String()]
	s.mu.Unlock()
	if occupant != nil {
		occupant.maintainMu.Lock()
		err := occupant.flush()
		occupant.maintainMu.Unlock()
		if err != nil {
			return err
		}
	} else {
		occupant = s.newLog(name)
		if _, err := s.fs.List(occupant.dir); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		occupant.saved = []byte{}
	}
	target, err := s.moveOut(strayFolder, []*Log{occupant})
	if err == nil {
		s.log.Warn("moved aside a folder that no topic explains, because a new partition needs its name",
			"folder", occupant.dir, "to", target)
	}
	return err
}

// moveOut takes logs out of the store, and moves their folders into a new one under parent,
// which it returns. The journal forgets them first, or recovery would miss their files.
func (s *Store) moveOut(parent string, logs []*Log) (target string, err error) {
	var stored []*Log
	for _, l := range logs {
		if l.shut() {
			stored = append(stored, l)
			s.journal.addState((&logState{Name: l.name, Revision: s.nextRevision(), Removed: true}).encode())
		}
	}
	if len(stored) > 0 {
		target = filepath.Join(s.dir, parent, rand.Text())
		if err = s.journal.commit(); err == nil {
			err = s.moveFolders(stored, target)
		}
	}
	if err != nil {
		return target, s.check(err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range logs {
		if s.logs[l.name] == l {
			delete(s.logs, l.name)
		}
		if s.folders[l.name.String()] == l {
			delete(s.folders, l.name.String())
		}
	}
	return target, nil
}

func (s *Store) moveFolders(logs []*Log, target string) error {
	if err := s.fs.MkdirAll(target); err != nil {
		return err
	}
	for _, l := range logs {
		if err := s.fs.Rename(l.dir, filepath.Join(target, l.name.String())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return errors.Join(s.fs.SyncDir(target), s.fs.SyncDir(filepath.Dir(target)), s.fs.SyncDir(s.dir))
}

// shut ends all use of the log, and says whether it has a folder.
func (l *Log) shut() bool {
	l.maintainMu.Lock()
	defer l.maintainMu.Unlock()
	l.rollMu.Lock()
	defer l.rollMu.Unlock()
	l.syncMu.Lock()
	defer l.syncMu.Unlock()

	l.mu.Lock()
	segments := l.segments
	l.hadFolder = l.hadFolder || l.saved != nil
	l.err, l.saved, l.segments, l.producers = ErrRemoved, nil, nil, nil
	l.folderDirty, l.newFolder = false, false
	l.mu.Unlock()
	for _, s := range segments {
		l.store.retire(s)
	}
	return l.hadFolder
}
