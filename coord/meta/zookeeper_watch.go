package meta

import (
	"context"
	"errors"
	"maps"
	"sync"

	"github.com/go-zookeeper/zk"
)

// zkWatches holds one watch for each event that is waited for.
//
// The library's own watches are not used. They pile up when repeated, and after a reconnect they are
// restored from a transaction id that other replies overwrite meanwhile, which is a data race and
// loses changes. Instead zkSocket sets the watch flag on reads of what is in this table, and after a
// reconnect each node is read again and compared with what it was.
type zkWatches struct {
	mu      sync.Mutex
	waiting map[event]*zkWatch
}

type zkWatch struct {
	fired chan struct{}
	stamp int64 // the transaction that last caused the event, or one of the two below
}

const (
	stampUnknown = -1
	stampAbsent  = -2
)

func (ws *zkWatches) has(ev event) bool {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return ws.waiting[ev] != nil
}

func (ws *zkWatches) add(ev event) *zkWatch {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.waiting[ev] == nil {
		ws.waiting[ev] = &zkWatch{fired: make(chan struct{}), stamp: stampUnknown}
	}
	return ws.waiting[ev]
}

// fireIf fires the watch of an event, if there is one and it meets a condition, tested under the lock.
func (ws *zkWatches) fireIf(ev event, condition func(*zkWatch) bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w := ws.waiting[ev]; w != nil && condition(w) {
		close(w.fired)
		delete(ws.waiting, ev)
	}
}

func (ws *zkWatches) fire(ev event) { ws.fireIf(ev, func(*zkWatch) bool { return true }) }

func (ws *zkWatches) all() map[event]*zkWatch {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return maps.Clone(ws.waiting)
}

func (ws *zkWatches) fireAll() {
	for ev := range ws.all() {
		ws.fire(ev)
	}
}

func (ws *zkWatches) notify(ev zk.Event) {
	if ev.Type != zk.EventNodeChildrenChanged {
		ws.fire(event{path: ev.Path})
	}
	if ev.Type == zk.EventNodeChildrenChanged || ev.Type == zk.EventNodeDeleted {
		ws.fire(event{path: ev.Path, children: true})
	}
}

func (c *zkClient) watch(ctx context.Context, ev event) (<-chan struct{}, error) {
	w := c.watches.add(ev)
	if err := c.arm(ctx, ev, w); err != nil {
		// A watch that was never set is dropped. One that was is still good for those who hold it.
		c.watches.fireIf(ev, func(now *zkWatch) bool { return now == w && w.stamp == stampUnknown })
		return nil, err
	}
	return w.fired, nil
}

// arm sets a watch on the server, and fires it if its node has changed since it was first set.
func (c *zkClient) arm(ctx context.Context, ev event, w *zkWatch) error {
	stamp, err := zkRead(ctx, c, func(conn *zk.Conn) (int64, error) { return readStamp(conn, ev) })
	if err != nil {
		return err
	}
	c.watches.fireIf(ev, func(now *zkWatch) bool {
		if w.stamp == stampUnknown {
			w.stamp = stamp
		}
		return now == w && w.stamp != stamp
	})
	return nil
}

func readStamp(conn *zk.Conn, ev event) (int64, error) {
	if ev.children {
		_, stat, err := conn.Children(ev.path)
		if err != nil {
			return 0, err
		}
		return stat.Pzxid, nil
	}
	exists, stat, err := conn.Exists(ev.path)
	if err != nil || !exists {
		return stampAbsent, err
	}
	return stat.Mzxid, nil
}

// restoreWatches sets on a new connection the watches that there were before it. It fires those that it
// cannot vouch for: a node that was absent may have come and gone.
func (c *zkClient) restoreWatches(watches map[event]*zkWatch) {
	var failed error // after one failure the rest would only wait as long
	for ev, w := range watches {
		if failed == nil {
			if err := c.arm(c.closing, ev, w); errors.Is(err, zk.ErrNoNode) {
				c.watches.fire(ev)
			} else {
				failed = err
			}
		}
		c.watches.fireIf(ev, func(now *zkWatch) bool { return now == w && (failed != nil || w.stamp == stampAbsent) })
	}
}
