package engine

import (
	"errors"
	"slices"
)

// snapshot returns the log's state, apart from its segments. The caller holds the lock.
func (l *Log) snapshot() *logState {
	return &logState{
		Name:          l.name,
		Revision:      l.store.nextRevision(),
		Stream:        l.stream,
		Start:         l.start,
		End:           l.end,
		Synced:        l.end,
		Committed:     min(l.Committed(), l.end),
		IndexInterval: l.indexInterval,
		Epochs:        slices.Clone(l.epochs),
		Producers:     l.producers.snapshot(),
	}
}

// stale says whether the saved state is out of date. The caller holds the lock.
func (l *Log) stale() bool {
	return l.saved != nil && (l.dirty || l.err == nil && l.savedCommitted != l.Committed())
}

// flush syncs the log's segments, writes out its indexes and brings its saved state up to
// date, while appends go on. The caller holds maintainMu.
func (l *Log) flush() error {
	l.mu.Lock()
	if !l.stale() {
		l.mu.Unlock()
		return nil
	}
	state, segments := l.snapshot(), slices.Clone(l.segments)
	views := make([]segment, len(segments))
	for i, s := range segments {
		views[i] = *s
	}
	l.dirty = false
	l.mu.Unlock()

	err := l.syncFiles()
	if err == nil {
		state.Segments, err = l.writeIndexes(views)
	}
	if l.store.check(err) != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.dirty = true
		return err
	}
	saved := state.encode()

	var outgrown []index
	l.mu.Lock()
	for i, s := range segments {
		s.flushedSize = views[i].Size
		for kind, stored := range state.Segments[i].Indexes {
			if x := &s.indexes[kind]; !x.exists || stored != x.stored {
				outgrown = append(outgrown, *x)
				rest := append([]byte(nil), x.tail[stored.Bytes-x.stored.Bytes:]...)
				*x = storedIndex(stored)
				x.tail = rest
			}
		}
	}
	l.saved, l.savedEnd, l.savedCommitted = saved, state.End, state.Committed
	if l.end == state.End {
		l.recent = nil
	}
	l.mu.Unlock()
	l.store.retireMaps(outgrown...)
	return nil
}

func (l *Log) writeIndexes(views []segment) ([]segmentState, error) {
	states := make([]segmentState, len(views))
	newNames := false
	for i := range views {
		s := &views[i]
		states[i].segmentSummary = s.segmentSummary
		for kind := range s.indexes {
			x, stored := &s.indexes[kind], &states[i].Indexes[kind]
			if *stored = x.stored; x.exists && len(x.tail) == 0 {
				continue
			}
			var err error
			if *stored, err = x.write(l.store.fs, s.indexPath(kind)); err != nil {
				return nil, err
			}
			// An empty index is there for Kafka's tools only, and can be lost.
			newNames = newNames || x.stored.Bytes == 0 && stored.Bytes > 0
		}
	}
	if newNames {
		return states, l.store.fs.SyncDir(l.dir)
	}
	return states, nil
}

// save is a checkpoint of this log alone: it flushes, and records the state in the journal.
// The caller holds maintainMu.
func (l *Log) save() error {
	if err := l.flush(); err != nil {
		return err
	}
	l.mu.Lock()
	saved := l.saved
	l.mu.Unlock()
	if saved == nil {
		return nil
	}
	l.store.journal.addState(saved)
	return l.store.journal.commit()
}

// maintain runs work under maintainMu, unless the log cannot be used.
func (l *Log) maintain(work func() error) error {
	l.maintainMu.Lock()
	defer l.maintainMu.Unlock()
	if _, err := l.Offsets(); err != nil {
		return err
	}
	return l.store.check(work())
}

// Sync makes everything that has been appended durable, whatever the fsync policy.
func (l *Log) Sync() error { return l.maintain(l.syncFiles) }

// deleteSegments removes the files of segments that the recorded state has let go of.
func (l *Log) deleteSegments(segments []*segment) (err error) {
	for _, s := range slices.Backward(segments) {
		err = errors.Join(err, l.store.deleteSegment(s))
	}
	return err
}
