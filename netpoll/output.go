package netpoll

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/weir-mq/weir/internal/filerange"
)

const (
	// An output is full at this many bytes, those of ranges included, or this many ranges:
	// each may keep a file open.
	fullBytes  = 1 << 20
	fullRanges = 256
	// maxPooledBytes keeps the buffer of a rare huge reply out of the pool.
	maxPooledBytes = 4 << 20
)

// Output is a connection's queue of replies: bytes and file ranges, sent in the order given.
// A session may use it only during a turn.
type Output struct {
	q *outputQueue // nil while there is nothing to send
}

type outputQueue struct {
	bytes      []byte
	sent       int // of bytes
	ranges     []queuedRange
	sentRanges int
	rangeBytes int64 // unsent
}

// queuedRange is the unsent part of a range that goes before bytes[at].
type queuedRange struct {
	filerange.Range
	at int
}

var outputQueues = sync.Pool{New: func() any { return new(outputQueue) }}

func (o *Output) queue() *outputQueue {
	if o.q == nil {
		o.q = outputQueues.Get().(*outputQueue)
	}
	return o.q
}

// Buffer returns a slice to append to and pass to Commit. What it holds already is not the
// caller's to change.
func (o *Output) Buffer() []byte { return o.queue().bytes }

// Commit queues what was appended to the result of Buffer: o.Commit(append(o.Buffer(), p...)).
func (o *Output) Commit(b []byte) { o.queue().bytes = b }

// SendFile queues r after the bytes committed so far, and takes over its reference.
func (o *Output) SendFile(r filerange.Range) {
	if r.Length <= 0 {
		r.Release()
		return
	}
	q := o.queue()
	q.ranges = append(q.ranges, queuedRange{Range: r, at: len(q.bytes)})
	q.rangeBytes += r.Length
}

// Full reports that the session should take no more frames. It is offered them again when
// the queue has drained. Replies that are owed already may still be written.
func (o *Output) Full() bool {
	q := o.q
	return q != nil && (int64(len(q.bytes)-q.sent)+q.rangeBytes >= fullBytes || len(q.ranges)-q.sentRanges >= fullRanges)
}

func (o *Output) empty() bool {
	return o.q == nil || o.q.sent == len(o.q.bytes) && o.q.rangeBytes == 0
}

// heldBytes is the memory that the queue needs.
func (o *Output) heldBytes() int {
	if o.q == nil {
		return 0
	}
	return len(o.q.bytes)
}

// trim keeps a few bytes that wait long from holding a large buffer of the pool's.
func (o *Output) trim() {
	if q := o.q; q != nil && cap(q.bytes) > 2*max(len(q.bytes), freeUnsentBytes) {
		q.bytes = slices.Clone(q.bytes)
	}
}

// nextRange returns the first unsent range, or nil.
func (q *outputQueue) nextRange() *queuedRange {
	if q.sentRanges == len(q.ranges) {
		return nil
	}
	return &q.ranges[q.sentRanges]
}

// rangeIsNext reports whether sendNext would send from a file. The output must not be empty.
func (o *Output) rangeIsNext() bool {
	r := o.q.nextRange()
	return r != nil && r.at == o.q.sent
}

// coldIsNext reports whether it could also wait for the disk.
func (o *Output) coldIsNext() bool { return o.rangeIsNext() && o.q.nextRange().Cold }

// sendNext makes one call to t, for the bytes up to the next range or for that range. Only a
// range is cut to limit, since bytes are bounded by Full. The output must not be empty.
func (o *Output) sendNext(t transport, limit int) (int, error) {
	q := o.q
	r := q.nextRange()
	if r == nil || r.at > q.sent {
		end := len(q.bytes)
		if r != nil {
			end = r.at
		}
		n, err := t.write(q.bytes[q.sent:end], r != nil)
		q.sent += n
		return n, err
	}
	n, err := t.sendFile(r.File, r.Offset, int(min(r.Length, int64(limit))))
	if n == 0 && err == nil {
		err = fmt.Errorf("file ends at or before byte %d with %d bytes to send: %w", r.Offset, r.Length, io.ErrUnexpectedEOF)
	}
	if err != nil && !errors.Is(err, errWouldBlock) && !errors.Is(err, errPeerGone) {
		r.File.Suspect()
	}
	r.Offset += int64(n)
	r.Length -= int64(n)
	q.rangeBytes -= int64(n)
	if r.Length == 0 {
		r.Release()
		q.sentRanges++
	}
	return n, err
}

// tidy gives back the queue if all is sent. Otherwise it reclaims the sent part once that is
// the larger, so that a queue that never quite drains does not grow.
func (o *Output) tidy() {
	if o.empty() {
		o.discard()
		return
	}
	q := o.q
	if q.sentRanges > len(q.ranges)/2 {
		q.ranges, q.sentRanges = slices.Delete(q.ranges, 0, q.sentRanges), 0
	}
	if q.sent > len(q.bytes)/2 {
		for i := range q.ranges {
			q.ranges[i].at -= q.sent
		}
		q.bytes, q.sent = q.bytes[:copy(q.bytes, q.bytes[q.sent:])], 0
	}
}

// discard releases whatever is unsent and gives back the queue.
func (o *Output) discard() {
	q := o.q
	if q == nil {
		return
	}
	o.q = nil
	for _, r := range q.ranges[q.sentRanges:] {
		r.Release()
	}
	if cap(q.bytes) <= maxPooledBytes {
		clear(q.ranges)
		*q = outputQueue{bytes: q.bytes[:0], ranges: q.ranges[:0]}
		outputQueues.Put(q)
	}
}
