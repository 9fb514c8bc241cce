package engine

import (
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"slices"
	"sync"

	"github.com/weir-mq/weir/wire/record"
)

// An Entry is a checked batch on its way into a log, and what became of it.
type Entry struct {
	Batch record.Batch
	// Guard is needed by a batch that opens a transaction.
	Guard Guard
	// Base and End are the batch's first offset and the one after its last, and Timestamp
	// is its highest. For a producer's retry they are the original's.
	Base, End, Timestamp int64
	// Err is why the batch was refused.
	Err error
}

// A run is the batches of one vectored write. Nothing in the log changes until the write
// has succeeded.
type run struct {
	batches   [][]byte
	bytes     int64
	end       int64
	producers []producer // as they will be after the write
}

var runs = sync.Pool{New: func() any { return new(run) }}

// Append gives the entries' batches their offsets and the leader epoch, in place, and writes
// them at the log's end. It returns how many entries it has settled. With ErrWouldBlock the
// rest can follow after Prepare; with any other error none of the rest is stored.
func (l *Log) Append(entries []Entry, epoch int32, nowMs int64) (settled int, err error) {
	return l.append(entries, nowMs, func(r *run, e *Entry) bool {
		e.Batch.SetBaseOffset(r.end)
		e.Batch.SetLeaderEpoch(max(epoch, l.epochs.last())) // one that fell would pass for damage
		return e.Batch.ProducerID() < 0 || l.admitProduced(r, e)
	})
}

// AppendCopies is Append for batches that a leader has stored: they keep their offsets,
// which may leave gaps, and are not judged as producers' batches again.
func (l *Log) AppendCopies(entries []Entry, nowMs int64) (settled int, err error) {
	return l.append(entries, nowMs, func(r *run, e *Entry) bool {
		if b := e.Batch; b.BaseOffset() < r.end || b.LastOffset() < b.BaseOffset() {
			e.Err = fmt.Errorf("a batch of offsets %d to %d cannot follow offset %d", b.BaseOffset(), b.LastOffset(), r.end-1)
		}
		return e.Err == nil
	})
}

func (l *Log) append(entries []Entry, nowMs int64, admit func(*run, *Entry) bool) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.unusable(); err != nil {
		return 0, err
	}
	active := l.active()
	if active != nil && len(active.Flaws) > 0 { // its file may be short, or gone
		l.wantRoll = true
	}
	if active == nil || l.wantRoll || l.store.reserve.short.Load() {
		return 0, ErrWouldBlock
	}
	file := active.file.tryAcquire()
	if file == nil {
		return 0, ErrWouldBlock
	}
	defer file.Release()

	r := runs.Get().(*run)
	defer r.recycle()
	r.end = l.end
	settled := 0
	for ; settled < len(entries); settled++ {
		e := &entries[settled]
		if e.Err = nil; !admit(r, e) {
			continue
		}
		if !l.fits(active, r, e.Batch, nowMs) {
			l.wantRoll = true
			break
		}
		e.Base, e.End, e.Timestamp = e.Batch.BaseOffset(), e.Batch.LastOffset()+1, e.Batch.MaxTimestamp()
		r.add(e.Batch, l.producers, nowMs)
	}

	if len(r.batches) > 0 {
		position, first := active.Size, l.end
		l.reserve(active, file.value, r.bytes)
		if err := file.value.WriteAt(position, r.batches...); err != nil {
			// Whole batches may have got through. They go, and the cut is synced with the
			// next append, or recovery could take them for part of the log.
			if cutErr := file.value.Truncate(position); cutErr != nil {
				l.store.fail(errors.Join(err, cutErr))
			}
			l.openHole(first)
			l.wantRoll, l.dirty = false, true
			return 0, err
		}
		for _, b := range r.batches {
			l.note(active, b, nowMs)
		}
		l.secure(active.Base, position, first, r)
		l.paceWriteBack(active)
		l.countAppend(r.bytes)
		l.store.noteAppend(nowMs)
	}
	if l.wantRoll {
		return settled, ErrWouldBlock
	}
	return settled, nil
}

// admitProduced says whether an idempotent producer's batch is to be written. If not, the
// entry has its original's offsets or an error.
func (l *Log) admitProduced(r *run, e *Entry) bool {
	b := e.Batch
	p := r.producer(b.ProducerID())
	if p == nil {
		p = l.producers[b.ProducerID()]
	}
	if p == nil {
		// It may have expired, so as in Kafka any sequence will do.
		p = newProducer(b.ProducerID())
		p.Epoch, p.NextSequence = b.ProducerEpoch(), anySequence
	}
	if original, ok := p.original(b); ok {
		e.Base, e.End, e.Timestamp = original.Offset, original.Offset+int64(original.Records), original.Timestamp
		return false
	}
	e.Err = p.check(b, e.Guard)
	return e.Err == nil
}

var jitterSeed = maphash.MakeSeed()

// fits says whether the batch may follow the run in the segment. An empty one takes any.
func (l *Log) fits(s *segment, r *run, b record.Batch, nowMs int64) bool {
	size, firstStampMs := s.Size+r.bytes, s.FirstStampMs
	if size == 0 {
		return true
	}
	if s.Size == 0 {
		firstStampMs = stamp(r.batches[0], nowMs)
	}
	maxAgeMs := l.settings.SegmentMs
	if l.settings.Compact {
		maxAgeMs = min(maxAgeMs, l.settings.MaxCompactionLagMs)
	}
	if jitter := min(l.settings.SegmentJitterMs, maxAgeMs); jitter > 0 {
		maxAgeMs -= int64(maphash.Comparable(jitterSeed, s) % uint64(jitter))
	}
	return size+int64(b.Size()) <= min(l.settings.SegmentBytes, math.MaxInt32) &&
		b.LastOffset()-s.Base <= math.MaxInt32 &&
		stamp(b, nowMs)-firstStampMs <= maxAgeMs &&
		max(s.indexes[offsetIndex].size(), s.indexes[timeIndex].size()) < l.settings.SegmentIndexBytes
}

// note takes in a batch that stands at the end of the last segment. Appends and recovery
// both build the log's state with it.
func (l *Log) note(active *segment, b record.Batch, nowMs int64) {
	if len(l.recent) == maxRecent {
		l.recent = slices.Delete(l.recent, 0, maxRecent/2)
	}
	l.recent = append(l.recent, boundary{l.end, active.Size})
	active.note(b, l.indexInterval, nowMs)
	if a, ok := l.ledger.note(b); ok {
		active.noteAbort(a)
	}
	l.ledger.release(l.Committed())
	l.epochs = l.epochs.with(b.LeaderEpoch(), b.BaseOffset())
	if id := b.ProducerID(); id >= 0 {
		l.producers.get(id, l.store.settings.MaxProducersPerPartition).note(b, nowMs)
	}
	l.end, l.dirty = b.LastOffset()+1, true
}

func (r *run) producer(id int64) *producer {
	for i := range r.producers {
		if r.producers[i].ID == id {
			return &r.producers[i]
		}
	}
	return nil
}

func (r *run) add(b record.Batch, stored producers, nowMs int64) {
	r.batches = append(r.batches, b)
	r.bytes += int64(len(b))
	r.end = b.LastOffset() + 1
	id := b.ProducerID()
	if id < 0 {
		return
	}
	p := r.producer(id)
	if p == nil {
		r.producers = append(r.producers, *newProducer(id))
		p = &r.producers[len(r.producers)-1]
		if known := stored[id]; known != nil {
			*p = *known
		}
	}
	p.note(b, nowMs)
}

func (r *run) recycle() {
	clear(r.batches)
	*r = run{batches: r.batches[:0], producers: r.producers[:0]}
	runs.Put(r)
}
