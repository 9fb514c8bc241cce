package netpoll

import (
	"crypto/tls"
	"encoding/binary"
	"log/slog"
	"math/rand/v2"
	"net"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// patience bounds every wait; only a failing test uses it up.
const patience = 30 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func waitFor(t testing.TB, what string, condition func() bool) {
	t.Helper()
	tick := time.NewTicker(time.Millisecond)
	defer tick.Stop()
	for deadline := time.Now().Add(patience); !condition(); <-tick.C {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func receive[T any](t testing.TB, ch <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-ch:
	case <-time.After(patience):
		t.Fatal("timed out waiting for the session")
	}
	return v
}

func appendFrame(dst, body []byte) []byte {
	return append(appendPrefix(dst, len(body)), body...)
}

func appendPrefix(dst []byte, size int) []byte {
	return binary.BigEndian.AppendUint32(dst, uint32(size))
}

func randomBytes(seed byte, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b) // It cannot fail.
	return b
}

type testServer struct {
	*Server
	t testing.TB

	mu     sync.Mutex
	logged strings.Builder
}

// start serves on loopback until the test ends, and then checks that the budget adds up.
func start(t testing.TB, cfg Config, open func(*Conn) Session) *testServer {
	t.Helper()
	return startWith(t, SocketOptions{}, cfg, open)
}

// startWith serves a listener for each of secure, in which nil means plain, or else one plain one.
func startWith(t testing.TB, options SocketOptions, cfg Config, open func(*Conn) Session, secure ...*tls.Config) *testServer {
	t.Helper()
	s := &testServer{t: t}
	cfg.Loops = max(cfg.Loops, 1)
	cfg.Logger = slog.New(slog.NewTextHandler(s, nil))
	options.Logger = cfg.Logger
	listeners := make([]Listener, max(len(secure), 1))
	var err error
	for i := range listeners {
		listeners[i].Open = open
		listeners[i].Listener, err = (&net.ListenConfig{Control: options.Control}).Listen(t.Context(), "tcp", "127.0.0.1:0")
		must(t, err)
	}
	for i, config := range secure {
		listeners[i].TLS = config
	}
	s.Server, err = Serve(cfg, listeners...)
	must(t, err)
	t.Cleanup(func() {
		must(t, s.Close())
		if b := &s.budget; b.used != 0 || b.overdrawn != nil || len(b.waiters) > 0 {
			t.Errorf("after Close the budget has %d bytes in use and %d waiters", b.used, len(b.waiters))
		}
		if b := &s.backlog; b.bytes != 0 || b.queue.Len() > 0 {
			t.Errorf("after Close the backlog has %d bytes of %d connections", b.bytes, b.queue.Len())
		}
	})
	return s
}

func (s *testServer) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logged.Write(p)
}

func (s *testServer) logCount(text string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Count(s.logged.String(), text)
}

func (s *testServer) wantLogged(text string) {
	s.t.Helper()
	waitFor(s.t, "the log says "+text, func() bool { return s.logCount(text) > 0 })
}

func (s *testServer) buffered() int64 {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	return s.budget.used
}

func (s *testServer) waitForConnections(n int) {
	s.t.Helper()
	waitFor(s.t, "the number of connections is right", func() bool {
		_, open := s.emptiestLoop()
		return open == n
	})
}

// anyConn reports whether f holds for a connection that is not lent. It runs f on the loops.
func (s *testServer) anyConn(f func(*Conn) bool) bool {
	found := false
	for _, l := range s.loops {
		done := make(chan struct{})
		l.submit(func() {
			for _, c := range l.conns {
				found = found || !c.lent && f(c)
			}
			close(done)
		})
		receive(s.t, done)
	}
	return found
}

func (s *testServer) waitForConn(what string, f func(*Conn) bool) {
	s.t.Helper()
	waitFor(s.t, what, func() bool { return s.anyConn(f) })
}

func unwritable(c *Conn) bool { return !c.writable }

func (s *testServer) waitForWaiters(n int) {
	s.t.Helper()
	waitFor(s.t, "enough frames wait for room", func() bool {
		s.budget.mu.Lock()
		defer s.budget.mu.Unlock()
		return len(s.budget.waiters) >= n
	})
}

func (s *testServer) copied() int64 {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	return s.budget.copied
}

func stack(all bool) string {
	buf := make([]byte, 1<<20)
	return string(buf[:runtime.Stack(buf, all)])
}

// A countingTransport counts the calls of the connections that it wraps.
type countingTransport struct {
	transport
	reads, writes, corked *atomic.Int32
}

func (ct countingTransport) wrap(c *Conn) {
	ct.transport = c.transport
	c.transport = ct
}

func (ct countingTransport) read(p []byte) (int, error) {
	ct.reads.Add(1)
	return ct.transport.read(p)
}

func (ct countingTransport) write(p []byte, more bool) (int, error) {
	ct.writes.Add(1)
	if more {
		ct.corked.Add(1)
	}
	return ct.transport.write(p, more)
}

func newCounts() countingTransport {
	return countingTransport{reads: new(atomic.Int32), writes: new(atomic.Int32), corked: new(atomic.Int32)}
}
