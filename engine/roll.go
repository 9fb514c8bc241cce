package engine

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/weir-mq/weir/engine/disk"
)

// partitionFile names a folder's topic, in Kafka's format.
const (
	partitionFile   = "partition.metadata"
	partitionPrefix = "version: 0\ntopic_id: "
)

var errNoTopicID = errors.New("the folder does not say which topic it belongs to")

// Prepare does what an append returned ErrWouldBlock for: it restores the reserve, makes the
// log's folder, starts a new segment, or opens the last one.
func (l *Log) Prepare() error {
	l.rollMu.Lock()
	defer l.rollMu.Unlock()
	if err := l.store.restoreReserve(); err != nil {
		return err
	}
	if err := l.ensureFolder(); err != nil {
		return err
	}

	l.mu.Lock()
	active, end := l.active(), l.end
	roll := active == nil || l.wantRoll
	l.mu.Unlock()
	if !roll {
		file, err := l.store.openSegment(active)
		if err == nil {
			file.Release()
		} else if errors.Is(err, errRetired) { // by retention; the next append asks again
			return nil
		}
		l.suspectFile(missingAsDamage(active.path(), err))
		return err
	}

	// Were the log not yet recorded, recovery could not tell that its first segment is lost.
	if active != nil {
		if err := l.store.journal.commit(); err != nil {
			return err
		}
	}
	// No append can succeed until the new segment is in place, so the end stands still. Each
	// segment is named for the end of the one before, which lets recovery see a lost tail.
	next := newSegment(l.dir, end)
	file, err := l.store.files.acquire(next.file, func() (disk.File, error) { return l.store.fs.Create(next.path()) })
	if err != nil {
		return err
	}
	file.Release()

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.active() != nil {
		l.store.background(l.flushSealed)
	}
	l.addSegment(next)
	return nil
}

func (l *Log) addSegment(next *segment) {
	if sealed := l.active(); sealed != nil {
		sealed.indexMaxTimestamp()
	}
	if next.Open = slices.Clone(l.ledger.open); len(next.Open) > 0 {
		next.OpenFrom = next.Open[0].FirstOffset
	}
	l.segments = append(l.segments, next)
	l.recent, l.wantRoll, l.dirty, l.folderDirty = l.recent[:0], false, true, true
}

// flushSealed gives a segment that has just been sealed its index files.
func (l *Log) flushSealed() {
	l.maintainMu.Lock()
	defer l.maintainMu.Unlock()
	l.store.report("cannot free the space reserved for a sealed segment", l.releaseReserves(), "partition", l.name)
	l.store.report("cannot flush a sealed segment", l.flush(), "partition", l.name)
}

// ensureFolder makes the log's folder if it has none. It syncs nothing: the journal can
// make the folder again, and the first sync of a segment takes the folder with it. The
// caller holds rollMu.
func (l *Log) ensureFolder() error {
	l.mu.Lock()
	exists, err := l.saved != nil, l.unusable()
	l.mu.Unlock()
	if exists || err != nil {
		return err
	}
	l.store.foldersMu.Lock()
	defer l.store.foldersMu.Unlock()
	if err := l.store.vacate(l.name, "moved aside a folder that no topic explains, because a new partition needs its name"); err != nil {
		return err
	}
	if err := l.writeFolder(); err != nil {
		return errors.Join(err, l.store.fs.RemoveAll(l.dir))
	}
	l.store.folders[l.name.String()] = l
	l.mu.Lock()
	defer l.mu.Unlock()
	l.newFolder, l.dirty = true, true
	l.saved = l.snapshot().encode()
	l.store.journal.addState(l.saved)
	return nil
}

func (l *Log) writeFolder() error {
	if err := l.store.fs.MkdirAll(l.dir); err != nil {
		return err
	}
	file, err := l.store.fs.Create(filepath.Join(l.dir, partitionFile))
	if err != nil {
		return err
	}
	defer disk.Drop(file)
	return file.WriteAt(0, fmt.Append(nil, partitionPrefix, l.name.TopicID))
}

// rewriteFolder durably says again whose the folder is.
func (l *Log) rewriteFolder() error {
	path := filepath.Join(l.dir, partitionFile)
	l.store.log.Warn("writing a missing or damaged file again", "file", path)
	if err := l.store.fs.RemoveAll(path); err != nil {
		return err
	}
	if err := l.writeFolder(); err != nil {
		return err
	}
	return errors.Join(l.store.syncFile(path), l.store.fs.SyncDir(l.dir), l.store.fs.SyncDir(l.store.dir))
}

// readTopicID returns the id of the topic that a partition's folder belongs to.
func readTopicID(files disk.FS, dir string) (TopicID, error) {
	data, err := disk.ReadFile(files, filepath.Join(dir, partitionFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return TopicID{}, err
	}
	text, found := bytes.CutPrefix(data, []byte(partitionPrefix))
	var id TopicID
	if !found || id.UnmarshalText(text) != nil {
		return id, errNoTopicID
	}
	return id, nil
}
