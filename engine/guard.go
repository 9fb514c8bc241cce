package engine

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/weir-mq/weir/engine/disk"
)

// Failed delivers the error that has made the store unusable, once.
func (s *Store) Failed() <-chan error { return s.failed }

// Err returns why the store cannot be used, or nil.
func (s *Store) Err() error {
	if s.closed.Load() {
		return ErrClosed
	}
	return s.failure()
}

func (s *Store) failure() error {
	if err := s.failedWith.Load(); err != nil {
		return *err
	}
	return nil
}

func (s *Store) fail(err error) {
	if s.failedWith.CompareAndSwap(nil, &err) {
		s.log.Error("storage has failed; nothing more is acknowledged until the broker is restarted", "error", err)
		s.failed <- err
	}
}

// check fails the store if err is a failed sync, and returns err.
func (s *Store) check(err error) error {
	if errors.Is(err, disk.ErrSync) {
		s.fail(err)
	}
	return err
}

// guardedFS fails its store when the disk fails a change, wherever in the store that was made.
// Only a want of space or descriptors passes: those mend, and say nothing against the disk.
type guardedFS struct {
	disk.FS
	store *Store
}

type guardedFile struct {
	disk.File
	store *Store
}

func (g guardedFS) guard(file disk.File, err error) (disk.File, error) {
	if err != nil {
		return nil, err
	}
	return &guardedFile{file, g.store}, nil
}

// named judges a change to a name, which can also fail for what is there or is not.
func (g guardedFS) named(err error) error {
	if errors.Is(err, syscall.EIO) || errors.Is(err, syscall.EROFS) {
		g.store.fail(err)
	}
	return err
}

func (g guardedFS) Open(path string) (disk.File, error) {
	file, err := g.FS.Open(path)
	if errors.Is(err, syscall.EROFS) { // as ext4 is after an error
		g.store.fail(err)
	}
	return g.guard(file, err)
}

func (g guardedFS) Create(path string) (disk.File, error) {
	file, err := g.FS.Create(path)
	return g.guard(file, g.named(err))
}

func (g guardedFS) MkdirAll(path string) error   { return g.named(g.FS.MkdirAll(path)) }
func (g guardedFS) Rename(from, to string) error { return g.named(g.FS.Rename(from, to)) }
func (g guardedFS) RemoveAll(path string) error  { return g.named(g.FS.RemoveAll(path)) }

func (g *guardedFile) written(err error) error {
	if err != nil && !disk.IsFull(err) {
		g.store.fail(err)
	}
	return err
}

func (g *guardedFile) WriteAt(position int64, pieces ...[]byte) error {
	return g.written(g.File.WriteAt(position, pieces...))
}
func (g *guardedFile) Truncate(size int64) error { return g.written(g.File.Truncate(size)) }
func (g *guardedFile) Allocate(size int64) error { return g.written(g.File.Allocate(size)) }

func (g *guardedFile) Sync() error {
	defer g.store.syncs.AddSince(time.Now())
	return g.File.Sync()
}

// checkFolder fails the store if its folder has been moved, emptied or deleted. The open files would
// go on taking writes that no start can find.
func (s *Store) checkFolder() error {
	for i, file := range s.journal.files {
		if there, err := file.InPlace(); err != nil || !there {
			if err == nil {
				s.fail(fmt.Errorf("%s has been moved or deleted", journalPath(s.dir, int64(i))))
			}
			return err
		}
	}
	return nil
}

// checkActive does as much for the file that a log is appended to, if that is open.
func (l *Log) checkActive(active *segment) {
	if file := active.file.tryAcquire(); file != nil {
		defer file.Release()
		there, err := file.value.InPlace()
		if _, sizeErr := active.fileSize(file.value); err == nil && !there && active.Revision == 0 || isDamage(sizeErr) {
			l.Suspect(active.Base)
		}
	}
}
