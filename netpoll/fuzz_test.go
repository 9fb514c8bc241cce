package netpoll

import (
	"bytes"
	"encoding/binary"
	"io"
	"testing"
)

// choppy reads at most size bytes at a time.
type choppy struct {
	transport
	conn *Conn
	size int
}

func (c choppy) read(p []byte) (int, error) {
	n, err := c.transport.read(p[:min(len(p), c.size)])
	if n > 0 {
		c.conn.post(sigReadable) // A short read would pass for an empty socket.
	}
	return n, err
}

// FuzzFraming sends head, then a frame of some size, then tail. However the bytes are cut into
// reads and whatever the budget, the session must get the frames before the first bad length.
func FuzzFraming(f *testing.F) {
	const maxFrameBytes = 2 * bigFrameBytes
	two := appendFrame(appendFrame(nil, []byte("a")), []byte("bc"))
	for _, size := range []uint32{0, 1, freeBytes - prefixBytes, freeBytes, copyBackBytes, bigFrameBytes + 1, maxFrameBytes, maxFrameBytes + 1} {
		f.Add(two, size, two[:7], uint16(size/3), size%2 == 0)
	}
	f.Add([]byte("GET / HTTP/1.1\r\n"), uint32(1), []byte{}, uint16(0), false)
	f.Add(two, uint32(5), []byte{0xff, 0xff, 0xff, 0xff}, uint16(2), true)

	readSizes := make(chan int, 1)
	servers := map[bool]*testServer{}
	for tight, budget := range map[bool]int64{false: 0, true: 1} {
		servers[tight] = start(f, Config{MaxFrameBytes: maxFrameBytes, MaxBufferedBytes: budget}, func(c *Conn) Session {
			c.transport = choppy{c.transport, c, <-readSizes}
			return serveFunc(echo)
		})
	}
	f.Fuzz(func(t *testing.T, head []byte, size uint32, tail []byte, readSize uint16, tight bool) {
		stream := append(appendFrame(bytes.Clone(head), randomBytes(9, int(size%(maxFrameBytes+2)))), tail...)
		whole, bad := 0, false
		for len(stream)-whole >= prefixBytes {
			n := int(binary.BigEndian.Uint32(stream[whole:]))
			if bad = n == 0 || n > maxFrameBytes; bad || n > len(stream)-whole-prefixBytes {
				break
			}
			whole += prefixBytes + n
		}

		s := servers[tight]
		readSizes <- 1 + max(int(readSize), len(stream)/1000)
		c := dial(t, s.listeners[0].Addr().String())
		go func() {
			_, _ = c.Write(stream) // The server may close first.
			_ = c.CloseWrite()
		}()
		got, err := io.ReadAll(c)
		// A close for a bad length does not wait for the replies before it.
		if !bytes.HasPrefix(stream[:whole], got) || !bad && (err != nil || len(got) != whole) {
			t.Errorf("got %d bytes back (%v), want the first %d", len(got), err, whole)
		}
		if n := s.buffered(); n != 0 {
			t.Errorf("%d bytes are still charged", n)
		}
		c.reset() // leaves no socket in TIME_WAIT
	})
}
