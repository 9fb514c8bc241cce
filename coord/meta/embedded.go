package meta

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"go.etcd.io/bbolt"

	"github.com/weir-mq/weir/engine/disk"
)

// Embedded keeps a tree of nodes in one local file, which is synced at every commit.
type Embedded struct {
	db      *bbolt.DB
	file    fs.FileInfo
	reserve Reserve
	failed  chan error

	mu       sync.Mutex // held through every call of every session
	sessions map[uint64]*session
	lastID   uint64
	// failure is the error of a write or a sync. From then on the file may show what the disk does not have, so
	// reads fail as well.
	failure error
}

// A Reserve runs a write, and runs it again if it can free space that the write has lacked.
type Reserve func(write func() error) error

// OpenEmbedded opens or creates the store in file, and locks it against other processes.
func OpenEmbedded(file string) (*Embedded, error) {
	return OpenEmbeddedWith(file, func(write func() error) error { return write() })
}

// OpenEmbeddedWith is OpenEmbedded for a store that has to go on when its disk is full.
func OpenEmbeddedWith(file string, reserve Reserve) (*Embedded, error) {
	db, err := bbolt.Open(file, 0o600, &bbolt.Options{Timeout: time.Second})
	if err != nil {
		return nil, fmt.Errorf("open metadata store %s: %w", file, err)
	}
	if err := db.View(checkFormats); err != nil {
		return nil, errors.Join(fmt.Errorf("open metadata store %s: %w", file, err), db.Close())
	}
	e := &Embedded{db: db, reserve: reserve, failed: make(chan error, 1), sessions: map[uint64]*session{}}
	if e.file, err = os.Stat(file); err == nil {
		// The second step deletes the ephemeral nodes of a process that was killed.
		err = errors.Join(syncFolder(filepath.Dir(file)), e.dropOrphans())
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open metadata store %s: %w", file, err), db.Close())
	}
	return e, nil
}

func syncFolder(name string) error {
	folder, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Failed delivers the error that has made the store unusable, once.
func (e *Embedded) Failed() <-chan error { return e.failed }

// Connect starts a session.
func (e *Embedded) Connect() Store {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.lastID++
	s := &session{store: e, id: e.lastID, watches: map[event]chan struct{}{}}
	e.sessions[s.id] = s
	return s
}

// Close ends every session and closes the file.
func (e *Embedded) Close() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, s := range e.sessions {
		s.end()
	}
	return e.db.Close()
}

// dropOrphans deletes the ephemeral nodes whose session has ended.
func (e *Embedded) dropOrphans() error {
	return e.write(0, func(t tree) []Op {
		return t.deletions(func(owner uint64) bool { return owner != 0 && e.sessions[owner] == nil })
	})
}

// write commits the operations that plan returns, and fires their watches.
func (e *Embedded) write(owner uint64, plan func(tree) []Op) error {
	return e.reserve(func() error { return e.commit(owner, plan) })
}

func (e *Embedded) fail(err error) error {
	e.failure = err
	e.failed <- err
	return err
}

func (e *Embedded) commit(owner uint64, plan func(tree) []Op) error {
	if e.failure != nil {
		return e.failure
	}
	if now, err := os.Stat(e.db.Path()); errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(now, e.file) {
		return e.fail(fmt.Errorf("metadata store %s has been moved or deleted", e.db.Path()))
	}
	tx, err := e.db.Begin(true)
	if err != nil {
		return err
	}
	bucket, err := tx.CreateBucketIfNotExists(bucketName)
	if err != nil {
		return errors.Join(err, tx.Rollback())
	}
	ops := plan(tree{bucket})
	for _, op := range ops {
		if err := (tree{bucket}).apply(op, owner); err != nil {
			return errors.Join(fmt.Errorf("%s: %w", op.Path, err), tx.Rollback())
		}
	}
	if err := tx.Commit(); err != nil {
		err = fmt.Errorf("write metadata store %s: %w", e.db.Path(), err)
		// A write that a full disk has refused leaves the previous transaction in force.
		if refused, ok := errors.AsType[*fs.PathError](err); !ok || refused.Op != "write" || !disk.IsFull(err) {
			return e.fail(err)
		}
		return err
	}
	for _, s := range e.sessions {
		s.notify(ops)
	}
	return nil
}
