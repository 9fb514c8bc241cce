package netpoll

import (
	"encoding/binary"
	"fmt"
	"os"

	gnetpoll "github.com/panjf2000/gnet/v2/pkg/netpoll"
	"golang.org/x/sys/unix"
)

const msgMore = unix.MSG_MORE

func signalsOf(event gnetpoll.IOEvent, _ gnetpoll.IOFlags) (s signal) {
	if event&unix.EPOLLIN != 0 {
		s |= sigReadable
	}
	if event&unix.EPOLLOUT != 0 {
		s |= sigWritable
	}
	if event&unix.EPOLLRDHUP != 0 {
		s |= sigHangUp
	}
	if event&(unix.EPOLLERR|unix.EPOLLHUP) != 0 {
		s |= sigReset
	}
	return s
}

// bell makes fd raise an event. It is an eventfd.
type bell struct{ fd int }

func openBell() (bell, error) {
	fd, err := unix.Eventfd(0, unix.EFD_NONBLOCK|unix.EFD_CLOEXEC)
	return bell{fd}, os.NewSyscallError("eventfd", err)
}

var eventfdOne = binary.NativeEndian.AppendUint64(nil, 1)

func (b bell) ring() error {
	_, err := unix.Write(b.fd, eventfdOne)
	return os.NewSyscallError("write", err)
}

// silence has nothing to do: every write is a new edge, and the counter has 64 bits.
func (bell) silence() {}

func (b bell) close() error { return os.NewSyscallError("close", unix.Close(b.fd)) }

func setCongestionControl(fd int, name string) error {
	if name == "" {
		return nil
	}
	if err := unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, name); err != nil {
		return fmt.Errorf("%w: %q (%w)", ErrCongestionControl, name, err)
	}
	return nil
}
