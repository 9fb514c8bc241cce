package engine

import (
	"cmp"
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
		SyncedEpoch:   NoEpoch,
		Committed:     min(l.Committed(), l.end),
		IndexInterval: l.indexInterval,
		RecordedEpoch: l.recordedEpoch,
		Compaction:    l.compaction,
		Epochs:        slices.Clone(l.epochs),
		Producers:     l.producers.snapshot(),
		Open:          slices.Clone(l.ledger.open),
		Holds:         slices.Clone(l.ledger.holds),
	}
}

// stale says whether the saved state is out of date. The caller holds the lock.
func (l *Log) stale() bool {
	return l.saved != nil && !l.broken && (l.dirty || l.err == nil && l.savedCommitted != l.Committed())
}

// flush syncs the log's segments, writes out its indexes and brings its saved state up to
// date, while appends go on. The caller holds maintainMu.
func (l *Log) flush() error {
	f := l.beginFlush()
	if f == nil {
		return nil
	}
	err := l.syncFiles()
	if err == nil {
		f.writeIndexes(true)
	}
	return f.finish(err)
}

// A flushing is a log as it was when a flush began. Its maintainMu is held throughout.
type flushing struct {
	log      *Log
	state    *logState
	segments []*segment
	views    []segment // of the segments

	indexed    bool // the index files have all that the views have
	newEntries bool // and some of that was not in them before
}

// beginFlush returns nil if the saved state is up to date.
func (l *Log) beginFlush() *flushing {
	l.mu.Lock()
	if !l.stale() {
		l.mu.Unlock()
		return nil
	}
	f := &flushing{log: l, state: l.snapshot(), segments: slices.Clone(l.segments), views: make([]segment, len(l.segments))}
	for i, s := range f.segments {
		f.views[i] = *s
	}
	l.dirty = false
	l.mu.Unlock()
	if len(f.views) > 0 {
		l.checkActive(&f.views[len(f.views)-1])
	}
	return f
}

// finish makes the flush's state the saved one, unless err or the store says that a sync has failed.
func (f *flushing) finish(err error) error {
	l, state, segments, views, indexed := f.log, f.state, f.segments, f.views, f.indexed
	if err = cmp.Or(err, l.store.failure()); err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.dirty = true
		return err
	}
	for i := range views {
		state.Segments = append(state.Segments, views[i].state())
	}
	saved := state.encode()

	var outgrown []index
	l.mu.Lock()
	l.dirty = l.dirty || !indexed
	for i, s := range segments {
		s.flushedSize = views[i].Size
		for kind, stored := range state.Segments[i].Indexes {
			if x := &s.indexes[kind]; indexed && (!x.exists || stored != x.stored) {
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

// writeIndexes follows the sync of the segments. Indexes can be rebuilt, so failing to write them does not
// keep the state from being recorded. That lets retention free a full disk.
func (f *flushing) writeIndexes(sync bool) {
	store, newNames := f.log.store, false
	var err error
	for i := range f.views {
		for kind, x := range f.views[i].indexes {
			if err == nil && (!x.exists || len(x.tail) > 0) {
				err = f.views[i].writeIndex(store.fs, kind, sync)
				// An empty index is there for Kafka's tools only, and can be lost.
				f.newEntries, newNames = f.newEntries || len(x.tail) > 0, newNames || x.stored.Bytes == 0 && len(x.tail) > 0
			}
		}
	}
	if err == nil && newNames && sync {
		err = store.fs.SyncDir(f.log.dir)
	}
	store.report("cannot write an index, which stays in memory", store.check(err), "partition", f.log.name)
	f.indexed = err == nil
}

// save is a checkpoint of this log alone: it flushes, records the state in the journal, and
// then deletes the files of unwanted segments, if any are. The caller holds maintainMu.
func (l *Log) save(unwanted func(base int64) bool) error {
	if err := l.flush(); err != nil {
		return err
	}
	l.mu.Lock()
	saved := l.saved
	l.mu.Unlock()
	l.store.journal.addState(saved)
	if err := l.store.journal.commit(); err != nil || unwanted == nil {
		return err
	}
	names, err := l.store.fs.List(l.dir)
	if err != nil {
		return err
	}
	return l.deleteFiles(names, unwanted)
}

// maintain runs work under maintainMu, unless the log cannot be used.
func (l *Log) maintain(work func() error) error {
	l.maintainMu.Lock()
	defer l.maintainMu.Unlock()
	l.mu.Lock()
	err := l.unusable()
	l.mu.Unlock()
	if err == nil {
		err = l.store.check(work())
		l.suspectFile(err)
	}
	return err
}

// Sync makes everything that has been appended durable, whatever the fsync policy.
func (l *Log) Sync() error { return l.maintain(l.syncFiles) }
