package netpoll

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"testing"
	"time"
)

type client struct {
	*net.TCPConn
	t       testing.TB
	secured *tls.Conn // if set, it stands between the client and its socket
}

func (c client) Read(p []byte) (int, error)  { return c.stream().Read(p) }
func (c client) Write(p []byte) (int, error) { return c.stream().Write(p) }

func (c client) stream() net.Conn {
	if c.secured != nil {
		return c.secured
	}
	return c.TCPConn
}

func (c client) write(p []byte) {
	c.t.Helper()
	_, err := c.Write(p)
	must(c.t, err)
}

// send writes the frames at once.
func (c client) send(bodies ...string) {
	c.t.Helper()
	var p []byte
	for _, body := range bodies {
		p = appendFrame(p, []byte(body))
	}
	c.write(p)
}

// flood writes p over and over until the connection or the test ends.
func (c client) flood(p []byte) {
	c.inBackground(func() {
		for err := error(nil); err == nil; {
			_, err = c.Write(p)
		}
	})
}

func (c client) check(body []byte) error {
	got := make([]byte, prefixBytes+len(body))
	if _, err := io.ReadFull(c, got); err != nil {
		return err
	}
	if size, _ := claimed(got); size != len(body) || !bytes.Equal(got[prefixBytes:], body) {
		return errors.New("the reply has the wrong bytes")
	}
	return nil
}

func (c client) want(bodies ...string) {
	c.t.Helper()
	for _, body := range bodies {
		must(c.t, c.check([]byte(body)))
	}
}

func (c client) ping() {
	c.t.Helper()
	c.send("ping")
	c.want("ping")
}

// wantClosed reads to the end, and returns how many bytes came first.
func (c client) wantClosed() int64 {
	c.t.Helper()
	n, err := io.Copy(io.Discard, c.stream())
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatal("the connection is still open")
	}
	return n
}

func (c client) reset() {
	c.t.Helper()
	must(c.t, c.SetLinger(0))
	must(c.t, c.Close())
}

func (s *testServer) dial() client { return dial(s.t, s.listeners[0].Addr().String()) }

func dial(t testing.TB, addr string) client {
	t.Helper()
	nc, err := net.Dial("tcp", addr)
	must(t, err)
	t.Cleanup(func() { _ = nc.Close() })
	must(t, nc.SetDeadline(time.Now().Add(patience)))
	return client{TCPConn: nc.(*net.TCPConn), t: t}
}

// offer writes p in the background, as far as the server takes it.
func (c client) offer(p []byte) { c.inBackground(func() { _, _ = c.Write(p) }) }

// inBackground runs work, which must end once the connection is closed, as it is when the test ends.
func (c client) inBackground(work func()) {
	var wg sync.WaitGroup
	wg.Go(work)
	c.t.Cleanup(func() { _ = c.Close(); wg.Wait() })
}

// isPeerOf says that conn is the server's end of this connection.
func (c client) isPeerOf(conn *Conn) bool { return conn.remote.String() == c.LocalAddr().String() }
