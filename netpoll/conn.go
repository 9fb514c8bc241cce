package netpoll

import (
	"crypto/tls"
	"net/netip"
	"runtime/debug"
	"sync/atomic"
	"time"
)

// signal is a set of things that have happened to a connection.
type signal uint32

const (
	sigReadable signal = 1 << iota
	sigWritable
	sigHangUp   // the peer will send no more
	sigReset    // the peer will take no more
	sigWake     // Wake was called
	sigRoom     // the budget has granted the space that was waited for
	sigShed     // the backlog needs the memory of its replies
	sigRequeued // the last visit left work to do
	sigReturned // the goroutine that the connection was lent to is done
)

// Conn is one client's connection. Its exported methods are safe for concurrent use.
type Conn struct {
	loop   *loop
	fd     int
	remote netip.AddrPort
	posted atomic.Uint32 // signals; not zero from when the connection is enqueued until its visit

	// These belong to the loop, even while the connection is lent.
	pending    signal
	lent       bool
	closed     bool
	lastWindow int // the coalescer's, of its last event

	// The rest belongs to the connection's owner.
	transport transport
	session   Session
	in        input
	out       Output
	arrears   arrears
	next      Next // what the session last asked for
	woken     bool // a turn is due for a Wake
	parked    bool // the session left frames, and does not want them before Wake
	readable  bool // a read may bring something
	writable  bool // a write may take something
	hungUp    bool // the end of input is in the socket, and no event will announce it again
	drained   bool // the end of input has been read
	deaf      bool // the peer is gone: replies are dropped, but what it sent is still served
	failed    bool // close without more ado

	active     bool // since the last sweep
	movedBytes int  // read, taken or sent since stalledFor was reset
	idleFor    time.Duration
	stalledFor time.Duration
}

// RemoteAddr returns the client's address.
func (c *Conn) RemoteAddr() netip.AddrPort { return c.remote }

// TLS returns what the handshake has settled, or nil for a plain connection.
func (c *Conn) TLS() *tls.ConnectionState {
	if s, ok := c.transport.(*secured); ok {
		return new(s.conn.ConnectionState())
	}
	return nil
}

// LimitFrames sets the connection's longest frame, up to the server's. Unlike the other methods, it
// may be called only while the session is opened or served.
func (c *Conn) LimitFrames(bytes int) {
	c.in.maxFrameBytes = min(bytes, c.loop.server.cfg.MaxFrameBytes)
}

// Wake has the session served soon, with or without frames. Any goroutine may call it at any
// time, also after the connection has closed. Calls that come before the turn share it. Wake
// does not block or allocate.
func (c *Conn) Wake() { c.post(sigWake) }

func (c *Conn) post(s signal) {
	if c.posted.Or(uint32(s)) == 0 {
		c.loop.enqueue(c)
	}
}

func (c *Conn) apply(s signal) {
	c.readable = c.readable || s&(sigReadable|sigHangUp|sigReset) != 0
	c.writable = c.writable || s&sigWritable != 0
	if s&(sigHangUp|sigReset) != 0 {
		c.hangUp()
	}
	c.deaf = c.deaf || s&sigReset != 0
	c.woken = c.woken || s&sigWake != 0
	if s&sigRoom != 0 {
		c.in.starved, c.stalledFor = false, 0
	}
	if s&sigShed != 0 {
		c.loop.server.log.warn("closed a connection that does not read, since unsent replies have used up their memory", "remote", c.remote)
		c.failed = true
	}
}

// hangUp notes that the peer will send no more. A session that waits gets a turn to hear of it.
func (c *Conn) hangUp() {
	c.woken = c.woken || !c.hungUp && c.next == Waiting
	c.hungUp = true
}

func (c *Conn) openSession(open func(*Conn) Session) {
	defer c.survivePanic()
	c.session = open(c)
}

func (c *Conn) closeSession() {
	defer c.survivePanic()
	if session := c.session; session != nil {
		c.session = nil
		session.Close()
	}
}

// survivePanic is deferred around every call into the session.
func (c *Conn) survivePanic() {
	if p := recover(); p != nil {
		c.failed = true
		c.loop.server.log.error("closed a connection whose session panicked",
			"remote", c.remote, "panic", p, "stack", string(debug.Stack()))
	}
}
