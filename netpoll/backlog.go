package netpoll

import (
	"container/list"
	"sync"
)

// freeUnsentBytes is what a connection may have waiting for its socket without being counted. It
// spares the lock to replies that are mostly file ranges.
const freeUnsentBytes = 16 << 10

// backlog bounds the memory of replies that their clients have not taken. A reply cannot be
// refused once it is made, and to make none would let the deaf silence the rest. So past the
// limit, the connections that have taken nothing for longest are closed.
type backlog struct {
	limit int64

	mu    sync.Mutex
	bytes int64
	queue list.List // of *arrears, by when their clients last took something
}

// arrears is one connection's part of the backlog.
type arrears struct {
	conn    *Conn
	counted bool // belongs to the connection's owner

	// backlog.mu guards the rest.
	bytes int64
	place *list.Element
	shed  bool // it is about to be closed, and counts no more
}

// update says how many bytes a's connection holds, and whether its client has just taken some.
func (b *backlog) update(a *arrears, bytes int, progressed bool) {
	wasCounted := a.counted
	if a.counted = bytes > freeUnsentBytes; !a.counted && !wasCounted {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case !a.counted || a.shed:
		b.remove(a)
		return
	case a.place == nil:
		a.place = b.queue.PushBack(a)
	case progressed:
		b.queue.MoveToBack(a.place)
	}
	b.bytes += int64(bytes) - a.bytes
	a.bytes = int64(bytes)
	for b.bytes > b.limit && b.queue.Len() > 1 { // One reply may be larger than the limit.
		deafest := b.queue.Front().Value.(*arrears)
		b.remove(deafest)
		deafest.shed = true
		deafest.conn.loop.condemn(deafest.conn)
	}
}

func (b *backlog) remove(a *arrears) {
	if a.place != nil {
		b.queue.Remove(a.place)
		b.bytes -= a.bytes
		a.place, a.bytes = nil, 0
	}
}
