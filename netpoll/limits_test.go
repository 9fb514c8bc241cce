package netpoll

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestBadLengthClosesThatConnection(t *testing.T) {
	s := start(t, Config{MaxFrameBytes: 10}, always(echo))
	other := s.dial()
	began := time.Now()
	for _, size := range slices.Repeat([]int{0, -1, math.MinInt32, 11, math.MaxInt32}, 10) {
		c := s.dial()
		c.write(appendPrefix(appendFrame(nil, []byte("just right")), size))
		c.want("just right")
		c.wantClosed()
	}
	other.ping()
	if n := s.logCount("bad frame length"); n < 1 || n > 1+int(time.Since(began).Seconds()) {
		t.Errorf("logged %d times, want once a second", n)
	}
}

func TestBufferGrowsWithTheBytesThatCame(t *testing.T) {
	s := start(t, Config{}, always(echo))
	c := s.dial()
	c.write(appendPrefix(nil, 100<<20))
	sent := prefixBytes
	for _, n := range []int{1, 10_000, 1 << 20} {
		c.write(make([]byte, n))
		sent += n
		s.waitForConn("all is read", func(c *Conn) bool { return len(c.in.data) == sent })
		if s.anyConn(func(c *Conn) bool { return cap(c.in.own) > max(freeBytes, 8*sent) }) {
			t.Errorf("the buffer is out of proportion to %d bytes", sent)
		}
	}
}

func TestBigFramesAreReadInPlace(t *testing.T) {
	body := randomBytes(4, 1<<20)
	var shared atomic.Int64
	s := start(t, Config{}, func(c *Conn) Session {
		c.transport = sharedReads{c.transport, &c.loop.shared[sharedBytes-1], &shared}
		return serveFunc(echo)
	})
	c := s.dial()
	c.flood(appendFrame(nil, body))
	must(t, c.check(body))
	shared.Store(0)
	const frames = 20
	for range frames {
		must(t, c.check(body))
	}
	if n := shared.Load(); n > 3*frames*freeBytes { // The server may be ahead of the client.
		t.Errorf("%d bytes went through the shared buffer", n)
	}
}

// sharedReads counts the bytes read into the buffer that ends at last.
type sharedReads struct {
	transport
	last  *byte
	count *atomic.Int64
}

func (s sharedReads) read(p []byte) (int, error) {
	n, err := s.transport.read(p)
	if &p[:cap(p)][cap(p)-1] == s.last {
		s.count.Add(int64(n))
	}
	return n, err
}

func TestClientsOverTheBudgetAreOnlySlowed(t *testing.T) {
	const budget, loops, frameBytes = 256 << 10, 2, 1_000_000
	var server atomic.Pointer[testServer]
	s := start(t, Config{Loops: loops, MaxBufferedBytes: budget, StallTimeout: patience}, always(func(turn *Turn) (int, Next) {
		if n := server.Load().buffered(); n > int64(budget+bufferBytes(frameBytes)+loops*sharedBytes) {
			t.Errorf("%d bytes are buffered", n)
		}
		for _, frame := range turn.Frames {
			reply(turn, frame[len(frame)-8:])
		}
		return len(turn.Frames), Idle
	}))
	server.Store(s)
	var wg sync.WaitGroup
	for i := range 12 {
		c, body := s.dial(), randomBytes(byte(i), frameBytes>>(i%3*3))
		c.flood(appendFrame(nil, body))
		wg.Go(func() {
			for range 5 {
				if err := c.check(body[len(body)-8:]); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
}

func TestSmallRequestsNeverWaitForTheBudget(t *testing.T) {
	s := start(t, Config{MaxBufferedBytes: 16 << 10, StallTimeout: time.Hour}, always(echo))
	for range 3 {
		s.dial().write(append(appendPrefix(nil, 10<<20), make([]byte, 20<<10)...))
	}
	waitFor(t, "the budget has waiters", s.budget.contended)
	c := s.dial()
	bodies := slices.Repeat([]string{string(randomBytes(5, 3000))}, 10)
	c.send(bodies...)
	c.want(bodies...)
}

func TestHoldersThatStallMakeWayForOthers(t *testing.T) {
	const stallTimeout, parkedBytes = 100 * time.Millisecond, 2 * bigFrameBytes
	cfg := Config{MaxBufferedBytes: 16 << 10, StallTimeout: stallTimeout}
	overdraw := func(s *testServer, size, sent int) client {
		c := s.dial()
		c.write(appendPrefix(nil, size))
		s.waitForConn("the prefix is read", func(c *Conn) bool { return len(c.in.data) == prefixBytes })
		c.write(make([]byte, sent))
		s.waitForConn("the rest is read", func(c *Conn) bool { return len(c.in.data) == prefixBytes+sent })
		return c
	}
	for name, stall := range map[string]func(*testServer) client{
		"silent": func(s *testServer) client { return overdraw(s, 10<<20, 20<<10) },
		"parked": func(s *testServer) client { return overdraw(s, parkedBytes, parkedBytes) },
		"trickling": func(s *testServer) client {
			c := overdraw(s, 10<<20, 20<<10)
			var wg sync.WaitGroup
			wg.Go(func() {
				for range time.Tick(stallTimeout / 20) {
					if _, err := c.Write([]byte{0}); err != nil {
						return
					}
				}
			})
			s.t.Cleanup(func() { _ = c.Close(); wg.Wait() })
			return c
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t, cfg, always(func(t *Turn) (int, Next) {
				if len(t.Frames[0]) == parkedBytes {
					return 0, Waiting
				}
				return echo(t)
			}))
			staller := stall(s)
			s.waitForConn("it has stalled, and is let be while nobody waits", func(c *Conn) bool {
				return c.stalledFor > 2*stallTimeout || c.parked
			})
			c, body := s.dial(), string(randomBytes(6, 2*sharedBytes))
			c.send(body)
			c.want(body)
			staller.wantClosed()
			s.wantLogged("stalled connection")
		})
	}
}

func TestIdleTimeout(t *testing.T) {
	const timeout = 200 * time.Millisecond
	conns := make(chan *Conn, 1)
	s := start(t, Config{IdleTimeout: timeout}, owing(conns))
	owed, busy := s.dial(), s.dial()
	owed.send("a")
	conn := receive(t, conns)

	for range 2 {
		began := time.Now()
		silent := s.dial()
		s.waitForConnections(3)
		waitFor(t, "the silent one is closed", func() bool {
			busy.ping()
			_, open := s.emptiestLoop()
			return open == 2
		})
		silent.wantClosed()
		if lived := time.Since(began); lived < timeout/2 {
			t.Errorf("closed after %v", lived)
		}
	}
	conn.Wake()
	owed.want("a")
}

func TestIdleTimeoutEndsAPeerThatSendsButDoesNotRead(t *testing.T) {
	f := newTestFile(t, fullBytes/2)
	s := startWith(t, SocketOptions{SendBufferBytes: 4096}, Config{IdleTimeout: 100 * time.Millisecond}, func(*Conn) Session {
		answered := false
		return serveFunc(func(t *Turn) (int, Next) {
			if !answered {
				answered = true
				replyRange(t, f.slice(0, len(f.content), false))
			}
			return len(t.Frames), Waiting
		})
	})
	c := s.dial()
	must(t, c.SetReadBuffer(4096))
	waitFor(t, "the server hangs up", func() bool {
		_, err := c.Write(appendFrame(nil, []byte("a")))
		return err != nil
	})
	s.waitForConnections(0)
}
