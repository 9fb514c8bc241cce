package netpoll

import (
	"testing"
	"time"
)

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
		s.waitForConn("its reply waits", func(conn *Conn) bool { return c.isPeerOf(conn) && !conn.writable })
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
