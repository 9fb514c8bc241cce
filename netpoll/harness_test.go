package netpoll

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weir-mq/weir/internal/filerange"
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

// serveFunc is a Session with nothing to close.
type serveFunc func(*Turn) (int, Next)

func (f serveFunc) Serve(t *Turn) (int, Next) { return f(t) }
func (serveFunc) Close()                      {}

// closingSession adds a Close to a serveFunc.
type closingSession struct {
	serveFunc
	onClose func()
}

func (s closingSession) Close() { s.onClose() }

func always(f serveFunc) func(*Conn) Session { return func(*Conn) Session { return f } }

func appendFrame(dst, body []byte) []byte {
	return append(appendPrefix(dst, len(body)), body...)
}

func appendPrefix(dst []byte, size int) []byte {
	return binary.BigEndian.AppendUint32(dst, uint32(size))
}

func reply(t *Turn, body []byte) { t.Out.Commit(appendFrame(t.Out.Buffer(), body)) }

func replyRange(t *Turn, r filerange.Range) {
	t.Out.Commit(appendPrefix(t.Out.Buffer(), int(r.Length)))
	t.Out.SendFile(r)
}

func echo(t *Turn) (int, Next) {
	for i, frame := range t.Frames {
		if t.Out.Full() {
			return i, Idle
		}
		reply(t, frame)
	}
	return len(t.Frames), Idle
}

// echoOr echoes "ping", so that a test can see that others are served, and passes on the rest.
func echoOr(f serveFunc) serveFunc {
	return func(t *Turn) (int, Next) {
		if len(t.Frames) > 0 && string(t.Frames[0]) == "ping" {
			return echo(t)
		}
		return f(t)
	}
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

// startWith serves a listener for each of secure, or else one plain one.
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

type client struct {
	*net.TCPConn
	t       testing.TB
	secured *tls.Conn // if set, it stands between the client and its socket
}

func (c client) Read(p []byte) (int, error)  { return c.stream().Read(p) }
func (c client) Write(p []byte) (int, error) { return c.stream().Write(p) }

func (c client) stream() net.Conn {
	if c.secured != nil {
		return c.secured
	}
	return c.TCPConn
}

func (s *testServer) dial() client { return dial(s.t, s.listeners[0].Addr().String()) }

func dial(t testing.TB, addr string) client {
	t.Helper()
	nc, err := net.Dial("tcp", addr)
	must(t, err)
	t.Cleanup(func() { _ = nc.Close() })
	must(t, nc.SetDeadline(time.Now().Add(patience)))
	return client{TCPConn: nc.(*net.TCPConn), t: t}
}

func (c client) write(p []byte) {
	c.t.Helper()
	_, err := c.Write(p)
	must(c.t, err)
}

// send writes the frames at once.
func (c client) send(bodies ...string) {
	c.t.Helper()
	var p []byte
	for _, body := range bodies {
		p = appendFrame(p, []byte(body))
	}
	c.write(p)
}

// flood writes p over and over until the connection or the test ends.
func (c client) flood(p []byte) {
	var wg sync.WaitGroup
	wg.Go(func() {
		for err := error(nil); err == nil; {
			_, err = c.Write(p)
		}
	})
	c.t.Cleanup(func() { _ = c.Close(); wg.Wait() })
}

func (c client) check(body []byte) error {
	got := make([]byte, prefixBytes+len(body))
	if _, err := io.ReadFull(c, got); err != nil {
		return err
	}
	if size, _ := claimed(got); size != len(body) || !bytes.Equal(got[prefixBytes:], body) {
		return errors.New("the reply has the wrong bytes")
	}
	return nil
}

func (c client) want(bodies ...string) {
	c.t.Helper()
	for _, body := range bodies {
		must(c.t, c.check([]byte(body)))
	}
}

func (c client) ping() {
	c.t.Helper()
	c.send("ping")
	c.want("ping")
}

// wantClosed reads to the end, and returns how many bytes came first.
func (c client) wantClosed() int64 {
	c.t.Helper()
	n, err := io.Copy(io.Discard, c.stream())
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatal("the connection is still open")
	}
	return n
}

func (c client) reset() {
	c.t.Helper()
	must(c.t, c.SetLinger(0))
	must(c.t, c.Close())
}

// testFile hands out ranges. Make it before the server: when the test ends, it checks that each
// was released exactly once.
type testFile struct {
	*os.File
	t         testing.TB
	content   []byte
	held      atomic.Int64
	suspected atomic.Bool
}

func (f *testFile) Suspect() { f.suspected.Store(true) }

func newTestFile(t testing.TB, size int) *testFile {
	t.Helper()
	f := &testFile{t: t, content: randomBytes(1, size)}
	path := filepath.Join(t.TempDir(), "data")
	must(t, os.WriteFile(path, f.content, 0o600))
	var err error
	f.File, err = os.Open(path)
	must(t, err)
	t.Cleanup(func() {
		must(t, f.Close())
		if n := f.held.Load(); n != 0 {
			t.Errorf("%d ranges were not released", n)
		}
	})
	return f
}

func (f *testFile) slice(offset, length int, cold bool) filerange.Range {
	f.held.Add(1)
	return filerange.Range{File: &reference{testFile: f}, Offset: int64(offset), Length: int64(length), Cold: cold}
}

type reference struct {
	*testFile
	released atomic.Bool
	onFd     func()
}

func (r *reference) Fd() uintptr {
	if r.released.Load() {
		r.t.Error("a range was used after its release")
	}
	if r.onFd != nil {
		r.onFd()
	}
	return r.File.Fd()
}

func (r *reference) Release() {
	if r.released.Swap(true) {
		r.t.Error("a range was released twice")
	}
	r.held.Add(-1)
}
