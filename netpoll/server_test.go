package netpoll

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
)

func TestConnectionsAreSpreadAndTuned(t *testing.T) {
	s := startWith(t, SocketOptions{SendBufferBytes: 40_000, ReceiveBufferBytes: 50_000}, Config{Loops: 3}, always(echo))
	for range 9 {
		s.dial().ping()
	}
	for i, l := range s.loops {
		if n := l.load.Load(); n != 3 {
			t.Errorf("loop %d has %d connections, want 3", i, n)
		}
	}
	for name, o := range map[string]struct{ level, option, least, most int }{
		"TCP_NODELAY":  {unix.IPPROTO_TCP, unix.TCP_NODELAY, 1, 255},
		"SO_KEEPALIVE": {unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1, 255},
		"SO_SNDBUF":    {unix.SOL_SOCKET, unix.SO_SNDBUF, 40_000, 80_000}, // Linux doubles sizes.
		"SO_RCVBUF":    {unix.SOL_SOCKET, unix.SO_RCVBUF, 50_000, 100_000},
	} {
		if s.anyConn(func(c *Conn) bool {
			v, err := unix.GetsockoptInt(c.fd, o.level, o.option)
			return err != nil || v < o.least || v > o.most
		}) {
			t.Errorf("%s is not set", name)
		}
	}
}

func TestMaxConnections(t *testing.T) {
	s := start(t, Config{Loops: 2, MaxConnections: 2}, always(echo))
	first, second := s.dial(), s.dial()
	s.dial().wantClosed()
	s.wantLogged("limit of 2 connections")
	first.ping()
	must(t, second.Close())
	s.waitForConnections(1)
	s.dial().ping()
}

func TestCloseWaitsForTurnsAndSessions(t *testing.T) {
	blocked, unblock := make(chan struct{}), make(chan struct{})
	var closed atomic.Int32
	s := start(t, Config{}, func(*Conn) Session {
		return closingSession{echoOr(func(t *Turn) (int, Next) {
			if t.MayBlock {
				close(blocked)
				<-unblock
			}
			return 0, Block
		}), func() { closed.Add(1) }}
	})
	idle, busy := s.dial(), s.dial()
	idle.ping()
	busy.send("slow")
	receive(t, blocked)

	done := make(chan error, 1)
	go func() { done <- s.Close() }()
	idle.wantClosed()
	if len(done) != 0 || closed.Load() != 1 {
		t.Error("a connection was closed during its turn")
	}
	close(unblock)
	must(t, receive(t, done))
	if n := closed.Load(); n != 2 {
		t.Errorf("%d sessions were closed, want 2", n)
	}
	if _, err := s.listeners[0].Accept(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("the listener is not closed: %v", err)
	}
}

const childVariable = "NETPOLL_TEST_CHILD"

func TestRunningOutOfDescriptorsRefusesAndNothingMore(t *testing.T) {
	if os.Getenv(childVariable) != "" {
		serveWithFewDescriptors(t)
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), childVariable+"=1")
	child.Stderr = os.Stderr
	stdin, err := child.StdinPipe()
	must(t, err)
	stdout, err := child.StdoutPipe()
	must(t, err)
	must(t, child.Start())
	lines := bufio.NewScanner(stdout)
	defer func() {
		must(t, stdin.Close())
		for lines.Scan() {
			t.Log("child:", lines.Text())
		}
		must(t, child.Wait())
	}()
	lines.Scan()
	addr := lines.Text()
	connect := func() (c client, served bool) {
		c = dial(t, addr)
		_, err := c.Write(appendFrame(nil, []byte("ping")))
		if err = errors.Join(err, c.check([]byte("ping"))); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatal("a connection was neither served nor refused")
		}
		return c, err == nil
	}

	var served []client
	for c, ok := connect(); ok; c, ok = connect() {
		served = append(served, c)
	}
	if len(served) == 0 {
		t.Fatal("no connection was served")
	}
	// Taking a socket over needs a second descriptor for a moment, so one is still free. Have
	// the child use that too, so that accept itself fails.
	// The second time, it would take the spare if that were left lying free.
	for range 2 {
		_, err = fmt.Fprintln(stdin, "fill")
		must(t, err)
		lines.Scan()
		for range 10 {
			if c, ok := connect(); ok {
				served = append(served, c)
			}
		}
	}
	for _, c := range served {
		c.ping()
		must(t, c.Close())
	}
	waitFor(t, "connections are served again", func() bool { _, ok := connect(); return ok })
}

func serveWithFewDescriptors(t *testing.T) {
	must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 40, Max: 40}))
	s := start(t, Config{}, always(echo))
	fmt.Println(s.listeners[0].Addr())

	for stdin := bufio.NewScanner(os.Stdin); stdin.Scan(); {
		waitFor(t, "the acceptor is between two clients", func() bool {
			stacks := stack(true)
			return strings.Contains(stacks, "clientWaits") || strings.Contains(stacks, "waitRead")
		})
		for err := error(nil); err == nil; {
			_, err = unix.Dup(0)
		}
		fmt.Println("full")
	}
	s.wantLogged("too many open files")
}

func TestListenersShareTheLimitOfAnAddress(t *testing.T) {
	pair := newTLSPair(t, tls.VersionTLS13)
	limits := map[netip.Addr]int{netip.MustParseAddr("127.0.0.1"): 2}
	s := startWith(t, SocketOptions{}, Config{MaxConnectionsFrom: func(a netip.Addr) int { return limits[a] }}, always(echo), pair.server, nil)
	plainAddr := s.listeners[1].Addr().String()
	shaking, plain := s.dial(), dial(t, plainAddr)
	plain.ping()
	s.waitForConnections(2)
	dial(t, plainAddr).wantClosed()
	s.dial().wantClosed()
	s.wantLogged("2 connections from its address")

	must(t, shaking.CloseWrite())
	shaking.wantClosed()
	pair.dial(s).ping()
	must(t, plain.CloseWrite())
	plain.wantClosed()
	dial(t, plainAddr).ping()
	must(t, s.Close())
	if len(s.addresses.open) != 0 {
		t.Errorf("after Close these are still counted: %v", s.addresses.open)
	}
}
