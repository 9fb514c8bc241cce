package floor

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/unix"

	"github.com/weir-mq/weir/wire"
)

// readBytes is as much as stays in a core's cache between the read and the write.
const readBytes = 512 << 10

// A loop serves its share of the connections. They block, since a client that has begun a request
// will finish it, so one buffer serves them all.
type loop struct {
	*server
	poller    int
	followers []int

	in, out []byte
	tail    []byte // for answers to the fetches that have waited
	frames  [][]byte
	produce wire.ProduceRequest
	pieces  [][][]byte // by partition
	touched []int32
}

func newLoop(s *server) (l *loop, err error) {
	l = &loop{server: s, in: make([]byte, readBytes), pieces: make([][][]byte, s.Partitions)}
	if l.poller, err = unix.EpollCreate1(0); err != nil {
		return nil, os.NewSyscallError("epoll_create", err)
	}
	for _, follower := range s.followers {
		fd, err := newSocket()
		if err == nil {
			err = unix.Connect(fd, follower.addr)
		}
		if err != nil {
			return nil, err
		}
		l.followers = append(l.followers, fd)
	}
	return l, nil
}

func (l *loop) run() error {
	events := make([]unix.EpollEvent, 256)
	for {
		n, err := retried(func() (int, error) { return unix.EpollWait(l.poller, events, -1) })
		if err != nil {
			return os.NewSyscallError("epoll_wait", err)
		}
		for _, event := range events[:n] {
			err := l.serve(int(event.Fd))
			if errors.Is(err, io.EOF) {
				err = unix.Close(int(event.Fd))
			}
			if err != nil {
				return err
			}
		}
	}
}

func (l *loop) serve(fd int) error {
	if err := l.read(fd); err != nil {
		return err
	}
	if kmsg.Key(binary.BigEndian.Uint16(l.frames[0])) == kmsg.Fetch {
		return l.fetch(fd, l.frames[0])
	}
	return l.store(fd)
}

// read takes what has arrived, and the rest of the last frame.
func (l *loop) read(fd int) error {
	l.in = l.in[:readBytes]
	n, err := receive(fd, l.in, 0)
	l.in = l.in[:n]
	for at := 0; err == nil && at < len(l.in); {
		if err = l.fill(fd, at+4); err == nil {
			at += 4 + int(binary.BigEndian.Uint32(l.in[at:]))
			err = l.fill(fd, at)
		}
	}
	l.frames = l.frames[:0]
	for rest := l.in; err == nil && len(rest) > 0; {
		end := 4 + binary.BigEndian.Uint32(rest)
		l.frames, rest = append(l.frames, rest[4:end]), rest[end:]
	}
	return err
}

// fill reads until the buffer has size bytes.
func (l *loop) fill(fd, size int) error {
	for len(l.in) < size {
		l.in = slices.Grow(l.in, size-len(l.in))
		n, err := receive(fd, l.in[len(l.in):size], unix.MSG_WAITALL)
		if err != nil {
			return err
		}
		l.in = l.in[:len(l.in)+n]
	}
	return nil
}

func receive(fd int, p []byte, flags int) (int, error) {
	n, err := retried(func() (int, error) {
		if flags == 0 {
			return unix.Read(fd, p)
		}
		n, _, err := unix.Recvfrom(fd, p, flags)
		return n, err
	})
	if n == 0 || errors.Is(err, unix.ECONNRESET) {
		return 0, io.EOF
	}
	return max(n, 0), os.NewSyscallError("read", err)
}
