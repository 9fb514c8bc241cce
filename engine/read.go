package engine

import (
	"errors"
	"sort"

	"github.com/weir-mq/weir/engine/disk"
	"github.com/weir-mq/weir/internal/filerange"
)

// maxRecent is how many batch boundaries a log remembers, so that readers who keep up are
// served without a look at the index or the file.
const maxRecent = 64

// A boundary is where a batch starts, and the log's end offset before it.
type boundary struct{ offset, position int64 }

// A Query asks for the batches from the one that holds Offset up to, and not including, the
// one that holds Limit.
type Query struct {
	Offset, Limit int64
	// Enough, if positive, leaves out the batches that start there or later, but never the first. The slice's
	// End is then no further than Enough or the end of its last batch.
	Enough   int64
	MaxBytes int64
	// AtLeastOne lets the first batch exceed MaxBytes.
	AtLeastOne bool
	MayBlock   bool
	// ForCopy keeps a slice to one leader epoch, and takes its End from none of its own batches. With
	// those two, a copy can check what no CRC covers. Wary takes neither the first batch's offset nor the
	// file's size on trust. It is for a copy that has no earlier batch, or whose last try may have broken off.
	ForCopy, Wary bool
}

// A Slice is whole batches from one segment. Its holder must release the Range.
type Slice struct {
	filerange.Range
	// End, if there are batches, is above all their offsets and not above the query's Limit. Unless the
	// query has Enough or ForCopy, it may lie in the next batch.
	End int64
	// More says that further batches were there to be read.
	More bool
	// Epoch is the leader epoch of the batches, if they are for a copy.
	Epoch int32
}

// segmentFile is a reference to an open segment, as a filerange.File.
type segmentFile struct{ *shared[disk.File] }

func (f segmentFile) ReadAt(p []byte, position int64) (int, error) {
	return f.value.ReadAt(p, position)
}
func (f segmentFile) Fd() uintptr { return f.value.Fd() }

func (f segmentFile) Suspect() {
	at := f.origin.Load()
	at.log.Suspect(at.offset)
}

// Read returns the batches that a query asks for. There are none at the limit. They stop short of a
// flaw, and a query that starts in one gets its damage.
func (l *Log) Read(q Query) (Slice, error) {
	for limit := q.Limit; ; {
		l.mu.Lock()
		err := l.unreadable()
		if err == nil && (q.Offset < l.start || q.Offset > l.end) {
			err = ErrOutOfRange
		}
		if limit = min(limit, l.end); err != nil || q.Offset >= limit {
			l.mu.Unlock()
			return Slice{}, err
		}
		var epoch int32
		if q.Limit = limit; q.ForCopy {
			begun := len(l.epochs.before(q.Offset + 1))
			if epoch = l.epochs[:begun].last(); begun < len(l.epochs) {
				q.Limit = min(limit, l.epochs[begun].Offset)
			}
		}
		i := l.segmentAt(q.Offset)
		v := l.viewAt(i)
		v.warm, v.flushedEnd = q.Offset >= l.savedEnd, l.savedEnd
		from, to := int64(-1), int64(-1)
		if i == len(l.segments)-1 && !q.Wary {
			from, to = l.recentPosition(q.Offset), l.recentPosition(q.Limit)
		}
		l.mu.Unlock()
		if q.Limit >= v.end {
			to = v.Size
		}

		if f := v.flawFrom(q.Offset); f != nil && f.From <= q.Offset {
			return Slice{}, f.in(v.path())
		} else if f != nil && f.From <= q.Limit {
			q.Limit, to = f.From, f.Position
		}
		slice, err := v.read(q, from, to)
		switch next := min(v.end, q.Limit); {
		case err == nil && slice.Length == 0 && !slice.More && next < limit:
			q.Offset = next // only a gap lies before it
		case err == nil, errors.Is(err, ErrWouldBlock):
			slice.Epoch = epoch
			return slice, err
		default:
			if err = v.recover(err); err != nil {
				return Slice{}, err
			}
		}
	}
}

// recentPosition returns where the batch that holds offset starts, or -1 if it is not recent.
func (l *Log) recentPosition(offset int64) int64 {
	i := sort.Search(len(l.recent), func(i int) bool { return l.recent[i].offset > offset })
	if i == 0 {
		return -1
	}
	return l.recent[i-1].position
}

// read answers a query, given the positions of its offset and limit where they are known.
func (v *view) read(q Query, from, to int64) (slice Slice, err error) {
	if v.warm {
		v.open = v.file.tryAcquire()
	}
	if v.open == nil {
		if !q.MayBlock {
			return Slice{}, ErrWouldBlock
		}
		if err := v.acquire(); err != nil {
			return Slice{}, err
		}
	}
	defer func() {
		if slice.Length == 0 {
			v.open.Release()
		}
	}()

	if q.Wary {
		if _, err := v.fileSize(v.open.value); err != nil {
			return Slice{}, err
		}
	}
	if from < 0 {
		if from, err = v.positionOf(q.Offset); err != nil {
			return Slice{}, err
		}
	}
	if to < 0 {
		if to, err = v.positionOf(q.Limit); err != nil {
			return Slice{}, err
		}
	}
	more, end := to > from && q.Limit > v.end, min(q.Limit, v.end)
	if q.Enough > 0 && q.Enough < end && to > from {
		all := to
		if to, end, err = v.boundaryAfter(q, from, to); err != nil {
			return Slice{}, err
		}
		more = more || to < all
	}
	if to-from > q.MaxBytes {
		more = true
		if to, end, err = v.boundaryWithin(q, from, to, end); err != nil {
			return Slice{}, err
		}
	}
	if to == from {
		return Slice{More: more}, nil
	}
	if !v.warm {
		v.readAhead(to)
	}
	if v.open.origin.Load() == nil {
		v.open.origin.Store(&suspect{v.log, v.Base})
	}
	return Slice{filerange.Range{File: segmentFile{v.open}, Offset: from, Length: to - from, Cold: !v.warm}, end, more, 0}, nil
}
