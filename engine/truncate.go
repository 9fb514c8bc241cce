package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weir-mq/weir/wire/record"
)

// Truncate removes the batch that holds offset and all that follow, durably. An offset
// before the log's start empties the log and starts it there. No append may run meanwhile.
func (l *Log) Truncate(offset int64) error {
	return l.rewrite(func() error {
		l.mu.Lock()
		start, end, indexInterval, open := l.start, l.end, l.indexInterval, slices.Clone(l.ledger.open)
		var views []view
		for i := max(l.segmentAt(offset), 0); i < len(l.segments); i++ {
			views = append(views, l.viewAt(i))
		}
		l.mu.Unlock()
		if offset >= end {
			return nil
		}
		if offset < start {
			return l.restart(offset)
		}

		c := cut{end: offset, open: open, losses: map[int64][]record.Batch{}}
		for i := range views {
			if err := c.survey(&views[i], i == 0); err != nil {
				return err
			}
		}
		if err := c.keep(&views[0], indexInterval); err != nil {
			return err
		}
		return l.replaceTail(c.kept, func() { c.apply(l) })
	})
}

// Restart empties the log and starts it again at offset, durably. No append may run meanwhile.
func (l *Log) Restart(offset int64) error {
	return l.rewrite(func() error { return l.restart(offset) })
}

func (l *Log) restart(offset int64) error {
	if err := l.ensureFolder(); err != nil {
		return err
	}
	return l.replaceTail(nil, func() {
		l.start, l.end, l.epochs, l.producers = offset, offset, nil, nil
		l.ledger, l.compaction = ledger{}, compactionState{}
	})
}

// rewrite runs work that takes records back. It syncs first, so that the journal's entries
// for this log are not needed again.
func (l *Log) rewrite(work func() error) error {
	return l.maintain(func() error {
		l.rollMu.Lock()
		defer l.rollMu.Unlock()
		if err := l.syncFiles(); err != nil {
			return err
		}
		return work()
	})
}

// A cut is the plan for a truncation.
type cut struct {
	end      int64
	position int64    // in the segment that is cut
	kept     *segment // what stays of that segment
	markers  bool     // some go
	open     []openTransaction
	// losses has, for each producer, the headers of its first batch that goes and, if that has
	// no sequence, of the first that has.
	losses map[int64][]record.Batch
}

// survey reads the headers that a segment loses.
func (c *cut) survey(v *view, isFirst bool) (err error) {
	if err := v.acquire(); err != nil {
		return err
	}
	defer v.open.Release()
	var from int64
	if isFirst {
		if from, err = v.positionOf(c.end); errors.Is(err, errBadIndex) {
			unindexed := *v
			unindexed.indexes = [indexKinds]index{}
			from, err = unindexed.positionOf(c.end)
		}
		if c.position = from; err != nil {
			return err
		}
	}
	scan := v.scan(v.open.value, from)
	for header := range scan.headers() {
		c.end, c.markers = min(c.end, header.BaseOffset()), c.markers || header.IsControl()
		id := header.ProducerID()
		if lost := c.losses[id]; id >= 0 && (lost == nil || lost[len(lost)-1].BaseSequence() < 0 && header.BaseSequence() >= 0) {
			c.losses[id] = append(lost, slices.Clone(header))
		}
	}
	return scan.err
}

// keep works out what stays of the segment that is cut, and which transactions are open after
// it. A marker that goes opens its transaction again, and only a replay finds where that began.
func (c *cut) keep(v *view, indexInterval int64) (err error) {
	if err := v.acquire(); err != nil {
		return err
	}
	defer v.open.Release()
	if !c.markers {
		c.open = slices.DeleteFunc(c.open, func(t openTransaction) bool { return t.FirstOffset >= c.end })
		if c.kept, err = v.prefix(c.position, indexInterval); !errors.Is(err, errBadIndex) {
			return err
		}
	}
	c.kept, c.open, err = v.replay(c.position, indexInterval)
	return err
}

// apply takes the log's state back to the cut. The caller holds the lock.
func (c *cut) apply(l *Log) {
	l.start, l.end, l.epochs = min(l.start, c.end), c.end, l.epochs.before(c.end)
	holds := slices.DeleteFunc(l.ledger.holds, func(h hold) bool { return h.MarkerEnd > c.end })
	l.ledger = newLedger(c.open)
	l.ledger.holds = holds
	for id, lost := range c.losses {
		if p := l.producers[id]; p != nil {
			p.rewind(lost)
		}
	}
	for _, p := range l.producers {
		p.InTransaction = false
	}
	for _, t := range c.open {
		l.producers.get(t.ProducerID, l.store.settings.MaxProducersPerPartition).reopen(t, c.losses[t.ProducerID])
	}
}

// replaceTail makes last, which may be nil, the log's last segment, and has adjust set the
// rest of the state. The new state is recorded before any file is cut. If a crash comes in
// between, recovery finds the old batches after the recorded end and takes them in again.
func (l *Log) replaceTail(last *segment, adjust func()) error {
	l.syncMu.Lock()
	l.mu.Lock()
	keep := 0
	if last != nil {
		keep = l.segmentAt(last.Base)
	}
	dropped := slices.Clone(l.segments[keep:])
	l.segments = slices.Delete(l.segments, keep, len(l.segments))
	var outdated *segment
	if last != nil {
		outdated, dropped = dropped[0], dropped[1:]
		last.syncedSize, last.flushedSize, last.reservedSize, last.writtenBackSize = last.Size, last.Size, 0, 0
		last.Flaws = slices.DeleteFunc(slices.Clone(last.Flaws), func(f Flaw) bool { return f.Position >= last.Size })
		l.segments = append(l.segments, last)
	}
	l.recordedEpoch = max(l.recordedEpoch, l.epochs.last())
	l.durableEpoch = l.recordedEpoch // a crash before the save brings the batches back
	adjust()
	l.compaction.CleanEnd, l.compaction.Purged = min(l.compaction.CleanEnd, l.end), min(l.compaction.Purged, l.end)
	l.stream, l.savedEnd, l.recent, l.wantRoll, l.dirty = l.store.nextRevision(), l.end, nil, false, true
	l.SetCommitted(max(min(l.Committed(), l.end), l.start))
	l.deletedBefore = l.start
	l.resetDurability()
	l.mu.Unlock()
	l.syncMu.Unlock()
	if outdated != nil {
		l.store.retireMaps(outdated.indexes[:]...)
		outdated.keys.retire(l.store)
	}
	l.store.retire(dropped)

	err := l.save(l.lacks)
	if err == nil && last != nil {
		err = errors.Join(l.store.cutSegment(last), l.store.cutKeys(last, true))
	}
	if err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.dirty, l.folderDirty = true, true
		l.err = fmt.Errorf("%s was left half truncated, and is offline until the broker restarts: %w", l.name, err)
	}
	return err
}

// cutSegment durably cuts a segment's file to the segment's size.
func (s *Store) cutSegment(seg *segment) error {
	file, err := s.openSegment(seg)
	if err != nil {
		return err
	}
	defer file.Release()
	if err := file.value.Truncate(seg.Size); err != nil {
		return err
	}
	return file.value.Sync()
}
