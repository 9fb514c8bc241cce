package engine

import (
	"errors"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/weir-mq/weir/engine/disk"
	"github.com/weir-mq/weir/internal/config"
)

const (
	noHole = math.MaxInt64
	// syncRetryDelay follows a sync that could not even start, for want of a descriptor.
	syncRetryDelay = 100 * time.Millisecond
)

// durability tracks how much of a log is on disk. All its numbers are offsets, and the
// log's lock guards it.
type durability struct {
	// synced is the prefix that a power cut would leave.
	synced int64
	// durable is the prefix that the fsync policy counts as safe: the end, unless an append
	// is waiting for its sync.
	durable int64
	// awaited is the end of the last append that has to be synced before it counts, and
	// wanted how far a timer has asked for a sync.
	awaited, wanted int64
	// journaled and filesSynced are how far each way of syncing has got.
	journaled, filesSynced int64
	// hole is the first append that the journal lacks and that no finished sync of the
	// files has covered; the journal's progress counts only up to it. nextHole is the same
	// for appends since the latest sync began.
	hole, nextHole int64

	folderDirty bool // the folder has names that are not synced
	newFolder   bool // nor is the folder itself
	syncing     bool // a goroutine is in syncLoop
	timer       *time.Timer
	window      syncWindow // belongs to that goroutine
}

// resetDurability starts afresh from a log that is wholly on disk.
func (l *Log) resetDurability() {
	l.synced, l.durable, l.filesSynced, l.journaled = l.end, l.end, l.end, l.end
	l.awaited, l.wanted = 0, 0
	l.hole, l.nextHole = noHole, noHole
}

func (d *durability) openHole(offset int64) {
	d.hole, d.nextHole = min(d.hole, offset), min(d.nextHole, offset)
}

// secure starts a run that was just written on its way to the disk, as the policy asks.
//
// A run that opens a leader epoch is synced under every policy, unless nothing precedes it. Its batch is what ranks
// the replica in an election, and a power cut that took it would let a worse log replace the records before it.
func (l *Log) secure(segmentBase, position, first int64, r *run) {
	settings := l.settings
	mustSync := settings.Fsync == config.FsyncAlways || settings.FlushMs == 0 || l.epochs.lastStart() >= max(first, 1) ||
		l.end-max(l.synced, l.awaited) >= settings.FlushMessages
	if !mustSync {
		l.openHole(first)
		l.armTimer()
		l.advance()
		return
	}

	l.awaited = l.end
	entry := journalEntry{Stream: l.stream, Segment: segmentBase, Position: position, End: l.end, Synced: min(l.end, l.hole)}
	if !l.store.journal.addRun(l, entry, r) {
		l.openHole(first)
	}
	l.startSync()
}

// armTimer sees to it that unsynced appends are synced within the policy's interval.
func (l *Log) armTimer() {
	delayMs := l.settings.FlushMs
	if l.settings.Fsync == config.FsyncInterval {
		delayMs = min(delayMs, l.settings.FsyncIntervalMs)
	}
	if l.timer != nil || delayMs >= l.store.settings.CheckpointInterval.Milliseconds() {
		return
	}
	l.timer = time.AfterFunc(time.Duration(delayMs)*time.Millisecond, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.timer, l.wanted = nil, l.end
		l.startSync()
	})
}

// advance works out the marks anew, and says whether durable has risen.
func (l *Log) advance() bool {
	l.synced = max(l.synced, min(max(l.journaled, l.filesSynced), l.hole))
	before := l.durable
	if l.synced >= l.awaited {
		l.durable = l.end
	} else {
		l.durable = max(l.durable, l.synced)
	}
	return l.durable > before
}

// progress applies the news of a finished sync, and tells the observer.
func (l *Log) progress(apply func()) {
	l.mu.Lock()
	apply()
	risen, observer := l.advance(), l.observer
	l.mu.Unlock()
	if risen && observer != nil {
		observer()
	}
}

// journalSynced is called when the journal has the log's appends up to end.
func (l *Log) journalSynced(stream, end int64) {
	l.progress(func() {
		if stream == l.stream {
			l.journaled = max(l.journaled, end)
		}
	})
}

func (l *Log) needsSync() bool { return l.hole < max(l.awaited, l.wanted) && l.unusable() == nil }

func (l *Log) startSync() {
	if !l.syncing && l.needsSync() {
		l.syncing = l.store.background(l.syncLoop)
	}
}

// syncLoop is the group commit of large appends: each round serves all that came during
// the one before.
func (l *Log) syncLoop() {
	for more := true; more; {
		l.window.await(l.store.settings.SyncWindow)
		l.store.syncSlots <- struct{}{}
		err := l.syncFiles()
		<-l.store.syncSlots

		l.mu.Lock()
		more = l.needsSync()
		l.syncing = more
		l.mu.Unlock()
		if more && err != nil {
			l.store.report("cannot start a sync", err, "partition", l.name)
			time.Sleep(syncRetryDelay)
		}
	}
}

// syncFiles makes everything that has been appended durable in the log's own files.
func (l *Log) syncFiles() error {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	if err := l.store.failure(); err != nil {
		return err
	}

	type unsynced struct {
		*segment
		size int64
		lost bool
	}
	var segments []unsynced
	l.mu.Lock()
	target, folderDirty, newFolder := l.end, l.folderDirty, l.newFolder
	for i, s := range slices.Backward(l.segments) {
		// One that reaches the hole is synced even if it has not grown: it may have been cut.
		if s.syncedSize < s.Size || l.hole <= l.segmentEnd(i) {
			segments = append(segments, unsynced{s, s.Size, s.isLost()})
		}
		if s.Base < l.filesSynced {
			break
		}
	}
	l.nextHole, l.folderDirty, l.newFolder = noHole, false, false
	l.mu.Unlock()

	var err error
	for _, s := range segments {
		if syncErr := l.store.syncSegment(s.segment); !s.lost || !isDamage(syncErr) {
			l.suspectFile(syncErr)
			err = errors.Join(err, syncErr)
		}
	}
	if newFolder {
		err = errors.Join(err, l.store.syncFile(filepath.Join(l.dir, partitionFile)), l.store.fs.SyncDir(l.store.dir))
	}
	if newFolder || folderDirty {
		err = errors.Join(err, l.store.fs.SyncDir(l.dir))
	}

	err = l.store.check(err)
	l.progress(func() {
		if err != nil {
			l.folderDirty, l.newFolder = l.folderDirty || folderDirty, l.newFolder || newFolder
			return
		}
		for _, s := range segments {
			s.syncedSize = s.size
		}
		if target > l.filesSynced {
			l.store.journal.addMark(l, target)
		}
		l.filesSynced, l.hole = target, l.nextHole
	})
	return err
}

func (s *Store) syncSegment(seg *segment) error {
	file, err := s.openSegment(seg)
	if err != nil {
		return missingAsDamage(seg.path(), err)
	}
	defer file.Release()
	return file.value.Sync()
}

func (s *Store) syncFile(path string) error {
	file, err := s.fs.Open(path)
	if err != nil {
		return err
	}
	defer disk.Drop(file)
	return file.Sync()
}
