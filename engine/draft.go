package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/weir-mq/weir/engine/disk"
	"github.com/weir-mq/weir/wire/record"
)

const (
	draftSuffix = ".draft"
	// draftSyncBytes bounds what a draft leaves for the kernel to write back, behind which the
	// syncs of appends would wait.
	draftSyncBytes = 16 << 20
)

var errDraftTooLarge = errors.New("compressed again, the records no longer fit a segment")

// A draft is a compacted segment on its way into a log. It is written and synced under a name of
// its own. Recording a state that has its revision is the swap: the rename and the deletions that
// follow are done again by recovery, and a draft that no state names is deleted.
type draft struct {
	*segment
	log           *Log
	out           disk.File
	pending       []byte
	indexInterval int64
	nowMs         int64
	swapped       bool

	// mayPurge says that the log's Purged has room to rise, and deferred that it should not yet.
	mayPurge, deferred bool
	purged             int64 // the offset after the last tombstone or marker that was dropped
}

func (s *segment) draftPath() string {
	return segmentPath(s.dir, s.Base, fmt.Sprintf(".%d%s", s.Revision, draftSuffix))
}

// openFile opens the segment's file, under whichever of its two names it has.
func (s *segment) openFile(files disk.FS) (disk.File, error) {
	if s.Revision != 0 {
		if file, err := files.Open(s.draftPath()); !errors.Is(err, fs.ErrNotExist) {
			return file, err
		}
	}
	return files.Open(s.path())
}

func (p *cleaning) newDraft(group []view) (_ *draft, err error) {
	l := p.log
	d := &draft{segment: newSegment(l.dir, group[0].Base), log: l, indexInterval: p.settings.IndexIntervalBytes, nowMs: time.Now().UnixMilli()}
	d.Revision, d.Open, d.OpenFrom = l.store.nextRevision(), slices.Clone(p.after.open), group[0].OpenFrom
	l.mu.Lock()
	d.mayPurge, d.deferred = l.compaction.Purged < l.lastStable(), d.nowMs < l.purgeAfterMs
	l.mu.Unlock()
	d.out, err = l.store.fs.Create(d.draftPath())
	return d, err
}

func (d *draft) add(b record.Batch) error {
	if d.Size+int64(len(b)) > math.MaxInt32 {
		return errDraftTooLarge
	}
	d.note(b, d.indexInterval, d.nowMs)
	if d.pending = append(d.pending, b...); len(d.pending) < bulkWindow {
		return nil
	}
	return d.write(d.Size-d.syncedSize >= draftSyncBytes)
}

func (d *draft) write(sync bool) error {
	err := d.out.WriteAt(d.Size-int64(len(d.pending)), d.pending)
	if d.pending = d.pending[:0]; err == nil && sync {
		err, d.syncedSize = d.log.store.check(d.out.Sync()), d.Size
	}
	return err
}

func (d *draft) close() {
	disk.Drop(d.out)
	if s := d.log.store; !d.swapped {
		s.report("cannot remove an unfinished compaction", s.fs.RemoveAll(d.draftPath()))
	}
}

// swap puts the draft in the place of the segments that it was made from, durably, and has adjust
// note that in the same state. Readers that have the old files open keep them.
func (d *draft) swap(group []view, adjust func(*compactionState)) error {
	if err := d.write(true); err != nil {
		return err
	}
	d.indexMaxTimestamp()
	d.FirstStampMs, d.LastWriteMs = group[0].FirstStampMs, 0
	for _, v := range group {
		d.LastWriteMs = max(d.LastWriteMs, v.lastStampMs())
	}

	l, end := d.log, group[len(group)-1].end
	return l.maintain(func() error {
		// The journal's appends to the old segments must not be needed again, and the draft's name
		// must be on disk before a state is.
		if err := errors.Join(l.syncFiles(), l.store.fs.SyncDir(l.dir)); err != nil {
			return err
		}
		dropped := d.install(group, adjust)
		if dropped == nil {
			return errOvertaken
		}
		l.store.retire(dropped)
		if err := l.save(nil); err != nil {
			return err
		}
		names, err := l.listSettled()
		if err != nil {
			return err
		}
		return l.deleteFiles(names, func(base int64) bool { return base < end && l.lacks(base) })
	})
}

// install returns the segments that the draft has replaced, or nil if they are no longer the log's.
func (d *draft) install(group []view, adjust func(*compactionState)) []*segment {
	l := d.log
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	first := l.segmentAt(d.Base)
	if l.stream != group[0].stream || first < 0 {
		return nil
	}
	dropped := slices.Clone(l.segments[first : first+len(group)])
	l.segments = slices.Replace(l.segments, first, first+len(group), d.segment)
	if adjust(&l.compaction); d.purged > 0 {
		// It rises even for a purge below it, or a follower that has adopted it would miss that.
		l.compaction.Purged = max(l.compaction.Purged+1, d.purged)
	}
	l.dirty, d.swapped = true, true
	return dropped
}

// listSettled gives each draft that is in the log its segment's name, deletes any other, and
// returns the names in the folder. The log's state has been recorded, and no draft is being written.
func (l *Log) listSettled() ([]string, error) {
	names, err := l.store.fs.List(l.dir)
	drafts := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return filepath.Ext(name) != draftSuffix })
	if err != nil || len(drafts) == 0 {
		return names, err
	}
	targets := map[string]string{}
	l.mu.Lock()
	for _, s := range l.segments {
		targets[s.draftPath()] = s.path()
	}
	l.mu.Unlock()
	for _, name := range drafts {
		path := filepath.Join(l.dir, name)
		if target, ok := targets[path]; ok {
			err = l.store.fs.Rename(path, target)
		} else {
			err = l.store.fs.RemoveAll(path)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := l.store.fs.SyncDir(l.dir); err != nil {
		return nil, err
	}
	return l.store.fs.List(l.dir)
}
