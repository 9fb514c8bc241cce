package peer

import (
	"bufio"
	"bytes"
	"net"
	"testing"
)

// FuzzReceive checks that a reply is taken only if it is whole, and costs no more than has come.
func FuzzReceive(f *testing.F) {
	f.Add(append(AppendReplyHeader(nil, 0, 0, 2), "ok"...))
	f.Add(AppendReplyHeader(nil, 0, 35, 0))
	f.Add(AppendReplyHeader(nil, 0, 0, 1<<31))
	f.Add(make([]byte, ReplyHeaderBytes))
	f.Fuzz(func(t *testing.T, stream []byte) {
		unused, _ := net.Pipe()
		c := &Conn{conn: unused, reader: bufio.NewReader(bytes.NewReader(stream))}
		body, err := c.Receive()
		if c.reply.Cap() > 4*len(stream)+2048 {
			t.Errorf("a buffer of %d bytes for %d", c.reply.Cap(), len(stream))
		}
		if err != nil {
			return
		}
		want := append(AppendReplyHeader(nil, 0, 0, len(body)), body...)
		if copy(want[4:8], stream[4:]); !bytes.HasPrefix(stream, want) {
			t.Errorf("took %x for a reply of %x", stream, body)
		}
	})
}
