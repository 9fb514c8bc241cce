package engine

import (
	"errors"
	"os"
	"time"

	"github.com/weir-mq/weir/engine/disk"
	"github.com/weir-mq/weir/internal/config"
)

// What is in this file changes when the disk does its work, and never what is durable.

const (
	// leastReserveBytes is the least that is worth a call to reserve.
	leastReserveBytes = 256 << 10
	// maxWriteBacks is how many ranges may wait to be written back. Others stay dirty and grow.
	maxWriteBacks = 64
)

// reserve allocates blocks ahead of a write to the last segment, which takes a quarter off the
// cost of a large one. It reserves a quarter of the segment's size at most, so that many small
// partitions take no more space than they need. The caller holds the lock.
func (l *Log) reserve(s *segment, file disk.File, bytes int64) {
	end, most := s.Size+bytes, l.store.settings.PreallocateBytes
	ahead := min(most, end/4, l.settings.SegmentBytes-end)
	if end > s.reservedSize && ahead > 0 && ahead >= min(most, leastReserveBytes) {
		s.reservedSize = end + ahead
		file.Advise(disk.Reserve, s.Size, bytes+ahead)
	}
}

// releaseReserves gives back what sealed segments have not used. The caller holds maintainMu, so
// none of them changes.
func (l *Log) releaseReserves() (err error) {
	var oversized []*segment
	l.mu.Lock()
	for _, s := range l.segments {
		if s.reservedSize > s.Size && s != l.active() && l.err == nil {
			oversized, s.reservedSize = append(oversized, s), 0
		}
	}
	l.mu.Unlock()
	for _, s := range oversized {
		file, openErr := l.store.openSegment(s)
		if err = errors.Join(err, openErr); openErr == nil {
			err = errors.Join(err, file.value.Truncate(s.Size))
			file.Release()
		}
	}
	return err
}

// A writeBack is a range of a segment that the disk should start on.
type writeBack struct {
	file     *slot[disk.File]
	from, to int64
}

// paceWriteBack has a segment written out in steps as it grows. Left to the next checkpoint, it
// would all go at once, and hold up the journal. Under fsync=never the kernel decides, so that memory
// can take a burst that is faster than the disk. The caller holds the lock.
func (l *Log) paceWriteBack(s *segment) {
	from, step := max(s.writtenBackSize, s.syncedSize), l.store.settings.WriteBackBytes
	if step == 0 || s.Size-from < step || l.settings.Fsync == config.FsyncNever {
		return
	}
	// The last page would only be dirtied again.
	to := s.Size - s.Size%int64(os.Getpagesize())
	select {
	case l.store.writeBacks <- writeBack{s.file, from, to}:
		s.writtenBackSize = to
	default:
	}
}

func (s *Store) writeBackLoop() {
	for {
		select {
		case <-s.stop:
			return
		case w := <-s.writeBacks:
			if file := w.file.tryAcquire(); file != nil {
				file.value.Advise(disk.WriteBack, w.from, w.to-w.from)
				file.Release()
			}
		}
	}
}

// readAhead has the disk start on what a reader of old records will ask for next.
func (v *view) readAhead(from int64) {
	if bytes := min(v.log.store.settings.ReadAheadBytes, v.Size-from); bytes > 0 {
		v.open.value.Advise(disk.ReadAhead, from, bytes)
	}
}

// A syncWindow keeps one file's syncs apart, so that each serves more appends. The first after a
// pause does not wait.
type syncWindow struct{ opened time.Time }

func (w *syncWindow) await(length time.Duration) {
	if length > 0 {
		time.Sleep(length - time.Since(w.opened))
		w.opened = time.Now()
	}
}
