package engine

import (
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weir-mq/weir/engine/disk"
)

// errRetired says that a file has left its log since the caller looked.
var errRetired = errors.New("the file has been retired")

// A cache bounds how many files, or maps, stay open. It evicts by the clock algorithm, so
// that using an open one takes no lock. Eviction drops only the cache's own reference: the
// resource closes when its last user lets go.
type cache[T io.Closer] struct {
	limit int
	open  atomic.Int64 // cached, or evicted and still in use

	mu    sync.Mutex
	slots []*slot[T] // those that hold a resource
	hand  int
}

// A slot is the place of one file in a cache, whether it is open or not.
type slot[T io.Closer] struct {
	current atomic.Pointer[shared[T]]
	used    atomic.Bool

	// Guarded by the cache's lock.
	retired bool
	index   int
}

// shared is an open resource with a count of its users.
type shared[T io.Closer] struct {
	value T
	refs  atomic.Int32
	cache *cache[T]
	// origin says which segment a file is, once a range of it has left its log.
	origin atomic.Pointer[suspect]
}

// Release gives back one reference.
func (s *shared[T]) Release() {
	if s.refs.Add(-1) == 0 {
		disk.Drop(s.value)
		s.cache.open.Add(-1)
	}
}

// tryAcquire returns a reference to the resource if it is open, or nil.
func (s *slot[T]) tryAcquire() *shared[T] {
	resource := s.current.Load()
	for resource != nil {
		refs := resource.refs.Load()
		if refs == 0 {
			return nil
		}
		if resource.refs.CompareAndSwap(refs, refs+1) {
			s.used.Store(true)
			break
		}
	}
	return resource
}

// acquire returns a reference to the slot's resource, and opens it if need be.
func (c *cache[T]) acquire(s *slot[T], open func() (T, error)) (*shared[T], error) {
	if resource := s.tryAcquire(); resource != nil {
		return resource, nil
	}
	value, err := open()
	var fresh, unwanted *shared[T]
	if err == nil {
		fresh = &shared[T]{value: value, cache: c}
		fresh.refs.Store(1)
		c.open.Add(1)
	}

	c.mu.Lock()
	switch {
	case s.retired: // its path may name another file by now
		fresh, unwanted, err = nil, fresh, errRetired
	case err == nil && s.current.Load() == nil:
		if len(c.slots) >= c.limit {
			unwanted = c.drop(c.victim())
		}
		fresh.refs.Add(1)
		s.index = len(c.slots)
		s.used.Store(true)
		s.current.Store(fresh)
		c.slots = append(c.slots, s)
	}
	c.mu.Unlock()

	if unwanted != nil {
		unwanted.Release()
	}
	return fresh, err
}

// victim returns a slot that was not used since the hand last passed it, or any after a
// full turn.
func (c *cache[T]) victim() *slot[T] {
	for range c.slots {
		c.hand = (c.hand + 1) % len(c.slots)
		if !c.slots[c.hand].used.Swap(false) {
			break
		}
	}
	return c.slots[c.hand]
}

// drop empties a slot, and returns the cache's reference for release outside the lock.
func (c *cache[T]) drop(s *slot[T]) *shared[T] {
	resource := s.current.Swap(nil)
	if resource != nil {
		last := len(c.slots) - 1
		c.slots[s.index] = c.slots[last]
		c.slots[s.index].index = s.index
		c.slots = slices.Delete(c.slots, last, last+1)
	}
	return resource
}

// retire evicts a slot and keeps it from being opened again.
func (c *cache[T]) retire(s *slot[T]) {
	c.mu.Lock()
	s.retired = true
	resource := c.drop(s)
	c.mu.Unlock()
	if resource != nil {
		resource.Release()
	}
}

// sweep evicts what has not been used since the last sweep. Two in a row evict everything.
func (c *cache[T]) sweep() {
	var idle []*shared[T]
	c.mu.Lock()
	for i := len(c.slots) - 1; i >= 0; i-- {
		if s := c.slots[i]; !s.used.Swap(false) {
			idle = append(idle, c.drop(s))
		}
	}
	c.mu.Unlock()
	for _, resource := range idle {
		resource.Release()
	}
}
