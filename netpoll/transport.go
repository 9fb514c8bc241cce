package netpoll

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/weir-mq/weir/internal/filerange"
)

var (
	errWouldBlock = error(notReady{})
	errPeerGone   = errors.New("the peer is gone")
)

// notReady is a net.Error that is temporary, after which crypto/tls lets a read be tried again.
type notReady struct{}

func (notReady) Error() string   { return "the socket is not ready" }
func (notReady) Timeout() bool   { return true }
func (notReady) Temporary() bool { return true }

// transport carries a connection's bytes; nothing above it touches the socket. No method waits
// for the network: it returns errWouldBlock, and an event follows when there is a point in
// trying again. A send that is tried again must start with the same bytes. A count and an error never
// come together.
type transport interface {
	// read returns io.EOF at the end, and less than len(p) only if no more has arrived or hasMore says so.
	read(p []byte) (int, error)
	// hasMore says that the last read has left bytes, or an end, that no event will announce.
	hasMore() bool
	// write sends some of p. If more is set, a file range follows that may share its packet.
	write(p []byte, more bool) (int, error)
	// sendFile sends some of the n bytes of f at offset, and none if f ends before them.
	sendFile(f filerange.File, offset int64, n int) (int, error)
	// heldBytes is the memory that unsent bytes take in the transport itself.
	heldBytes() int
	close() error
}

// socket is the transport of a plain connection: a non-blocking descriptor.
type socket int

func (s socket) read(p []byte) (int, error) {
	n, err := transfer("read", func() (int, error) { return unix.Read(int(s), p) })
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (s socket) write(p []byte, more bool) (int, error) {
	return transfer("write", func() (int, error) {
		if more {
			return unix.SendmsgN(int(s), p, nil, nil, msgMore)
		}
		return unix.Write(int(s), p)
	})
}

func (s socket) sendFile(f filerange.File, offset int64, n int) (int, error) {
	return transfer("sendfile", func() (int, error) {
		at := offset // Linux advances it and macOS does not.
		return unix.Sendfile(int(s), int(f.Fd()), &at, n)
	})
}

func (socket) hasMore() bool { return false }

func (socket) heldBytes() int { return 0 }

func (s socket) close() error { return os.NewSyscallError("close", unix.Close(int(s))) }

// transfer makes a system call that moves bytes, and puts its result in transport's terms.
func transfer(name string, call func() (int, error)) (int, error) {
	for {
		n, err := call()
		errno, _ := err.(unix.Errno) //nolint:errorlint // It is never wrapped, and errors.As allocates.
		switch errno {
		case unix.EAGAIN, unix.EINTR:
			if n > 0 { // This is how macOS reports a partial sendfile.
				return n, nil
			}
			if errno == unix.EAGAIN {
				return 0, errWouldBlock
			}
		case unix.EPIPE, unix.ECONNRESET, unix.ENOTCONN, unix.ETIMEDOUT, unix.EHOSTUNREACH, unix.ENETUNREACH:
			return 0, errPeerGone
		default:
			if err != nil {
				return 0, os.NewSyscallError(name, err)
			}
			return n, nil
		}
	}
}
