package netpoll

import (
	"math"
	"slices"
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

func TestSessionLimitsItsFrames(t *testing.T) {
	s := start(t, Config{MaxFrameBytes: 20}, func(c *Conn) Session {
		c.LimitFrames(4)
		return serveFunc(func(t *Turn) (int, Next) {
			if len(t.Frames) > 0 && string(t.Frames[0]) == "open" {
				c.LimitFrames(1000)
			}
			return echo(t)
		})
	})
	c := s.dial()
	c.send("longer")
	if n := c.wantClosed(); n != 0 {
		t.Errorf("got %d bytes for a frame past the limit", n)
	}
	c = s.dial()
	c.send("open", "longer")
	c.want("open", "longer")
	c.send("past the limit of the server")
	c.wantClosed()
}

func TestFrameArrivingByteByByte(t *testing.T) {
	s := start(t, Config{}, always(echo))
	c := s.dial()
	frame := appendFrame(nil, []byte("slowly"))
	for i, b := range frame {
		s.waitForConn("the last byte is read", func(c *Conn) bool { return len(c.in.data) == i })
		c.write([]byte{b})
	}
	c.want("slowly")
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
