package netpoll

import (
	"slices"
	"sync"
	"sync/atomic"
)

// budget shares out the memory for input buffers, first come, first served.
//
// Buffers grow as bytes arrive, so all of it could be held by frames that each need more. To
// rule that deadlock out, one account at a time may overdraw until its frame is taken.
type budget struct {
	limit int64
	tight atomic.Bool // it is used up or has waiters: read no more than fits a free buffer

	mu        sync.Mutex
	used      int64
	overdrawn *account
	waiters   []*account
}

// account is one connection's part of the budget. budget.mu guards the numbers.
type account struct {
	conn   *Conn
	held   int64
	wanted int64 // not zero while it is among the waiters
}

// cost is what a buffer of the given capacity is charged.
func cost(capacity int) int64 {
	if capacity <= freeBytes {
		return 0
	}
	return int64(capacity)
}

// reserve raises a's share to a buffer of the given capacity. If it returns false, the
// connection gets sigRoom when that has been done, and asks again.
func (b *budget) reserve(a *account, capacity int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.serveWaiters()
	n := cost(capacity)
	if n <= a.held || (len(b.waiters) == 0 || b.overdrawn == a) && b.grant(a, n) {
		return true
	}
	a.wanted = n
	b.waiters = append(b.waiters, a)
	return false
}

// settle replaces a's share with a buffer of wanted bytes if there is room, and otherwise of
// needed bytes, which have been read already and cannot be refused. It returns which.
func (b *budget) settle(a *account, needed, wanted int) (capacity int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.serveWaiters()
	if a.wanted != 0 {
		a.wanted = 0
		b.waiters = slices.DeleteFunc(b.waiters, func(w *account) bool { return w == a })
	}
	if b.overdrawn == a {
		b.overdrawn = nil
	}
	capacity = needed
	if len(b.waiters) == 0 && b.fits(a, cost(wanted)) {
		capacity = wanted
	}
	b.charge(a, cost(capacity))
	return capacity
}

// contended reports whether any connection waits for room.
func (b *budget) contended() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiters) > 0
}

func (b *budget) fits(a *account, n int64) bool { return b.used-a.held+n <= b.limit }

func (b *budget) charge(a *account, n int64) {
	b.used += n - a.held
	a.held = n
}

func (b *budget) grant(a *account, n int64) bool {
	if !b.fits(a, n) {
		if b.overdrawn != nil && b.overdrawn != a {
			return false
		}
		b.overdrawn = a
	}
	b.charge(a, n)
	return true
}

// serveWaiters ends every change.
func (b *budget) serveWaiters() {
	served := 0
	for _, a := range b.waiters {
		if !b.grant(a, a.wanted) {
			break
		}
		a.wanted = 0
		a.conn.post(sigRoom)
		served++
	}
	b.waiters = slices.Delete(b.waiters, 0, served)
	b.tight.Store(b.used >= b.limit || len(b.waiters) > 0)
}
