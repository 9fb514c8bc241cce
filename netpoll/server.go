package netpoll

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"runtime"
	"sync"
	"time"
)

// Config sets a server's limits. A number that is zero or less selects the default.
type Config struct {
	// Loops is the number of event loops. The default is GOMAXPROCS.
	Loops int
	// MaxFrameBytes is the longest frame, without its prefix. The default is 100 MiB.
	MaxFrameBytes int
	// MaxConnections is how many connections may be open; more are closed as they come. By
	// default only the descriptor limit counts.
	MaxConnections int
	// MaxConnectionsFrom, if set, is the same for each address that clients come from.
	MaxConnectionsFrom func(netip.Addr) int
	// HandshakeTimeout is how long a client has for TLS's. The default is ten seconds.
	HandshakeTimeout time.Duration
	// MaxBufferedBytes is the budget for all connections' partial and untaken frames. So that
	// there is always progress, it leaves out buffers of 4 KiB, and can be exceeded by one
	// frame and by one read per loop. A quarter of it is kept for frames of up to 2 MiB. The
	// default is 256 MiB.
	MaxBufferedBytes int64
	// MaxUnsentBytes bounds all connections' replies that wait for their sockets, apart from file
	// ranges and 16 KiB each. Past it, those that have read nothing for longest are closed. The
	// default is 256 MiB.
	MaxUnsentBytes int64
	// IdleTimeout closes a connection that is owed nothing and sends nothing for this long,
	// or that reads none of its replies for this long. By default there is no limit.
	IdleTimeout time.Duration
	// StallTimeout closes a connection that holds buffer space and makes next to no progress
	// for this long, but only while others wait for that space. The default is two seconds.
	StallTimeout time.Duration
	// CoalescePause is how long a loop that a crowd of connections keeps busy may pause, so that one
	// wake-up serves several. By default it never does.
	CoalescePause time.Duration
	// Logger is told why connections are refused or cut off. The default is slog's.
	Logger *slog.Logger
}

func (c Config) withDefaults() Config {
	c.Loops = cmp.Or(max(c.Loops, 0), runtime.GOMAXPROCS(0))
	c.MaxFrameBytes = cmp.Or(max(c.MaxFrameBytes, 0), 100<<20)
	c.MaxBufferedBytes = cmp.Or(max(c.MaxBufferedBytes, 0), 256<<20)
	c.MaxUnsentBytes = cmp.Or(max(c.MaxUnsentBytes, 0), 256<<20)
	c.StallTimeout = cmp.Or(max(c.StallTimeout, 0), 2*time.Second)
	c.HandshakeTimeout = cmp.Or(max(c.HandshakeTimeout, 0), 10*time.Second)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return c
}

// A Listener is a port, and how its connections are served.
type Listener struct {
	net.Listener // must yield TCP connections
	// TLS is nil for plain connections, whose file ranges leave by sendfile.
	TLS *tls.Config
	// Open is called on an event loop for each new connection, so it must not block.
	Open func(*Conn) Session
}

// Server serves the connections of some listeners, with one set of loops and limits.
type Server struct {
	cfg       Config
	listeners []Listener
	log       *throttledLog
	budget    budget
	backlog   backlog
	addresses addresses
	loops     []*loop

	closing   context.Context
	cancel    context.CancelFunc
	feeders   sync.WaitGroup // the acceptors, handshakes and the sweeper, which give the loops tasks
	owners    sync.WaitGroup // the loops and the goroutines that they lend connections to
	closeOnce func() error
}

// Serve starts to serve the listeners, and returns. If it fails, they are left open.
func Serve(cfg Config, listeners ...Listener) (*Server, error) {
	cfg = cfg.withDefaults()
	s := &Server{
		cfg:       cfg,
		listeners: listeners,
		log:       newThrottledLog(cfg.Logger),
		budget:    budget{limit: cfg.MaxBufferedBytes},
		backlog:   backlog{limit: cfg.MaxUnsentBytes},
		addresses: addresses{limit: cfg.MaxConnectionsFrom, open: map[netip.Addr]int{}},
	}
	s.closing, s.cancel = context.WithCancel(context.Background())
	s.closeOnce = sync.OnceValue(s.shutDown)
	for range cfg.Loops {
		lp, err := newLoop(s)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("start event loop: %w", err), s.stopLoops())
		}
		s.loops = append(s.loops, lp)
		s.owners.Go(lp.poll)
	}
	spares := make([]spareDescriptor, len(listeners))
	for i := range spares {
		if err := spares[i].take(); err != nil {
			for _, taken := range spares {
				taken.release()
			}
			return nil, errors.Join(fmt.Errorf("reserve a descriptor: %w", err), s.stopLoops())
		}
	}
	for i := range listeners {
		s.feeders.Go(func() { s.accept(&listeners[i], &spares[i]) })
	}
	s.feeders.Go(s.sweep)
	return s, nil
}

// Close closes the listeners and every connection. It waits for turns that are running, so the
// caller must first end whatever they block on, and for every [Session.Close].
func (s *Server) Close() error { return s.closeOnce() }

func (s *Server) shutDown() (err error) {
	s.cancel()
	for _, l := range s.listeners {
		err = errors.Join(err, l.Close())
	}
	s.feeders.Wait()
	return errors.Join(err, s.stopLoops())
}

func (s *Server) stopLoops() error {
	for _, l := range s.loops {
		l.submit(l.stop)
	}
	s.owners.Wait()
	var err error
	for _, l := range s.loops {
		err = errors.Join(err, l.close())
	}
	return err
}
