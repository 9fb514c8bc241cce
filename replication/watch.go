package replication

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A mark is one of the offsets that requests wait for.
type mark int

const (
	markEnd       mark = iota // followers read up to it
	markDurable               // acks=1 waits for it
	markCommitted             // acks=all waits for it, and consumers read up to it
	markLow                   // DeleteRecords waits for the followers to raise their start
	markCount
)

// A Watch is a request's interest in one partition. A call that has to wait arms it, and it
// fires once, when that partition has moved on or changed its role. One goroutine at a time
// may arm or cancel it.
type Watch struct {
	// Notify is called under the partition's lock, so it must only pass the news on.
	Notify func()
	list   atomic.Pointer[watchList]
}

// A watchList is guarded by its partition's lock.
type watchList struct {
	partition *Partition
	watches   []*Watch
}

// Cancel disarms the watch.
func (w *Watch) Cancel() {
	list := w.list.Load()
	if list == nil {
		return
	}
	list.partition.mu.Lock()
	defer list.partition.mu.Unlock()
	list.remove(w)
}

// leave cancels the watch unless it is on the given partition.
func (w *Watch) leave(except *Partition) {
	if list := w.list.Load(); list != nil && list.partition != except {
		w.Cancel()
	}
}

// add arms a watch that is on no other partition.
func (l *watchList) add(w *Watch) {
	current := w.list.Load()
	if current == l {
		return
	}
	if current != nil {
		current.remove(w)
	}
	w.list.Store(l)
	l.watches = append(l.watches, w)
}

func (l *watchList) remove(w *Watch) {
	if w.list.CompareAndSwap(l, nil) {
		i := slices.Index(l.watches, w)
		l.watches = slices.Delete(l.watches, i, i+1)
	}
}

func (l *watchList) fire() {
	for _, w := range l.watches {
		notify := w.Notify // once it is disarmed, its owner may change it
		w.list.Store(nil)
		notify()
	}
	clear(l.watches)
	l.watches = l.watches[:0]
}

// News collects, for a reader of many partitions, those whose watch has fired.
type News[T any] struct {
	mu    sync.Mutex
	items []T
	wake  func()
}

// Add is what each watch's Notify calls.
func (n *News[T]) Add(item T) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.items = append(n.items, item); len(n.items) == 1 && n.wake != nil {
		n.wake()
	}
}

// Drain passes on what has been added, and has wake called, unless nil, when there is more.
func (n *News[T]) Drain(use func(T), wake func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, item := range n.items {
		use(item)
	}
	clear(n.items)
	n.items, n.wake = n.items[:0], wake
}

// Mute has nothing called until the next Drain.
func (n *News[T]) Mute() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.wake = nil
}

// Wake calls what the last Drain was given, though there may be nothing new.
func (n *News[T]) Wake() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.wake != nil {
		n.wake()
	}
}
