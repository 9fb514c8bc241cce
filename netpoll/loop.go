package netpoll

import (
	"errors"
	"sync"
	"sync/atomic"

	gneterrors "github.com/panjf2000/gnet/v2/pkg/errors"
	gnetpoll "github.com/panjf2000/gnet/v2/pkg/netpoll"
	"github.com/panjf2000/gnet/v2/pkg/queue"
)

// stepsPerVisit is how often a connection may read, serve and write before others get to.
const stepsPerVisit = 2

// loop is one event loop and the connections that belong to it.
//
// Rare work reaches it through the poller's own task queue (submit). Signals go through ready
// and the bell instead, because that queue allocates for every task, and runs until it is
// empty, so that a connection that requeued itself there would keep the loop from polling.
type loop struct {
	server   *Server
	index    int
	poller   *gnetpoll.Poller
	load     atomic.Int32 // connections given to the loop and not yet closed
	sweepDue atomic.Bool  // a sweep is submitted and has not run
	shedDue  atomic.Bool  // condemned is not empty

	mu        sync.Mutex
	ready     []*Conn // those with signals; the bell has been rung if there are any
	condemned []*Conn // those that the backlog has shed
	bell      bell
	closed    bool

	// The rest belongs to the loop's goroutine.
	conns     map[int]*Conn
	visiting  []*Conn // the other half of ready's double buffer
	shared    []byte
	turn      Turn
	coalescer coalescer
	stopping  bool
	err       error
	moved     moved // also counted in by those that it lends connections to
}

func newLoop(s *Server) (*loop, error) {
	poller, err := gnetpoll.OpenPoller()
	if err != nil {
		return nil, err
	}
	b, err := openBell()
	if err != nil {
		return nil, errors.Join(err, poller.Close())
	}
	l := &loop{server: s, index: len(s.loops), poller: poller, bell: b, conns: map[int]*Conn{}, shared: make([]byte, sharedBytes)}
	l.coalescer.window = 1
	if err := poller.AddRead(&gnetpoll.PollAttachment{FD: b.fd}, true); err != nil {
		return nil, errors.Join(err, l.close())
	}
	return l, nil
}

// poll runs the loop until it is stopped and its last connection is closed.
func (l *loop) poll() {
	pause := l.server.cfg.CoalescePause
	err := l.poller.Polling(func(fd int, event gnetpoll.IOEvent, flags gnetpoll.IOFlags) error {
		if fd == l.bell.fd {
			l.visitReady()
			if l.coalescer.heard() && !l.hasReady() {
				sleep(pause)
			}
		} else if c := l.conns[fd]; c != nil {
			if pause > 0 && l.coalescer.event(&c.lastWindow) {
				l.ring()
			}
			l.visit(c, signalsOf(event, flags))
			l.shed()
		}
		return l.verdict()
	})
	if !errors.Is(err, gneterrors.ErrEngineShutdown) {
		l.server.log.error("an event loop failed", "error", err)
		l.err = err
	}
}

// verdict tells the poller whether to go on.
func (l *loop) verdict() error {
	if l.stopping && len(l.conns) == 0 {
		return gneterrors.ErrEngineShutdown
	}
	return nil
}

// submit runs task on the loop, in order, between two batches of events.
func (l *loop) submit(task func()) {
	err := l.poller.Trigger(queue.HighPriority, func(any) error {
		task()
		return l.verdict()
	}, nil)
	if err != nil {
		l.server.log.error("cannot wake an event loop", "error", err)
	}
}

// enqueue has c visited soon. Any goroutine may call it, even after the loop is closed.
func (l *loop) enqueue(c *Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	l.ready = append(l.ready, c)
	if len(l.ready) == 1 {
		l.ring()
	}
}

func (l *loop) ring() {
	if err := l.bell.ring(); err != nil {
		l.server.log.error("cannot wake an event loop", "error", err)
	}
}

func (l *loop) hasReady() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.ready) > 0
}

func (l *loop) visitReady() {
	l.bell.silence()
	l.mu.Lock()
	l.ready, l.visiting = l.visiting[:0], l.ready
	l.mu.Unlock()
	for _, c := range l.visiting {
		l.visit(c, signal(c.posted.Swap(0)))
		l.shed()
	}
	clear(l.visiting)
}

// condemn has c closed after the visit that is under way. To wait for its place in the queue would
// let all those before it add their replies first. Any goroutine may call it.
func (l *loop) condemn(c *Conn) {
	l.mu.Lock()
	l.condemned = append(l.condemned, c)
	l.shedDue.Store(true)
	l.mu.Unlock()
	c.post(sigShed) // The loop may be idle.
}

func (l *loop) shed() {
	if !l.shedDue.Load() {
		return
	}
	l.mu.Lock()
	condemned := l.condemned
	l.condemned = nil
	l.shedDue.Store(false)
	l.mu.Unlock()
	for _, c := range condemned {
		l.visit(c, sigShed)
	}
}

// adopt takes a new connection in. It runs between batches of events, so none that was meant
// for an earlier socket with the same number can reach it.
func (l *loop) adopt(c *Conn, open func(*Conn) Session) {
	s, fd := l.server, c.fd
	c.in = input{budget: &s.budget, maxFrameBytes: s.cfg.MaxFrameBytes, account: account{conn: c}}
	c.arrears.conn = c
	l.conns[fd] = c
	if err := l.poller.AddReadWrite(&gnetpoll.PollAttachment{FD: fd}, true); err != nil {
		s.log.warn("refused a connection", "remote", c.remote, "error", err)
		l.drop(c)
		return
	}
	c.openSession(open)
	if c.failed {
		l.drop(c)
	}
}

// visit acts on what has happened to c, and gives it a bounded share of the loop's time.
func (l *loop) visit(c *Conn, news signal) {
	c.pending |= news
	if news&sigReturned != 0 {
		c.lent = false
	}
	if c.lent || c.closed {
		return
	}
	if l.stopping {
		l.drop(c)
		return
	}
	c.apply(c.pending)
	c.pending = 0
	for range stepsPerVisit {
		c.step(l.shared, &l.turn)
		switch {
		case c.finished():
			l.drop(c)
			return
		case c.mustBlock():
			c.lent = true
			l.server.owners.Go(c.stepBlocking)
			return
		case !c.canRead() && !c.canServe() && !c.canSend():
			return
		}
	}
	c.post(sigRequeued)
}

// drop closes c, which must not be lent. The socket goes last, so that a client that sees
// it close finds its place free.
func (l *loop) drop(c *Conn) {
	c.closed = true
	delete(l.conns, c.fd)
	c.in.release()
	c.in.countCopies(0)
	c.out.discard()
	l.server.backlog.update(&c.arrears, 0, false)
	c.closeSession()
	c.leave()
	// Closing alone would leave the socket polled while a child process holds a copy.
	if err := errors.Join(l.poller.Delete(c.fd), c.transport.close()); err != nil {
		l.server.log.warn("cannot close a connection", "remote", c.remote, "error", err)
	}
}

// stop closes every connection now, or when it comes back if it is lent.
func (l *loop) stop() {
	l.stopping = true
	for _, c := range l.conns {
		l.visit(c, 0)
	}
}

// close frees the loop's descriptors, once poll has returned.
func (l *loop) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed, l.ready = true, nil
	return errors.Join(l.err, l.bell.close(), l.poller.Close())
}
