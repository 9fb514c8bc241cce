package launch

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/shirou/gopsutil/v4/net"
	"golang.org/x/sys/unix"
)

// SetCongestion gives the broker's new connections a TCP congestion control, and returns the one that
// they had. Kafka has no setting for it, so it is set on the broker's listening socket, from which
// they inherit it. Nothing else on the machine changes. Where the system keeps a parent from its
// child's sockets, the error is errors.ErrUnsupported.
func (b *Broker) SetCongestion(name string) (previous string, err error) {
	sockets, err := net.ConnectionsPid("tcp", int32(b.PID()))
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(sockets, func(s net.ConnectionStat) bool {
		return s.Status == "LISTEN" && fmt.Sprintf("%s:%d", s.Laddr.IP, s.Laddr.Port) == b.Addr
	})
	if i < 0 {
		return "", fmt.Errorf("%s does not listen on %s", b.name, b.Addr)
	}
	listener, err := b.borrow(int(sockets[i].Fd))
	if errors.Is(err, os.ErrPermission) {
		err = fmt.Errorf("%w: %w", errors.ErrUnsupported, err)
	}
	if err != nil {
		return "", fmt.Errorf("reach the listening socket of %s: %w", b.name, err)
	}
	previous, getErr := unix.GetsockoptString(listener, unix.IPPROTO_TCP, unix.TCP_CONGESTION)
	return previous, errors.Join(getErr, unix.SetsockoptString(listener, unix.IPPROTO_TCP, unix.TCP_CONGESTION, name), unix.Close(listener))
}

// borrow duplicates one of the broker's descriptors.
func (b *Broker) borrow(fd int) (int, error) {
	process, err := unix.PidfdOpen(b.PID(), 0)
	if err != nil {
		return 0, err
	}
	fd, err = unix.PidfdGetfd(process, fd, 0)
	return fd, errors.Join(err, unix.Close(process))
}
