package peer

import (
	"bufio"
	"bytes"
	"net"
	"slices"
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
		copy(want[4:8], stream[4:]) // any correlation id will do
		if !bytes.HasPrefix(stream, want) {
			t.Errorf("took %x for a reply of %x", stream, body)
		}
	})
}

// FuzzVerifier checks that nothing passes for a proof: not the listener's nonce, nor the proof of another connection.
func FuzzVerifier(f *testing.F) {
	ours := bytes.Repeat([]byte{1}, nonceBytes)
	theirs, _, err := new(Verifier).Step(ours, "secret", nil)
	must(f, err)
	recorded, _, err := proofs("secret", slices.Concat(ours, theirs), nil)
	must(f, err)
	f.Add(ours, recorded)
	f.Add([]byte{}, ours)
	f.Add(ours, []byte{})
	f.Fuzz(func(t *testing.T, first, second []byte) {
		var v Verifier
		nonce, proved, _ := v.Step(first, "secret", nil)
		for _, body := range [][]byte{second, nonce, first} {
			_, now, _ := v.Step(body, "secret", nil)
			proved = proved || now
		}
		if proved {
			t.Error("it has passed for a broker")
		}
	})
}
