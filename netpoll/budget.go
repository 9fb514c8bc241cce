package netpoll

import (
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// ordinaryBytes holds the largest frame that clients send unless they are told otherwise.
	ordinaryBytes = 2 << 20
	// reserveShare is the part of the budget that larger frames leave to ordinary ones.
	reserveShare = 4
)

// budget shares out the memory for input buffers, so that frames that are never finished cannot
// hold up those that are.
//
//   - Buffers grow as bytes arrive, so all of it could be held by frames that each need more. To
//     rule that deadlock out, one account at a time may overdraw until its frame is taken.
//   - While any frame waits, each asks for all the room that it will need, and so waits once at most.
//   - A waiter that does not fit holds up no other.
//   - Room goes to the oldest waiters. But what a stalled connection had goes to the newest, since
//     those that came with it are likely to stall too.
type budget struct {
	limit int64
	tight atomic.Bool // there is no room for an ordinary frame: read no more than fits a free buffer

	mu        sync.Mutex
	used      int64
	copied    int64 // the part of used that stands for sessions' copies
	overdrawn *account
	waiters   []*account // oldest first
}

// account is one connection's part of the budget. budget.mu guards the numbers.
type account struct {
	conn    *Conn
	held    int64
	wanted  int64 // not zero while it is among the waiters
	stalled bool  // set by the connection's loop, before it closes the connection for that
}

// cost is what a buffer of the given capacity is charged.
func cost(capacity int) int64 {
	if capacity <= freeBytes {
		return 0
	}
	return int64(capacity)
}

// reserve raises a's share to a buffer of next bytes, or of the whole frame's, and returns which.
// If it returns 0, the connection gets sigRoom when that has been done, and asks again.
func (b *budget) reserve(a *account, next, whole int) (capacity int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.serveWaiters(false)
	switch {
	case cost(next) == 0:
		return next
	case cost(whole) <= a.held:
		return whole
	case len(b.waiters) == 0 && b.fits(a, cost(next), cost(whole)):
		b.charge(a, cost(next))
		return next
	case b.grant(a, cost(whole)):
		return whole
	}
	a.wanted = cost(whole)
	b.waiters = append(b.waiters, a)
	return 0
}

// settle replaces a's share with a buffer of wanted bytes if there is room, and otherwise of
// needed bytes, which have been read already and cannot be refused. It returns which.
func (b *budget) settle(a *account, needed, wanted, whole int) (capacity int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.serveWaiters(a.stalled)
	if a.wanted != 0 {
		a.wanted = 0
		b.waiters = slices.DeleteFunc(b.waiters, func(w *account) bool { return w == a })
	}
	if b.overdrawn == a {
		b.overdrawn = nil
	}
	capacity = needed
	if len(b.waiters) == 0 && b.fits(a, cost(wanted), cost(whole)) {
		capacity = wanted
	}
	b.charge(a, cost(capacity))
	return capacity
}

// countCopies adds to, or takes from, the bytes that sessions keep of frames that they have taken.
func (b *budget) countCopies(n int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.serveWaiters(false)
	b.used += n
	b.copied += n
}

// contended reports whether any connection waits for room.
func (b *budget) contended() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiters) > 0
}

// inside is what is used, apart from the overdraft.
func (b *budget) inside() int64 {
	if b.overdrawn != nil {
		return b.used - b.overdrawn.held
	}
	return b.used
}

// fits says whether a may hold n bytes, on its way to a buffer of whole.
func (b *budget) fits(a *account, n, whole int64) bool {
	limit := b.limit
	if whole > ordinaryBytes {
		limit -= limit / reserveShare
	}
	return b.inside()-a.held+n <= limit
}

func (b *budget) charge(a *account, n int64) {
	b.used += n - a.held
	a.held = n
}

func (b *budget) grant(a *account, n int64) bool {
	if !b.fits(a, n, n) {
		// Copies are let go without any more input, so to wait for them is no deadlock.
		if b.overdrawn != nil || b.copied > b.limit/reserveShare {
			return false
		}
		b.overdrawn = a
	}
	b.charge(a, n)
	return true
}

// serveWaiters ends every change.
func (b *budget) serveWaiters(newestFirst bool) {
	tight := false
	for i := range b.waiters {
		if newestFirst {
			i = len(b.waiters) - 1 - i
		}
		if a := b.waiters[i]; b.grant(a, a.wanted) {
			a.wanted = 0
			a.conn.post(sigRoom)
		} else if a.wanted <= ordinaryBytes {
			tight = true
		}
	}
	b.waiters = slices.DeleteFunc(b.waiters, func(a *account) bool { return a.wanted == 0 })
	b.tight.Store(tight || b.inside() >= b.limit)
}
