package netpoll

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/weir-mq/weir/internal/filerange"
)

const (
	// sealBytes is how much is encrypted ahead of the socket.
	sealBytes = 128 << 10
	// maxSealedBytes leaves room for what TLS itself says. A peer can ask for that without reading it.
	maxSealedBytes = sealBytes + sealBytes/8
	// recordsPerRead keeps a peer that sends tiny records from holding the loop.
	recordsPerRead = 256
)

var sealBuffers = sync.Pool{New: func() any { return new([maxSealedBytes]byte) }}

// A secured is the transport of a TLS connection.
//
// A write of crypto/tls cannot be resumed, so it goes to a buffer. The plain bytes count as sent only
// once that has left, and until then the output keeps offering them.
type secured struct {
	conn    *tls.Conn
	under   underlay
	pending int  // the plain bytes that under holds
	emptied bool // the last read has taken all that had arrived
}

// An underlay is what crypto/tls reads and writes. For the handshake, which has to block, it is a net.Conn.
// Then it becomes a socket that does not.
type underlay struct {
	net.Conn
	detached bool
	socket   socket
	buffer   *[maxSealedBytes]byte // nil while nothing waits
	from, to int
}

// handshake leaves nc open.
func handshake(ctx context.Context, nc net.Conn, config *tls.Config) (*secured, error) {
	s := &secured{under: underlay{Conn: nc}}
	s.conn = tls.Server(&s.under, config)
	return s, s.conn.HandshakeContext(ctx)
}

func (s *secured) read(p []byte) (n int, err error) {
	for records := 0; records < recordsPerRead && n < len(p) && err == nil; records++ {
		var more int
		more, err = s.conn.Read(p[n:])
		n += more
	}
	switch s.emptied = errors.Is(err, errWouldBlock); {
	case n > 0:
		return n, nil // the next read meets an end or an error again
	case errors.Is(err, io.ErrUnexpectedEOF):
		return 0, io.EOF
	}
	return 0, err
}

func (s *secured) hasMore() bool { return !s.emptied }

func (s *secured) write(p []byte, more bool) (n int, err error) {
	if s.pending == 0 {
		if s.pending, err = s.conn.Write(p[:min(len(p), sealBytes)]); err != nil {
			return 0, errPeerGone
		}
	}
	if err := s.under.flush(more); err != nil {
		return 0, err
	}
	n, s.pending = s.pending, 0
	return n, nil
}

func (s *secured) sendFile(f filerange.File, offset int64, n int) (int, error) {
	if s.pending > 0 {
		return s.write(nil, false)
	}
	plain := sealBuffers.Get().(*[maxSealedBytes]byte)
	defer sealBuffers.Put(plain)
	n, err := f.ReadAt(plain[:min(n, sealBytes)], offset)
	if n > 0 {
		return s.write(plain[:n], false)
	} else if errors.Is(err, io.EOF) {
		err = nil
	}
	return 0, err
}

func (s *secured) heldBytes() int {
	if s.under.buffer == nil {
		return 0
	}
	return maxSealedBytes
}

func (s *secured) close() error {
	if s.conn.CloseWrite() == nil {
		_ = s.under.flush(false) // a farewell that does not fit is dropped
	}
	return s.under.socket.close()
}

func (u *underlay) Read(p []byte) (int, error) {
	if u.detached {
		return u.socket.read(p)
	}
	return u.Conn.Read(p)
}

func (u *underlay) Write(p []byte) (int, error) {
	switch {
	case !u.detached:
		return u.Conn.Write(p)
	case u.to+len(p) > maxSealedBytes:
		return 0, errPeerGone
	case u.buffer == nil:
		u.buffer = sealBuffers.Get().(*[maxSealedBytes]byte)
	}
	u.to += copy(u.buffer[u.to:], p)
	return len(p), nil
}

// SetWriteDeadline is called around an alert. The handshake has a limit of its own, and nothing later waits.
func (*underlay) SetWriteDeadline(time.Time) error { return nil }

func (u *underlay) flush(more bool) error {
	for u.from < u.to {
		n, err := u.socket.write(u.buffer[u.from:u.to], more)
		if u.from += n; err != nil {
			return err
		}
	}
	if u.buffer != nil {
		sealBuffers.Put(u.buffer)
		u.buffer, u.from, u.to = nil, 0, 0
	}
	return nil
}
