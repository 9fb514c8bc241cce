package engine

import (
	"cmp"
	"slices"
	"time"
)

const (
	// manyLogs is how many it takes for one sync of the volume to beat a sync of each, even
	// though it also waits for whatever else is written there.
	manyLogs = 256
	// maxLogsTogether bounds how many wait for the same syncs, and so how long one is kept from maintenance.
	maxLogsTogether = 2048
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

func (s *Store) syncsTogether(logs []*Log) bool {
	return s.volume != nil && (s.eagerVolume || len(logs) >= manyLogs)
}

// flushTogether flushes many logs with two syncs of the whole volume, one for their segments and one for
// their indexes. It holds up no append. It returns the logs that have still to flush by themselves.
func (s *Store) flushTogether(logs []*Log) (rest []*Log, err error) {
	if !s.syncsTogether(logs) {
		return logs, nil
	}
	var held []*Log
	flushes := map[*Log]*flushing{}
	for _, l := range logs {
		if _, err := l.Offsets(); err != nil || !l.maintainMu.TryLock() {
			rest = append(rest, l)
		} else if flushes[l] = l.beginFlush(); flushes[l] != nil {
			held = append(held, l)
		} else {
			l.maintainMu.Unlock()
		}
	}
	if err = s.syncTogether(held); err == nil {
		err = s.eachLog(held, func(l *Log) error {
			flushes[l].writeIndexes(false)
			return nil
		})
	}
	if err == nil && slices.ContainsFunc(held, func(l *Log) bool { return flushes[l].newEntries }) {
		err = s.syncVolume()
	}
	for _, l := range held {
		err = cmp.Or(err, flushes[l].finish(err))
		l.maintainMu.Unlock()
	}
	return rest, err
}

func (s *Store) syncVolume() error {
	defer s.syncs.AddSince(time.Now())
	return s.check(s.volume.Sync())
}

// syncTogether syncs the whole volume, and notes that in the logs, which nothing may maintain meanwhile.
// One that changes meanwhile is left as it was. Only one call may run at a time.
func (s *Store) syncTogether(logs []*Log) error {
	var still []standstill
	for _, l := range logs {
		if at, ok := l.standstill(); ok {
			still = append(still, at)
		}
	}
	if err := s.syncVolume(); err != nil {
		s.dropUnwritten(logs)
		return err
	}
	for _, at := range still {
		at.log.progress(at.markSynced)
	}
	return nil
}

// standstill passes over a log that is being synced.
func (l *Log) standstill() (at standstill, ok bool) {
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
