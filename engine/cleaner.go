package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir-mq/weir/internal/coder"
)

const (
	// minBackoff keeps a cleaner that is told never to rest from spinning.
	minBackoff = 10 * time.Millisecond
	// damageBackoff is how long the cleaner leaves alone a log in which it has met damage.
	damageBackoff = time.Hour
	// copyPatience is how long purges wait for a replica that has stopped copying.
	copyPatience = time.Minute
)

// compactionState is what a log records of its compactions.
type compactionState struct {
	// CleanEnd is the offset below which no two records have the same key.
	CleanEnd int64
	// HorizonMs is the latest delete horizon that a tombstone or marker waits for, or 0.
	HorizonMs int64
	// Purged is as in Offsets.
	Purged int64
}

func (s *compactionState) code(c *coder.Coder) {
	coder.Numbers(c, &s.CleanEnd, &s.HorizonMs, &s.Purged)
}

func (s *Store) startCleaner() {
	again := make(chan struct{}, 1)
	s.every(max(s.settings.Cleaner.Backoff, minBackoff), again, "cannot compact", func() error {
		compacted, err := s.Compact()
		if compacted > 0 && len(again) == 0 {
			again <- struct{}{}
		}
		return err
	})
}

// Compact makes one pass over each log that is due, the dirtiest first, and returns how many
// passes it finished. The store also does this by itself.
func (s *Store) Compact() (compacted int, err error) {
	s.cleanMu.Lock()
	defer s.cleanMu.Unlock()
	type candidate struct {
		log   *Log
		ratio float64
	}
	var due []candidate
	blame := func(l *Log, cause error) {
		if l.suspectFile(cause); cause != nil && !errors.Is(cause, ErrRemoved) {
			err = errors.Join(err, fmt.Errorf("%s: %w", l.name, cause))
		}
	}
	for _, l := range s.Logs() {
		blame(l, l.rollForCompaction(time.Now().UnixMilli()))
		l.mu.Lock()
		if _, ratio, ok := l.cleanable(time.Now().UnixMilli()); ok {
			due = append(due, candidate{l, ratio})
		}
		l.mu.Unlock()
	}
	slices.SortFunc(due, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.ratio, a.ratio), cmp.Compare(a.log.dir, b.log.dir))
	})
	for _, c := range due {
		done, cause := c.log.compact()
		if blame(c.log, cause); done {
			compacted++
		}
	}
	return compacted, err
}

// compacts says whether the cleaner has any business with the log. The caller holds the lock.
func (l *Log) compacts(nowMs int64) bool {
	return l.settings != nil && l.settings.Compact && l.unusable() == nil && len(l.segments) > 0 && nowMs >= l.cleanAfterMs
}

// overdue says whether a segment has a record that max.compaction.lag.ms lets wait no longer.
func (l *Log) overdue(s *segment, nowMs int64) bool {
	return s.Size > 0 && nowMs-s.FirstStampMs > l.settings.MaxCompactionLagMs
}

// rollForCompaction seals the last segment if it is overdue, which no append may come to do.
func (l *Log) rollForCompaction(nowMs int64) error {
	l.mu.Lock()
	roll := l.compacts(nowMs) && l.overdue(l.active(), nowMs)
	l.wantRoll = l.wantRoll || roll
	l.mu.Unlock()
	if !roll {
		return nil
	}
	return l.Prepare()
}

// cleanable returns how many segments may be compacted, how much of them is dirty, and whether
// that is due. The caller holds the lock.
func (l *Log) cleanable(nowMs int64) (count int, ratio float64, due bool) {
	if !l.compacts(nowMs) {
		return 0, 0, false
	}
	var bytes, dirtyBytes int64
	stable, minLagMs := l.lastStable(), l.settings.MinCompactionLagMs
	for ; count < len(l.segments)-1 && l.segmentEnd(count) <= stable; count++ {
		s := l.segments[count]
		if len(s.Flaws) > 0 {
			break
		}
		if l.segmentEnd(count) > l.compaction.CleanEnd {
			if minLagMs > 0 && nowMs-s.lastStampMs() < minLagMs {
				break
			}
			dirtyBytes, due = dirtyBytes+s.Size, due || l.overdue(s, nowMs)
		}
		bytes += s.Size
	}
	ratio = float64(dirtyBytes) / float64(max(bytes, 1))
	// A log that nobody writes to gets one more pass, for all the tombstones that it has.
	expired := l.compaction.HorizonMs > 0 && nowMs >= max(l.compaction.HorizonMs, l.purgeAfterMs)
	// What is stable can lag behind what is clean, after a restart or a truncation.
	ready := count > 0 && l.segmentEnd(count-1) >= l.compaction.CleanEnd
	return count, ratio, ready && (due || expired || ratio > l.settings.MinCleanableRatio)
}

// NoteCopy says that a replica is copying the log, and has got to offset. While that is in the
// compacted part, tombstones and markers are kept: each purge would make the replica start over.
func (l *Log) NoteCopy(offset, nowMs int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if offset < max(l.compaction.CleanEnd, l.compaction.Purged) {
		l.purgeAfterMs = nowMs + copyPatience.Milliseconds()
	}
}

// AdoptPurged durably sets Purged to that of the log from which this one is copied. The log must
// have been appended to or restarted before.
func (l *Log) AdoptPurged(offset int64) error {
	return l.maintain(func() error {
		l.mu.Lock()
		before := l.compaction.Purged
		l.compaction.Purged, l.dirty = offset, true
		l.mu.Unlock()
		err := l.save(nil)
		if err != nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.compaction.Purged, l.dirty = before, true
		}
		return err
	})
}
