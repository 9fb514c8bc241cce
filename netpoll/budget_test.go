package netpoll

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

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

func TestSmallFramesThatWaitTakeNothingFromTheBudget(t *testing.T) {
	s := start(t, Config{}, func(c *Conn) Session {
		c.LimitFrames(freeBytes - prefixBytes)
		return serveFunc(func(*Turn) (int, Next) { return 0, Waiting })
	})
	s.dial().write(bytes.Repeat(appendFrame(nil, []byte("small")), 4000))
	s.waitForConn("frames wait", func(c *Conn) bool { return c.parked })
	if n := s.buffered(); n != 0 {
		t.Errorf("they take %d bytes", n)
	}
}

// A liar claims a large frame, and sends only a part of it.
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

func TestFramesTakenIntoABlockingTurnStayCharged(t *testing.T) {
	const budget, frameBytes, clients = 4 << 20, 1_000_000, 20
	s := start(t, Config{MaxBufferedBytes: budget, StallTimeout: time.Hour}, stuck(t))
	for range clients {
		s.dial().offer(appendFrame(nil, make([]byte, frameBytes)))
	}
	s.waitForWaiters(clients - 6)
	waitFor(t, "frames are taken", func() bool { return s.copied() > 0 })
	if n := s.copied(); n > budget+2*sharedBytes {
		t.Errorf("sessions hold %d bytes", n)
	}
}
