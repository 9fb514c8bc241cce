package netpoll

import (
	"slices"
	"testing"
	"time"
)

func TestCloseSendsWhatIsQueued(t *testing.T) {
	f := newTestFile(t, 100)
	s := start(t, Config{}, always(func(t *Turn) (int, Next) {
		reply(t, []byte("bye"))
		replyRange(t, f.slice(0, 100, true))
		return 1, Close
	}))
	c := s.dial()
	c.send("a", "b")
	c.want("bye", string(f.content))
	if n := c.wantClosed(); n != 0 {
		t.Errorf("%d bytes came after the last reply", n)
	}
}

func TestFramesBeforeTheEndAreServed(t *testing.T) {
	const frames = 20
	for name, end := range map[string]func(client){"close": func(c client) { must(c.t, c.Close()) }, "reset": client.reset} {
		t.Run(name, func(t *testing.T) {
			entered, proceed, total := make(chan struct{}), make(chan struct{}), make(chan int, 1)
			taken := 0
			s := start(t, Config{}, func(*Conn) Session {
				return closingSession{func(t *Turn) (int, Next) {
					if taken == 0 { // Hold the loop, so that the rest and the end are seen together.
						close(entered)
						<-proceed
					}
					taken++
					reply(t, []byte("unheard"))
					return 1, Idle
				}, func() { total <- taken }}
			})
			c := s.dial()
			c.send("first")
			receive(t, entered)
			c.send(slices.Repeat([]string{"more"}, frames-1)...)
			end(c)
			close(proceed)
			if n := receive(t, total); n != frames {
				t.Errorf("%d frames were served, want %d", n, frames)
			}
		})
	}
}

func TestHalfClosedPeerGetsWhatItIsOwed(t *testing.T) {
	conns := make(chan *Conn, 1)
	s := start(t, Config{}, owing(conns))
	c := s.dial()
	body := string(randomBytes(2, 8<<20))
	c.send(body)
	must(t, c.CloseWrite())
	s.waitForConn("the end of input is read", func(c *Conn) bool { return c.drained })
	receive(t, conns).Wake()
	c.want(body)
	c.wantClosed()
}

func TestResetEndsAWaitingSession(t *testing.T) {
	conns := make(chan *Conn, 1)
	s := start(t, Config{}, owing(conns))
	c := s.dial()
	c.send("a")
	receive(t, conns)
	c.reset()
	s.waitForConnections(0)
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

func TestIdleTimeoutEndsASilentConnection(t *testing.T) {
	const timeout = 100 * time.Millisecond
	began := time.Now()
	start(t, Config{IdleTimeout: timeout}, always(echo)).dial().wantClosed()
	if lived := time.Since(began); lived < timeout/2 {
		t.Errorf("closed after %v", lived)
	}
}

// The test sweeps in place of the clock, so that a pause of its own makes no connection idle.
func TestIdleTimeoutSparesThoseThatTalkOrAreOwed(t *testing.T) {
	const timeout, period = 4 * time.Hour, time.Hour
	conns := make(chan *Conn, 1)
	s := start(t, Config{IdleTimeout: timeout, StallTimeout: timeout}, owing(conns))
	owed, busy := s.dial(), s.dial()
	owed.send("a")
	conn := receive(t, conns)

	for range 2 {
		silent, lived := s.dial(), time.Duration(0)
		s.waitForConn("the silent one is served", silent.isPeerOf)
		for l := s.loops[0]; s.anyConn(silent.isPeerOf) && lived < 2*timeout; lived += period {
			busy.ping()
			l.submit(func() { l.sweep(period) })
		}
		if lived < timeout || lived > timeout+period {
			t.Fatalf("the silent one lived for %v", lived)
		}
		silent.wantClosed()
	}
	busy.ping()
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
