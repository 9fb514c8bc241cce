package engine

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"
)

// Names for what has left the store. No partition's folder can have them.
const (
	trashSuffix = ".deleted"
	strayFolder = "stray"
)

// Remove deletes logs for good. When it returns they stay gone through any crash, and their
// files are being removed in the background. After an error it can be called again.
func (s *Store) Remove(logs ...*Log) error {
	for _, l := range logs {
		l.shut()
	}
	s.foldersMu.Lock()
	defer s.foldersMu.Unlock()
	var trash []string
	err := s.moveOut(logs, func() string {
		trash = append(trash, rand.Text()+trashSuffix)
		return filepath.Join(s.dir, trash[len(trash)-1])
	})
	if err == nil {
		s.emptyTrash(trash)
	}
	return err
}

func (s *Store) emptyTrash(names []string) {
	s.background(func() {
		for _, name := range names {
			s.report("cannot remove a deleted partition", s.fs.RemoveAll(filepath.Join(s.dir, name)))
		}
	})
}

// SetAside takes a damaged log out of the store and moves its folder away whole, so that the
// partition can be copied afresh.
func (s *Store) SetAside(l *Log) error {
	s.foldersMu.Lock()
	defer s.foldersMu.Unlock()
	return s.vacate(l.name, "moved aside a damaged partition, to copy it afresh from its leader")
}

// GiveUp is SetAside for a log that is known to be whole elsewhere. If keeping it would leave the new
// copy short of room, and so every other log too, it is deleted.
func (s *Store) GiveUp(l *Log) error {
	if _, freeBytes, err := s.Space(); err != nil || freeBytes/2 >= l.Size() {
		return s.SetAside(l)
	}
	s.log.Warn("deleting a damaged partition to copy it afresh, since there is no room for both", "partition", l.name)
	return s.Remove(l)
}

// vacate moves whatever has a partition's folder name out of the way, whole, since nothing
// says that it may be deleted, and logs the notice. The caller holds foldersMu.
func (s *Store) vacate(name Name, notice string) error {
	dir, occupant := filepath.Join(s.dir, name.String()), s.folders[name.String()]
	if occupant == nil {
		if _, err := s.fs.List(dir); errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil && !errors.Is(err, syscall.ENOTDIR) {
			return err
		}
	}
	parent := filepath.Join(s.dir, strayFolder, rand.Text())
	target := filepath.Join(parent, name.String())
	err := s.WithReserve(func() error { return s.fs.MkdirAll(parent) })
	if err == nil {
		err = errors.Join(s.fs.SyncDir(filepath.Dir(parent)), s.fs.SyncDir(s.dir))
	}
	if err == nil {
		err = s.moveAside(occupant, dir, target)
	}
	if err == nil {
		s.log.Warn(notice, "folder", dir, "to", target)
		err = s.fs.SyncDir(parent)
	}
	return s.check(err)
}

// moveAside moves a folder to target, with all that its log, if it has one, was given.
func (s *Store) moveAside(l *Log, dir, target string) error {
	if l == nil {
		if err := s.fs.Rename(dir, target); err != nil {
			return err
		}
		return s.fs.SyncDir(s.dir)
	}
	l.maintainMu.Lock()
	err := l.flush()
	l.maintainMu.Unlock()
	if unlessMissing(err) != nil && !isDamage(err) { // a file that is gone has nothing to keep
		return err
	}
	l.shut()
	return s.moveOut([]*Log{l}, func() string { return target })
}

// moveOut takes logs that are shut out of the store, and moves each one's folder to a path
// that target gives. The journal forgets them first, or recovery would miss their files.
// The caller holds foldersMu.
func (s *Store) moveOut(logs []*Log, target func() string) error {
	// The name of a log that is out already may be another's by now.
	stored := slices.DeleteFunc(slices.Clone(logs), func(l *Log) bool { return s.folders[l.name.String()] != l })
	if len(stored) > 0 {
		for _, l := range stored {
			s.journal.addState((&logState{Name: l.name, Revision: s.nextRevision(), Removed: true}).encode())
		}
		if err := s.journal.commit(); err != nil {
			return err
		}
		for _, l := range stored {
			to := target()
			if err := s.WithReserve(func() error { return unlessMissing(s.fs.Rename(l.dir, to)) }); err != nil {
				return err
			}
		}
		if err := s.fs.SyncDir(s.dir); err != nil {
			return s.check(err)
		}
	}

	for _, l := range stored {
		delete(s.folders, l.name.String())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range logs {
		if s.logs[l.name] == l {
			delete(s.logs, l.name)
		}
	}
	return nil
}

// shut ends all use of the log.
func (l *Log) shut() {
	l.maintainMu.Lock()
	defer l.maintainMu.Unlock()
	l.rollMu.Lock()
	defer l.rollMu.Unlock()
	l.syncMu.Lock()
	defer l.syncMu.Unlock()

	l.mu.Lock()
	segments := l.segments
	l.err, l.saved, l.segments, l.producers = ErrRemoved, nil, nil, nil
	l.folderDirty, l.newFolder, l.broken, l.readAround = false, false, false, false
	l.mu.Unlock()
	l.store.retire(segments)
}
