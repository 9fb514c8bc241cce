package netpoll

import (
	"sync"
	"testing"
	"time"
)

// tails answers each frame with its last byte.
func tails(t *Turn) (int, Next) {
	for _, frame := range t.Frames {
		reply(t, frame[len(frame)-1:])
	}
	return len(t.Frames), Idle
}

// offer writes p in the background, as far as the server takes it.
func (c client) offer(p []byte) {
	var wg sync.WaitGroup
	wg.Go(func() { _, _ = c.Write(p) })
	c.t.Cleanup(func() { _ = c.Close(); wg.Wait() })
}

func (s *testServer) waitForWaiters(n int) {
	s.t.Helper()
	waitFor(s.t, "enough frames wait for room", func() bool {
		s.budget.mu.Lock()
		defer s.budget.mu.Unlock()
		return len(s.budget.waiters) >= n
	})
}

func TestOrdinaryFramesPassLiars(t *testing.T) {
	s := start(t, Config{MaxBufferedBytes: 32 << 20, StallTimeout: time.Hour}, always(tails))
	lie := append(appendPrefix(nil, 7<<20), make([]byte, 3<<20)...)
	for range 11 { // what one has sent takes 4 MiB at least, so six fit and one overdraws
		s.dial().offer(lie)
	}
	s.waitForWaiters(4)
	c := s.dial()
	for range 5 {
		c.write(appendFrame(nil, make([]byte, 1<<20+100)))
		c.want("\x00")
	}
}

func TestLargeFramesLeaveTheReserveWhileTheirBuffersAreSmall(t *testing.T) {
	const large = 8 << 20
	b := budget{limit: 4 * large}
	for range 4 { // three fill what is not reserved, and one overdraws
		b.reserve(new(account), large, large)
	}
	for range 4 {
		b.reserve(new(account), ordinaryBytes, large)
	}
	if got := b.reserve(new(account), ordinaryBytes, ordinaryBytes); got != ordinaryBytes {
		t.Errorf("an ordinary frame gets %d bytes", got)
	}
}

func TestRoomOfAStalledConnectionGoesToTheNewestWaiter(t *testing.T) {
	const frameBytes, liars = 3 << 20, 20
	s := start(t, Config{MaxBufferedBytes: 1, StallTimeout: time.Hour}, always(tails))
	for range liars {
		s.dial().offer(append(appendPrefix(nil, frameBytes), make([]byte, 2*sharedBytes)...))
	}
	s.waitForWaiters(liars - 1)
	c := s.dial()
	c.offer(appendFrame(nil, make([]byte, frameBytes)))
	s.waitForWaiters(liars)
	s.waitForConn("the liar that has room is read", func(c *Conn) bool { return len(c.in.data) == prefixBytes+2*sharedBytes })

	l := s.loops[0]
	l.submit(func() {
		l.sweep(time.Hour) // It has moved until now.
		l.sweep(time.Hour)
	})
	c.want("\x00")
	s.waitForConnections(liars)
}

func TestFramesThatWaitTooLongForRoomAreGivenUp(t *testing.T) {
	s := start(t, Config{MaxBufferedBytes: 1, StallTimeout: 10 * time.Millisecond}, stuckOnce(t))
	s.dial().offer(appendFrame(nil, make([]byte, 1<<20)))
	waitFor(t, "the session holds the budget", func() bool { return s.copied() > 0 })
	c := s.dial()
	c.offer(appendFrame(nil, make([]byte, 1<<20)))
	c.wantClosed()
	s.wantLogged("stalled connection")
}

// stuckOnce opens sessions that take their frames, and then block until the test ends.
func stuckOnce(t *testing.T) func(*Conn) Session {
	return always(func(turn *Turn) (int, Next) {
		if !turn.MayBlock {
			return len(turn.Frames), Block
		}
		<-t.Context().Done()
		return 0, Close
	})
}

func (s *testServer) copied() int64 {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	return s.budget.copied
}

func TestFramesTakenIntoABlockingTurnStayCharged(t *testing.T) {
	const budget, frameBytes, clients = 4 << 20, 1_000_000, 20
	s := start(t, Config{MaxBufferedBytes: budget, StallTimeout: time.Hour}, stuckOnce(t))
	for range clients {
		s.dial().offer(appendFrame(nil, make([]byte, frameBytes)))
	}
	s.waitForWaiters(clients - 6)
	waitFor(t, "frames are taken", func() bool { return s.copied() > 0 })
	if n := s.copied(); n > budget+2*sharedBytes {
		t.Errorf("sessions hold %d bytes", n)
	}
}

func TestDeafConnectionsMakeWayForReaders(t *testing.T) {
	const replyBytes, kept = 4 << 20, 4
	body := randomBytes(7, replyBytes)
	s := startWith(t, SocketOptions{SendBufferBytes: 32 << 10}, Config{Loops: 2, MaxUnsentBytes: kept*replyBytes + 100},
		always(func(t *Turn) (int, Next) {
			reply(t, body)
			return 1, Idle
		}))
	ask := func() client {
		c := s.dial()
		c.send("a")
		s.waitForConn("its reply waits", func(conn *Conn) bool {
			return conn.remote.String() == c.LocalAddr().String() && !conn.writable
		})
		return c
	}
	first := ask()
	for range 3 * kept {
		ask()
	}
	s.waitForConnections(kept)
	if n := first.wantClosed(); n >= replyBytes {
		t.Errorf("the oldest got all %d bytes", n)
	}
	s.wantLogged("does not read")
	must(t, ask().check(body))
}

func TestOneReplyMayExceedTheBacklog(t *testing.T) {
	s := startWith(t, SocketOptions{SendBufferBytes: 32 << 10}, Config{MaxUnsentBytes: 1}, always(echo))
	c, body := s.dial(), string(randomBytes(8, 1<<20))
	c.send(body)
	s.waitForConn("its reply waits", unwritable)
	c.want(body)
}

func TestWaitingReplyGivesUpAnOversizedBuffer(t *testing.T) {
	f := newTestFile(t, 1<<20)
	s := startWith(t, SocketOptions{SendBufferBytes: 32 << 10}, Config{StallTimeout: 10 * time.Millisecond}, always(func(t *Turn) (int, Next) {
		t.Out.Commit(make([]byte, 0, 1<<20))
		replyRange(t, f.slice(0, len(f.content), false))
		return 1, Idle
	}))
	c := s.dial()
	c.send("a")
	s.waitForConn("the buffer is small", func(c *Conn) bool { return c.out.q != nil && cap(c.out.q.bytes) <= freeUnsentBytes })
	must(t, c.check(f.content))
}

func TestWaitingSessionHearsOfAHangUp(t *testing.T) {
	s := start(t, Config{}, always(func(t *Turn) (int, Next) {
		if !t.HungUp {
			return 0, Waiting
		}
		return echo(t)
	}))
	c := s.dial()
	c.send("a", "b")
	s.waitForConn("it waits", func(c *Conn) bool { return c.parked })
	must(t, c.CloseWrite())
	c.want("a", "b")
	s.waitForConnections(0)
}
