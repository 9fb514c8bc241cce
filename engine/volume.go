package engine

import (
	"slices"
	"time"
)

const (
	// manyLogs is how many it takes for one sync of the volume to beat a sync of each, even
	// though it also waits for whatever else is written there.
	manyLogs = 256
	// restTime is how long after its last append a log is expected to see none during a sync.
	restTime = time.Second
	// untouched stands in a log's nextHole during a sync of the volume. Whatever that sync might
	// not cover replaces it: a new hole, a truncation, or a sync of the log's own.
	untouched = noHole - 1
)

// A standstill is where a log stood when a sync of the volume began.
type standstill struct {
	log    *Log
	active *segment
	end    int64
}

// syncTogether saves many logs their own syncs, with one of the whole volume. It holds none of
// them up: one that changes meanwhile is left as it was, so each has still to be asked to sync.
// Only one call may run at a time.
func (s *Store) syncTogether(logs []*Log) error {
	if s.volume == nil || !s.eagerVolume && s.countResting(logs) < manyLogs {
		return nil
	}
	var still []standstill
	for _, l := range logs {
		if at, ok := l.standstill(); ok {
			still = append(still, at)
		}
	}
	if err := s.check(s.volume.Sync()); err != nil {
		s.dropUnwritten(logs)
		return err
	}
	for _, at := range still {
		at.log.progress(at.markSynced)
	}
	return nil
}

// countResting returns how many of the logs are unlikely to be appended to soon.
func (s *Store) countResting(logs []*Log) (count int) {
	if !s.serving.Load() {
		return len(logs)
	}
	sinceMs := time.Now().Add(-restTime).UnixMilli()
	for _, l := range logs {
		l.mu.Lock()
		if active := l.active(); active != nil && active.LastWriteMs < sinceMs {
			count++
		}
		l.mu.Unlock()
	}
	return count
}

// standstill passes over a log that is being maintained or synced.
func (l *Log) standstill() (at standstill, ok bool) {
	if !l.maintainMu.TryLock() {
		return at, false
	}
	defer l.maintainMu.Unlock()
	if !l.syncMu.TryLock() {
		return at, false
	}
	defer l.syncMu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.nextHole = untouched
	return standstill{l, l.active(), l.end}, l.saved != nil && l.err == nil
}

// markSynced does what a sync of the log's own would have. The caller holds the log's lock.
func (at standstill) markSynced() {
	l := at.log
	if l.nextHole != untouched || l.active() != at.active || l.end != at.end || l.err != nil || l.store.failure() != nil {
		return
	}
	for _, s := range l.segments {
		s.syncedSize = s.Size
	}
	if l.hole < l.end {
		l.store.journal.addMark(l, l.end)
	}
	l.filesSynced, l.hole, l.folderDirty, l.newFolder = l.end, noHole, false, false
}

// dropUnwritten follows a failed sync of the volume, which does not say what it lost. A file
// whose own sync fails leaves the page cache, so that the next recovery sees what the disk has.
func (s *Store) dropUnwritten(logs []*Log) {
	for _, l := range logs {
		l.mu.Lock()
		unsynced := slices.DeleteFunc(slices.Clone(l.segments), func(s *segment) bool { return s.syncedSize == s.Size })
		l.mu.Unlock()
		for _, seg := range unsynced {
			_ = s.syncSegment(seg) // the store has failed already
		}
	}
}
