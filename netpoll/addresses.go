package netpoll

import (
	"fmt"
	"net/netip"
	"sync"
)

// addresses counts the open connections of each client's address.
type addresses struct {
	limit func(netip.Addr) int // nil for none

	mu   sync.Mutex
	open map[netip.Addr]int
}

func (a *addresses) add(addr netip.Addr) error {
	if a.limit == nil {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if limit := a.limit(addr); a.open[addr] >= limit {
		return fmt.Errorf("the limit of %d connections from its address is reached", limit)
	}
	a.open[addr]++
	return nil
}

func (a *addresses) remove(addr netip.Addr) {
	if a.limit == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.open[addr]--; a.open[addr] == 0 {
		delete(a.open, addr)
	}
}
