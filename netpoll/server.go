package netpoll

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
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
	// Logger is told why connections are refused or cut off. The default is slog's.
	Logger *slog.Logger
}

func (c Config) withDefaults() Config {
	c.Loops = cmp.Or(max(c.Loops, 0), runtime.GOMAXPROCS(0))
	c.MaxFrameBytes = cmp.Or(max(c.MaxFrameBytes, 0), 100<<20)
	c.MaxBufferedBytes = cmp.Or(max(c.MaxBufferedBytes, 0), 256<<20)
	c.MaxUnsentBytes = cmp.Or(max(c.MaxUnsentBytes, 0), 256<<20)
	c.StallTimeout = cmp.Or(max(c.StallTimeout, 0), 2*time.Second)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return c
}

// Server serves the connections of one listener.
type Server struct {
	cfg      Config
	listener net.Listener
	open     func(*Conn) Session
	log      *throttledLog
	budget   budget
	backlog  backlog
	loops    []*loop

	closing   chan struct{}
	feeders   sync.WaitGroup // the acceptor and the sweeper, which give the loops tasks
	owners    sync.WaitGroup // the loops and the goroutines that they lend connections to
	closeOnce func() error
}

// Serve starts to serve l, which must yield TCP connections, and returns. It calls open on an
// event loop for each new connection, so open must not block. If Serve fails, l is left open.
func Serve(l net.Listener, cfg Config, open func(*Conn) Session) (*Server, error) {
	cfg = cfg.withDefaults()
	s := &Server{
		cfg:      cfg,
		listener: l,
		open:     open,
		log:      newThrottledLog(cfg.Logger),
		budget:   budget{limit: cfg.MaxBufferedBytes},
		backlog:  backlog{limit: cfg.MaxUnsentBytes},
		closing:  make(chan struct{}),
	}
	s.closeOnce = sync.OnceValue(s.shutDown)
	for range cfg.Loops {
		lp, err := newLoop(s)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("start event loop: %w", err), s.stopLoops())
		}
		s.loops = append(s.loops, lp)
		s.owners.Go(lp.poll)
	}
	var spare spareDescriptor
	if err := spare.take(); err != nil {
		return nil, errors.Join(fmt.Errorf("reserve a descriptor: %w", err), s.stopLoops())
	}
	s.feeders.Go(func() { s.accept(&spare) })
	s.feeders.Go(s.sweep)
	return s, nil
}

// Close closes the listener and every connection. It waits for turns that are running, so the
// caller must first end whatever they block on, and for every [Session.Close].
func (s *Server) Close() error { return s.closeOnce() }

func (s *Server) shutDown() error {
	close(s.closing)
	err := s.listener.Close()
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
