package engine

import (
	"errors"
	"syscall"

	"github.com/weir-mq/weir/engine/disk"
)

// A view is one segment as it stood at some moment, for reading without the log's lock.
type view struct {
	segment
	log    *Log
	stream int64
	end    int64 // the offset that follows the segment
	// warm says that the reader wants nothing from before flushedSize, so that the entries
	// in memory are index enough.
	warm       bool
	flushedEnd int64 // the offset that goes with flushedSize, if it is warm
	open       *shared[disk.File]
}

// viewAt returns a view of the segment in the given place. The caller holds the lock.
func (l *Log) viewAt(i int) view {
	return view{segment: *l.segments[i], log: l, stream: l.stream, end: l.segmentEnd(i)}
}

// viewOf returns a view of the segment that holds offset, if there is one and it can be read.
func (l *Log) viewOf(offset int64) (view, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := l.segmentAt(offset)
	if i < 0 || l.unreadable() != nil {
		return view{}, false
	}
	return l.viewAt(i), true
}

func (l *Log) views() []view {
	l.mu.Lock()
	defer l.mu.Unlock()
	views := make([]view, len(l.segments))
	for i := range views {
		views[i] = l.viewAt(i)
	}
	return views
}

// source returns the segment that the view is of, or nil if that has left the log or the log has
// been truncated. The caller holds the lock.
func (v *view) source() *segment {
	l := v.log
	if i := l.segmentAt(v.Base); l.stream == v.stream && i >= 0 && l.segments[i].file == v.file {
		return l.segments[i]
	}
	return nil
}

// current returns errRetired if the view has lost its source.
func (v *view) current() error {
	v.log.mu.Lock()
	defer v.log.mu.Unlock()
	if v.source() == nil {
		return errRetired
	}
	return nil
}

// acquire opens the view's file, and checks its size. The caller must release v.open.
func (v *view) acquire() (err error) {
	if v.open, err = v.log.store.openSegment(&v.segment); err != nil {
		return err
	}
	if _, err = v.fileSize(v.open.value); err != nil {
		v.open.Release()
	}
	return err
}

// recover deals with an error met while reading the view. It returns nil if the reader
// should look at the log again: the log has changed meanwhile, or its index was rebuilt.
func (v *view) recover(err error) error {
	l := v.log
	l.mu.Lock()
	changed := l.stream != v.stream || l.start >= v.end || l.err != nil && !l.readAround
	l.mu.Unlock()
	switch {
	case changed, errors.Is(err, errRetired):
		return nil
	case errors.Is(err, errBadIndex):
		err = l.mendIndexes(&v.segment)
	case errors.Is(err, syscall.EIO):
		l.Suspect(v.Base)
	}
	err = missingAsDamage(v.path(), err)
	l.suspectFile(err)
	return err
}
