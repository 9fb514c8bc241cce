package meta

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	stdlog "log"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"
)

const (
	// maxCalls bounds the requests that the library holds, those that callers gave up on included.
	maxCalls = 4 * readWindow
	// maxReplyBytes admits the names of two million topics. The server puts no limit on a reply.
	maxReplyBytes = 64 << 20

	// How long close waits for the server to end the session, and for the library to queue that request.
	closeAnswerWait = 500 * time.Millisecond
	closeQueueWait  = 20 * time.Millisecond
)

var errConnectionLost = errors.New("the connection to ZooKeeper was lost before it answered")

// zkClient adds to the library's client what that lacks: calls that can be given up, watches that
// miss nothing, prompt reconnects, a quiet log and a quick end.
type zkClient struct {
	conn    *zk.Conn
	events  <-chan zk.Event // drops events, so it only serves to tell that the library has stopped
	dialer  *zkDialer
	watches zkWatches
	timeout time.Duration
	log     *slog.Logger
	slots   chan struct{} // one for each call inside the library

	closing context.Context // done once close is called
	cancel  context.CancelFunc
	closed  sync.Once
	running sync.WaitGroup

	mu   sync.Mutex // guards link, and orders running.Go before close
	link *zkLink

	// Only the library's connecting goroutine uses these.
	outage  time.Time // when the last connection was lost
	granted time.Duration
}

// A zkLink is one connection with a session, from the time that it is first waited for.
type zkLink struct{ up, lost chan struct{} }

func newZKLink() *zkLink { return &zkLink{up: make(chan struct{}), lost: make(chan struct{})} }

func (l *zkLink) isUp() bool {
	select {
	case <-l.up:
		return true
	default:
		return false
	}
}

func startZKClient(hosts []string, timeout time.Duration, secure func() *tls.Config, log *slog.Logger) (_ *zkClient, err error) {
	c := &zkClient{timeout: timeout, granted: timeout, log: log, slots: make(chan struct{}, maxCalls), link: newZKLink()}
	c.closing, c.cancel = context.WithCancel(context.Background())
	c.watches.waiting = map[event]*zkWatch{}
	c.dialer = newZKDialer(c.closing, timeout, c.watches.has)
	c.dialer.secure = secure
	c.mu.Lock() // holds back the first event until conn is set
	defer c.mu.Unlock()
	c.conn, c.events, err = zk.Connect(hosts, timeout,
		zk.WithHostProvider(c.dialer), zk.WithDialer(c.dialer.dial), zk.WithEventCallback(c.onEvent),
		zk.WithMaxBufferSize(maxReplyBytes), zk.WithLogger(stdlog.New(io.Discard, "", 0)))
	return c, err
}

// onEvent runs on the library's goroutines, and must not wait for a request.
func (c *zkClient) onEvent(ev zk.Event) {
	switch {
	case ev.Type != zk.EventSession:
		c.watches.notify(ev)
	case ev.Server == "": // relayed from the server, which closes the connection next
	case ev.State == zk.StateHasSession:
		c.onConnected(ev.Server)
	case ev.State == zk.StateDisconnected:
		c.onDisconnected(ev.Server)
	case ev.State == zk.StateExpired:
		c.log.Warn("the ZooKeeper session has expired; starting a new one")
		c.watches.fireAll()
	}
}

func (c *zkClient) onConnected(server string) {
	if granted := c.dialer.established(); granted.Milliseconds() != c.granted.Milliseconds() {
		c.granted = granted
		c.log.Warn("ZooKeeper changed the session timeout; its minSessionTimeout and maxSessionTimeout set the range",
			"asked", c.timeout, "granted", granted)
	}
	if !c.outage.IsZero() {
		c.log.Info("connected to ZooKeeper again", "server", server, "after", time.Since(c.outage).Round(time.Millisecond))
	}
	watches := c.watches.all()
	c.mu.Lock()
	close(c.link.up)
	c.mu.Unlock()
	c.spawn(func() { c.restoreWatches(watches) })
}

func (c *zkClient) onDisconnected(server string) {
	c.mu.Lock()
	link := c.link
	if link.isUp() {
		close(link.lost)
		c.link = newZKLink()
	}
	c.mu.Unlock()
	if link.isUp() && c.closing.Err() == nil {
		c.outage = time.Now()
		c.log.Warn("lost the connection to ZooKeeper; reconnecting", "server", server, "error", c.dialer.lastError())
	}
}

func (c *zkClient) currentLink() *zkLink {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.link
}

// spawn runs f on a goroutine that close waits for, unless it is too late for that.
func (c *zkClient) spawn(f func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closing.Err() != nil {
		return false
	}
	c.running.Go(f)
	return true
}

// admit waits for a connection and takes a slot. Requests wait here and not in the library, which
// would send them however long ago their callers gave up.
func (c *zkClient) admit(ctx context.Context, connectBy time.Time) (*zkLink, error) {
	for ctx.Err() == nil && c.closing.Err() == nil {
		link := c.currentLink()
		up, slots, late := link.up, c.slots, (<-chan time.Time)(nil)
		if link.isUp() {
			up = nil
		} else {
			slots, late = nil, time.After(time.Until(connectBy))
		}
		select {
		case slots <- struct{}{}:
			return link, nil
		case <-late:
			return nil, c.unreachable(fmt.Errorf("waited %v", c.timeout))
		case <-ctx.Done():
			if slots == nil {
				return nil, c.unreachable(ctx.Err())
			}
		case <-up:
		case <-link.lost:
		case <-c.closing.Done():
		}
	}
	if c.closing.Err() != nil {
		return nil, ErrClosed
	}
	return nil, ctx.Err()
}

func (c *zkClient) unreachable(limit error) error {
	return fmt.Errorf("no connection to ZooKeeper (%w): %s; check the address and that ZooKeeper is running", limit, c.dialer.lastError())
}

// zkCall makes one request, once. That may go on after zkCall has returned an error.
func zkCall[T any](ctx context.Context, c *zkClient, connectBy time.Time, request func(*zk.Conn) (T, error)) (T, error) {
	type answer struct {
		value T
		err   error
	}
	var none T
	link, err := c.admit(ctx, connectBy)
	if err != nil {
		return none, err
	}
	answered := make(chan answer, 1)
	if !c.spawn(func() {
		defer func() { <-c.slots }()
		// After such an error the link is about to be lost, and a retry must wait for that.
		if value, err := request(c.conn); !isConnectionError(err) {
			answered <- answer{value, err}
		}
	}) {
		return none, ErrClosed
	}
	select {
	case a := <-answered:
		return a.value, a.err
	case <-ctx.Done():
		return none, ctx.Err()
	case <-link.lost:
	case <-c.closing.Done(): // ErrClosed would promise that nothing has changed
	}
	return none, errConnectionLost
}

func isConnectionError(err error) bool {
	_, ok := errors.AsType[net.Error](err)
	return ok || errors.Is(err, zk.ErrConnectionClosed) || errors.Is(err, zk.ErrClosing) || errors.Is(err, zk.ErrNoServer)
}

// zkRead is zkCall for a request that does no harm when repeated on the next connection.
func zkRead[T any](ctx context.Context, c *zkClient, request func(*zk.Conn) (T, error)) (T, error) {
	deadline := time.Now().Add(c.timeout)
	for {
		value, err := zkCall(ctx, c, deadline, request)
		if !errors.Is(err, errConnectionLost) || time.Now().After(deadline) {
			return value, err
		}
	}
}

// close ends the session if the server can be reached, and otherwise leaves it to expire.
func (c *zkClient) close() {
	c.closed.Do(func() {
		c.mu.Lock()
		c.cancel()
		connected := c.link.isUp()
		c.mu.Unlock()

		// The library's Close waits a second for the answer to its request, unless it is failed sooner:
		// by the end of the connection, or by a dialer that gives up after the request is queued.
		wait := closeAnswerWait
		if !connected {
			c.dialer.park()
			wait = closeQueueWait
		}
		timer := time.AfterFunc(wait, c.dialer.giveUp)
		c.conn.Close()
		timer.Stop()
		c.dialer.giveUp()
		for range c.events {
		}
		c.running.Wait()
		c.watches.fireAll()
	})
}
