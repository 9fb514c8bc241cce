package netpoll

import (
	"testing"
	"time"
)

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
			c.inBackground(func() {
				for range time.Tick(stallTimeout / 20) {
					if _, err := c.Write([]byte{0}); err != nil {
						return
					}
				}
			})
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
	s := start(t, Config{MaxBufferedBytes: 1, StallTimeout: 10 * time.Millisecond}, stuck(t))
	s.dial().offer(appendFrame(nil, make([]byte, 1<<20)))
	waitFor(t, "the session holds the budget", func() bool { return s.copied() > 0 })
	c := s.dial()
	c.offer(appendFrame(nil, make([]byte, 1<<20)))
	c.wantClosed()
	s.wantLogged("stalled connection")
}
