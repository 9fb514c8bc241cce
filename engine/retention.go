package engine

import "slices"

// DeleteBefore durably raises the log's start to offset, which must not be past its end, and
// deletes the segments that lie wholly before it.
func (l *Log) DeleteBefore(offset int64) error {
	return l.maintain(func() error { return l.deleteBefore(offset) })
}

func (l *Log) deleteBefore(offset int64) error {
	l.mu.Lock()
	done, beyond := offset <= l.deletedBefore, offset > l.end
	l.mu.Unlock()
	switch {
	case done:
		return nil
	case beyond:
		return ErrOutOfRange
	}
	// Until the new start is recorded, recovery needs the old segments whole to reach the
	// later ones.
	if err := l.syncFiles(); err != nil {
		return err
	}

	l.mu.Lock()
	offset = max(offset, l.start)
	count := 0
	for count < len(l.segments) && l.segments[count].Base < offset && l.segmentEnd(count) <= offset {
		count++
	}
	dropped := slices.Clone(l.segments[:count])
	l.segments = slices.Delete(l.segments, 0, count)
	l.start, l.epochs, l.dirty = offset, l.epochs.since(offset), true
	l.mu.Unlock()
	l.store.retire(dropped)

	if err := l.save(func(base int64) bool { return base < offset && l.lacks(base) }); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.deletedBefore = offset
	return nil
}

// Retain deletes the segments that are past their topic's retention by time or by size, and
// forgets the producers that have expired. The store also does this by itself.
func (s *Store) Retain(nowMs int64) error {
	due := slices.DeleteFunc(s.Logs(), func(l *Log) bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.settings == nil || l.err != nil {
			return true
		}
		if l.producers.expire(nowMs - s.settings.ProducerIDExpiration.Milliseconds()) {
			l.dirty = true
		}
		return l.retainedFrom(nowMs) <= l.deletedBefore
	})
	return s.eachLog(due, func(l *Log) error {
		return l.maintain(func() error {
			l.mu.Lock()
			offset := l.retainedFrom(nowMs)
			l.mu.Unlock()
			return l.deleteBefore(offset)
		})
	})
}

// retainedFrom returns where the first segment that retention keeps begins. The caller
// holds the lock.
func (l *Log) retainedFrom(nowMs int64) int64 {
	settings, from, size := l.settings, l.start, l.size()
	if !settings.Delete {
		return from
	}
	for i, s := range l.segments {
		size -= s.Size
		tooOld := settings.RetentionMs >= 0 && nowMs-s.lastStampMs() > settings.RetentionMs
		tooMuch := settings.RetentionBytes >= 0 && size >= settings.RetentionBytes
		if !tooOld && !tooMuch || l.segmentEnd(i) > l.Committed() {
			break
		}
		from = l.segmentEnd(i)
	}
	return from
}
