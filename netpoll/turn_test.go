package netpoll

import (
	"io"
	"slices"
	"sync/atomic"
	"testing"
)

func TestPipelinedFramesCostOneReadOneTurnOneWrite(t *testing.T) {
	counts := newCounts()
	var turns atomic.Int32
	s := start(t, Config{}, func(c *Conn) Session {
		counts.wrap(c)
		return serveFunc(func(t *Turn) (int, Next) { turns.Add(1); return echo(t) })
	})
	c := s.dial()
	c.send("a", "bb", "ccc")
	c.want("a", "bb", "ccc")
	if s.anyConn(func(c *Conn) bool { return c.in.own != nil || c.out.q != nil }) {
		t.Error("an idle connection holds a buffer")
	}
	if r, n, w := counts.reads.Load(), turns.Load(), counts.writes.Load(); r != 1 || n != 1 || w != 1 {
		t.Errorf("%d reads, %d turns and %d writes, want one of each", r, n, w)
	}
}

// A request, a Wake and a reply of bytes and a range. The race detector empties pools at
// random, so the test asks that many requests allocate nothing, and not that all do.
func TestTurnsAndWakesDoNotAllocate(t *testing.T) {
	f := newTestFile(t, 8)
	r := f.slice(0, 8, false)
	r.Release()
	r.File = uncounted{f}
	s := start(t, Config{}, func(c *Conn) Session {
		return serveFunc(func(t *Turn) (int, Next) {
			if len(t.Frames) > 0 {
				c.Wake()
				return 1, Waiting
			}
			replyRange(t, r)
			return 0, Idle
		})
	})
	c := s.dial()
	request, response := appendFrame(nil, []byte("a")), make([]byte, prefixBytes+8)
	var err error
	roundTrip := func() {
		if err == nil {
			_, err = c.Write(request)
		}
		if err == nil {
			_, err = io.ReadFull(c.TCPConn, response)
		}
	}
	const requests = 200
	free := 0
	for range requests {
		if testing.AllocsPerRun(1, roundTrip) == 0 {
			free++
		}
	}
	must(t, err)
	if free < requests/4 {
		t.Errorf("only %d of %d requests allocated nothing", free, requests)
	}
}

// uncounted lets one range be sent any number of times.
type uncounted struct{ *testFile }

func (uncounted) Release() {}

func TestLeftFramesStopReadingUntilWake(t *testing.T) {
	var open atomic.Bool
	conns, offers := make(chan *Conn, 1), make(chan int, 16)
	s := start(t, Config{}, func(c *Conn) Session {
		conns <- c
		return serveFunc(func(t *Turn) (int, Next) {
			offers <- len(t.Frames)
			if !open.Load() {
				return 0, Waiting
			}
			return echo(t)
		})
	})
	c := s.dial()
	conn := receive(t, conns)
	if got, want := conn.RemoteAddr().String(), c.LocalAddr().String(); got != want {
		t.Errorf("RemoteAddr is %s, want %s", got, want)
	}
	c.send("a")
	receive(t, offers)
	c.send("b")
	s.waitForConn("more input is noticed", func(c *Conn) bool { return c.readable })
	if len(offers) != 0 {
		t.Fatal("served without a Wake")
	}
	open.Store(true)
	conn.Wake()
	c.want("a", "b")
	if n := receive(t, offers); n != 1 {
		t.Errorf("%d frames were offered after Wake, want only the one left", n)
	}
	must(t, s.Close())
	conn.Wake()
}

func TestBlockingTurnDelaysNobodyAndMissesNothing(t *testing.T) {
	blocked, unblock, woken := make(chan *Conn), make(chan struct{}), make(chan struct{}, 1)
	s := start(t, Config{}, func(c *Conn) Session {
		return echoOr(func(t *Turn) (int, Next) {
			switch {
			case len(t.Frames) == 0:
				woken <- struct{}{}
			case !t.MayBlock:
				return 0, Block
			default:
				blocked <- c
				<-unblock
			}
			return echo(t)
		})
	})
	c, other := s.dial(), s.dial()

	c.send("slow")
	receive(t, blocked)
	c.send("ping")
	other.ping()
	unblock <- struct{}{}
	c.want("slow", "ping")

	c.send("slow")
	receive(t, blocked).Wake()
	other.ping()
	unblock <- struct{}{}
	c.want("slow")
	receive(t, woken)
}

func TestWakesAreCoalescedAndShareOneVisit(t *testing.T) {
	conns := make(chan *Conn, 3)
	var turns atomic.Int32
	s := start(t, Config{}, func(c *Conn) Session {
		conns <- c
		return serveFunc(func(*Turn) (int, Next) { turns.Add(1); return 0, Idle })
	})
	var all []*Conn
	for range cap(conns) {
		s.dial()
		all = append(all, receive(t, conns))
	}
	l, queued := s.loops[0], make(chan int)
	l.submit(func() {
		for _, c := range slices.Repeat(all, 100) {
			c.Wake()
		}
		queued <- len(l.ready)
	})
	if n := receive(t, queued); n != len(all) {
		t.Errorf("%d connections are queued, want %d", n, len(all))
	}
	waitFor(t, "each has had one turn", func() bool { return turns.Load() == int32(len(all)) })
}

func TestBusyConnectionsStarveNobody(t *testing.T) {
	var turns atomic.Int32
	s := start(t, Config{}, func(c *Conn) Session {
		return echoOr(func(t *Turn) (int, Next) {
			turns.Add(1)
			c.Wake()
			return min(1, len(t.Frames)), Idle
		})
	})
	s.dial().flood(slices.Repeat(appendFrame(nil, make([]byte, 1000)), 1000))
	waitFor(t, "the flood is being served", func() bool { return turns.Load() > 100 })
	c := s.dial()
	for range 20 {
		c.ping()
	}
}

func TestPanicClosesOnlyThatConnection(t *testing.T) {
	for _, where := range []string{"open", "serve", "block", "count", "close"} {
		t.Run(where, func(t *testing.T) {
			f := newTestFile(t, 1)
			var opened, closed atomic.Int32
			panicIn := func(place string) {
				if place == where {
					panic("oops")
				}
			}
			s := start(t, Config{}, func(*Conn) Session {
				if opened.Add(1) == 1 {
					return serveFunc(echo)
				}
				panicIn("open")
				return closingSession{func(t *Turn) (int, Next) {
					replyRange(t, f.slice(0, 1, false))
					panicIn("serve")
					if where == "count" {
						return len(t.Frames) + 1, Idle
					}
					if !t.MayBlock {
						return 0, Block
					}
					panicIn("block")
					return 1, Close
				}, func() { closed.Add(1); panicIn("close") }}
			})
			other := s.dial()
			other.ping()
			c := s.dial()
			if where != "open" {
				c.send("a")
			}
			c.wantClosed()
			s.wantLogged("session panicked")
			other.ping()
			if n := closed.Load(); where != "open" && n != 1 {
				t.Errorf("Close was called %d times", n)
			}
		})
	}
}
