package netpoll

import (
	"bytes"
	"crypto/tls"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/weir-mq/weir/internal/testca"
)

// A tlsPair is the settings of both ends. The zero value is for plain connections.
type tlsPair struct{ server, client *tls.Config }

func newTLSPair(t *testing.T, version uint16) tlsPair {
	_, m, err := testca.ForServer(t.TempDir())
	must(t, err)
	return tlsPair{&tls.Config{Certificates: m.Certificates}, &tls.Config{RootCAs: m.Authorities, ServerName: "localhost", MaxVersion: version}}
}

func (p tlsPair) start(t *testing.T, cfg Config, open func(*Conn) Session) *testServer {
	return startWith(t, SocketOptions{}, cfg, open, p.server)
}

func (p tlsPair) dial(s *testServer) client {
	c := s.dial()
	if p.client != nil {
		c.secured = tls.Client(c.TCPConn, p.client)
	}
	return c
}

// corked keeps what is written once it is on, so that the server gets it in one piece.
type corked struct {
	net.Conn
	on   bool
	held bytes.Buffer
}

func (c *corked) Write(p []byte) (int, error) {
	if c.on {
		return c.held.Write(p)
	}
	return c.Conn.Write(p)
}

// dialCorked is past the handshake.
func (p tlsPair) dialCorked(s *testServer) (client, *corked) {
	c := s.dial()
	cork := &corked{Conn: c.TCPConn}
	c.secured = tls.Client(cork, p.client)
	c.ping()
	cork.on = true
	return c, cork
}

func (c *corked) flush(t *testing.T) {
	_, err := c.held.WriteTo(c.Conn)
	must(t, err)
}

func TestTLSUnderBackPressure(t *testing.T) {
	f, pair := newTestFile(t, 4<<20), newTLSPair(t, tls.VersionTLS13)
	s := startWith(t, SocketOptions{SendBufferBytes: 128 << 10}, Config{}, always(echoOr(func(t *Turn) (int, Next) {
		if len(t.Frames) == 0 {
			return 0, Idle
		}
		if way := string(t.Frames[0]); way == "bytes" {
			reply(t, f.content[1:])
		} else {
			replyRange(t, f.slice(1, len(f.content)-1, way == "cold"))
		}
		return 1, Idle
	})), pair.server)
	c, other := pair.dial(s), pair.dial(s)
	must(t, c.SetReadBuffer(128<<10))
	for _, way := range []string{"bytes", "hot", "cold"} {
		c.send(way, way)
		s.waitForConn("the socket is full", func(c *Conn) bool { return !c.writable && c.transport.heldBytes() > 0 })
		other.ping()
		must(t, c.check(f.content[1:]))
		must(t, c.check(f.content[1:]))
	}
	waitFor(t, "no buffer is held", func() bool { return !s.anyConn(func(c *Conn) bool { return c.transport.heldBytes() > 0 }) })

	c.send("hot", "hot")
	s.waitForConn("the socket is full", unwritable)
	c.reset()
	s.waitForConnections(1)
}

func TestTLSRangePastTheEndOfItsFileClosesTheConnection(t *testing.T) {
	f, pair := newTestFile(t, 100), newTLSPair(t, tls.VersionTLS13)
	s := pair.start(t, Config{}, always(func(t *Turn) (int, Next) {
		replyRange(t, f.slice(50, 100, false))
		return len(t.Frames), Idle
	}))
	c := pair.dial(s)
	c.send("read")
	if n := c.wantClosed(); n != prefixBytes+50 {
		t.Errorf("got %d bytes, want only those that the file has", n)
	}
	s.wantLogged("file ends")
}

func TestTLSEndThatComesWithDataIsNoticed(t *testing.T) {
	pair := newTLSPair(t, tls.VersionTLS13)
	s := pair.start(t, Config{}, always(echo))

	c, cork := pair.dialCorked(s)
	c.send("last")
	must(t, c.secured.CloseWrite())
	must(t, c.SetDeadline(time.Now().Add(patience))) // CloseWrite has ended it
	cork.flush(t)
	c.want("last")
	c.wantClosed()

	c, cork = pair.dialCorked(s)
	c.send("good", "and more")
	c.send("spoilt")
	cork.held.Bytes()[cork.held.Len()-1] ^= 1
	cork.flush(t)
	c.wantClosed()
	s.waitForConnections(0)
}

func TestTLSTinyRecordsAreAllRead(t *testing.T) {
	pair := newTLSPair(t, tls.VersionTLS13)
	c, cork := pair.dialCorked(pair.start(t, Config{}, always(echo)))
	body := strings.Repeat("x", 5*recordsPerRead)
	for _, b := range appendFrame(nil, []byte(body)) {
		c.write([]byte{b})
	}
	cork.flush(t)
	c.want(body)
}

func TestTLSHandshakeIsBoundedAndHoldsUpNobody(t *testing.T) {
	pair := newTLSPair(t, tls.VersionTLS13)
	hasty := pair.start(t, Config{HandshakeTimeout: time.Millisecond}, always(echo))
	hasty.dial().wantClosed()
	hasty.waitForConnections(0)

	s := pair.start(t, Config{HandshakeTimeout: time.Hour}, always(echo))
	silent, plain := s.dial(), s.dial()
	plain.send("this is not TLS")
	plain.wantClosed()
	s.wantLogged("does not look like a TLS handshake")
	pair.dial(s).ping()
	must(t, s.Close())
	silent.wantClosed()
}
