package netpoll

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

func TestRangesAreSentInPartsAndInOrder(t *testing.T) {
	f := newTestFile(t, 4<<20)
	counts := newCounts()
	s := startWith(t, SocketOptions{SendBufferBytes: 128 << 10}, Config{}, func(c *Conn) Session {
		counts.wrap(c)
		return serveFunc(func(t *Turn) (int, Next) {
			replyRange(t, f.slice(7, len(f.content)-7, false))
			replyRange(t, f.slice(0, 0, false))
			reply(t, []byte("tail"))
			return 1, Idle
		})
	})
	c := s.dial()
	c.send("a")
	s.waitForConn("the socket is full", unwritable)
	c.want(string(f.content[7:]), "", "tail")
	if n := counts.corked.Load(); n != 1 {
		t.Errorf("%d writes said that more follows, want only the one before the range", n)
	}
}

func TestColdRangeUsesNoLoopAndHoldsNoGoroutine(t *testing.T) {
	f := newTestFile(t, 4<<20)
	var onLoop, offLoop atomic.Int32
	s := startWith(t, SocketOptions{SendBufferBytes: 128 << 10}, Config{}, always(func(t *Turn) (int, Next) {
		r := f.slice(0, len(f.content), true)
		r.File.(*reference).onFd = func() {
			if strings.Contains(stack(false), "stepBlocking") {
				offLoop.Add(1)
			} else {
				onLoop.Add(1)
			}
		}
		replyRange(t, r)
		return 1, Idle
	}))
	c := s.dial()
	c.send("a")
	s.waitForConn("it is back on the loop with its socket full", unwritable)
	waitFor(t, "its goroutine is gone", func() bool { return !strings.Contains(stack(true), "stepBlocking") })
	c.want(string(f.content))
	if onLoop.Load() != 0 || offLoop.Load() < 2 {
		t.Errorf("%d sends on the loop and %d off it", onLoop.Load(), offLoop.Load())
	}
}

func TestFileThatEndsEarlyClosesTheConnection(t *testing.T) {
	for _, cold := range []bool{false, true} {
		f := newTestFile(t, 100)
		s := start(t, Config{}, always(func(t *Turn) (int, Next) {
			replyRange(t, f.slice(50, 100, cold))
			replyRange(t, f.slice(0, 100, cold))
			return 1, Idle
		}))
		c := s.dial()
		c.send("a")
		if n := c.wantClosed(); n != prefixBytes+50 {
			t.Errorf("%d bytes came, want only those up to the file's end", n)
		}
		s.wantLogged("file ends at or before byte 100")
		if !f.suspected.Load() {
			t.Error("the file's owner was not told")
		}
	}
}

func TestUnsentRangesAreReleased(t *testing.T) {
	for name, end := range map[string]func(*testServer, client){
		"reset":        func(_ *testServer, c client) { c.reset() },
		"server close": func(s *testServer, _ client) { must(s.t, s.Close()) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newTestFile(t, 1<<20)
			s := start(t, Config{}, always(func(t *Turn) (int, Next) {
				for i := range 100 {
					replyRange(t, f.slice(0, len(f.content), i%2 == 0))
				}
				return 1, Idle
			}))
			c := s.dial()
			c.send("a")
			s.waitForConn("the socket is full", unwritable)
			end(s, c)
			waitFor(t, "all are released", func() bool { return f.held.Load() == 0 })
		})
	}
}

func TestDeafReaderCostsBoundedMemoryAndDelaysNobody(t *testing.T) {
	var offeredWhileFull, wakesWhileFull atomic.Int32
	s := start(t, Config{}, always(func(t *Turn) (int, Next) {
		if t.Out.Full() {
			wakesWhileFull.Add(1)
			offeredWhileFull.Add(int32(len(t.Frames)))
		}
		return echo(t)
	}))
	deaf, other := s.dial(), s.dial()
	body := randomBytes(3, 10_000)
	deaf.flood(slices.Repeat(appendFrame(nil, body), 100))
	paused := func(c *Conn) bool { return !c.writable && c.readable && c.out.Full() }
	s.waitForConn("the deaf reader is paused", paused)
	for range 100 {
		other.ping()
	}
	waitFor(t, "a Wake is served while the output is full", func() bool {
		s.anyConn(func(c *Conn) bool { c.Wake(); return false })
		return wakesWhileFull.Load() > 0
	})
	if n := offeredWhileFull.Load(); n != 0 {
		t.Errorf("%d frames were offered while the output was full", n)
	}
	bloated := func(c *Conn) bool {
		return cap(c.in.own) > sharedBytes || c.out.q != nil && len(c.out.q.bytes) > 3*fullBytes
	}
	// Once it listens, it gets everything, and a queue that never drains does not grow.
	for i := range 3000 {
		if i%100 == 0 && s.anyConn(bloated) {
			t.Fatal("the connection holds too much memory")
		}
		must(t, deaf.check(body))
	}
}

func TestManySmallRangesFillTheOutput(t *testing.T) {
	f := newTestFile(t, 1)
	var out Output
	defer out.discard()
	for !out.Full() {
		out.SendFile(f.slice(0, 1, false))
	}
	if n := f.held.Load(); n != fullRanges {
		t.Errorf("full at %d ranges, want %d", n, fullRanges)
	}
}
