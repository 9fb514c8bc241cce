package engine

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/weir-mq/weir/wire/record"
)

// An AbortedTxn tells a consumer to skip a producer's batches, from FirstOffset to its next marker.
type AbortedTxn struct{ ProducerID, FirstOffset int64 }

// An abort is an entry of the aborted index, in the segment that holds its marker.
type abort struct {
	AbortedTxn
	marker int64
	// stable is the last stable offset after the marker. No later entry starts before it.
	stable int64
}

func (e indexEntry) abort() abort {
	field := func(i int) int64 { return int64(binary.BigEndian.Uint64(e[2+8*i:])) }
	return abort{AbortedTxn{field(0), field(1)}, field(2), field(3)}
}

func (s *segment) noteAbort(a abort) {
	tail := &s.indexes[abortIndex].tail
	*tail = append(*tail, 0, 0) // the version
	for _, field := range [...]int64{a.ProducerID, a.FirstOffset, a.marker, a.stable} {
		*tail = binary.BigEndian.AppendUint64(*tail, uint64(field))
	}
	s.AbortEnd = a.marker + 1
}

// Aborted returns the aborted transactions that overlap the offsets from from up to to, by first
// offset. For a Slice that is the query's Offset and the slice's End. It returns ErrOutOfRange
// if retention has passed from, and may have taken entries with it.
func (l *Log) Aborted(from, to int64, mayBlock bool) ([]AbortedTxn, error) {
	var found []AbortedTxn
	err := l.eachAbort(from, to, mayBlock, func(a abort) { found = append(found, a.AbortedTxn) })
	if err != nil {
		return nil, err
	}
	slices.SortFunc(found, func(a, b AbortedTxn) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	return found, nil
}

// eachAbort visits the entries that overlap a range of offsets, in the order of their markers.
func (l *Log) eachAbort(from, to int64, mayBlock bool, visit func(abort)) error {
	if from >= to {
		return nil
	}
	search := func(entries []byte) {
		entries = entries[split(entries, abortIndex, func(e indexEntry) bool { return e.abort().marker < from }):]
		for ; len(entries) > 0 && from != math.MaxInt64; entries = entries[indexFormats[abortIndex].entryBytes:] {
			a := indexEntry(entries).abort()
			if a.FirstOffset < to {
				visit(a)
			}
			if from = a.marker + 1; a.stable >= to {
				from = math.MaxInt64
			}
		}
	}
	for from != math.MaxInt64 {
		v, found, err := l.nextAborts(from, to)
		if !found {
			return err
		}
		if !v.warm && v.indexes[abortIndex].stored.Bytes > 0 {
			if !mayBlock {
				return ErrWouldBlock
			}
			if err := l.readStored(&v.segment, abortIndex, search); err != nil {
				if err = v.recover(err); err != nil {
					return err
				}
				continue
			}
		}
		search(v.indexes[abortIndex].tail)
		from = max(from, v.AbortEnd)
	}
	return nil
}

// nextAborts returns the first segment with an abort marker at from or later. It looks no further
// than the transactions reach that start before to.
func (l *Log) nextAborts(from, to int64) (v view, found bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err = l.unreadable(); err == nil && from < l.start {
		err = ErrOutOfRange
	}
	for i := max(l.segmentAt(from), 0); err == nil && i < len(l.segments); i++ {
		s := l.segments[i]
		if s.OpenFrom >= to {
			break
		}
		if s.AbortEnd > from {
			v = l.viewAt(i)
			v.warm = from >= l.savedEnd
			return v, true, nil
		}
	}
	return view{}, false, err
}

// An abortWindow tells which batches were aborted to one who reads a log in order. It looks up the
// aborted index for span offsets at a time.
type abortWindow struct {
	log  *Log
	span int64
	// confirm, if it is set, follows each lookup and may fail it.
	confirm func() error

	from, to   int64
	byProducer map[int64][]abort // those that overlap the offsets from from up to to
}

// abortOf returns the aborted transaction that a batch, or a marker, belongs to.
func (w *abortWindow) abortOf(b record.Batch) (a abort, aborted bool, err error) {
	if !b.IsTransactional() {
		return abort{}, false, nil
	}
	offset := b.LastOffset()
	if offset < w.from || offset >= w.to {
		found := map[int64][]abort{}
		err = w.log.eachAbort(offset, offset+w.span, true, func(a abort) { found[a.ProducerID] = append(found[a.ProducerID], a) })
		if err == nil && w.confirm != nil {
			err = w.confirm()
		}
		if err != nil {
			return abort{}, false, err
		}
		w.byProducer, w.to = found, offset+w.span
	}
	w.from = offset
	aborts := w.byProducer[b.ProducerID()]
	for len(aborts) > 0 && aborts[0].marker < offset {
		aborts = aborts[1:]
		w.byProducer[b.ProducerID()] = aborts
	}
	if len(aborts) == 0 || aborts[0].FirstOffset > offset {
		return abort{}, false, nil
	}
	return aborts[0], true, nil
}
