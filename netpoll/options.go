package netpoll

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// ErrCongestionControl says that the kernel has refused an algorithm.
var ErrCongestionControl = errors.New("the congestion control is not in net.ipv4.tcp_allowed_congestion_control")

// SocketOptions are set on a listener, and inherited by its connections. Those have them from their
// first packet, which is when TCP settles how large a window can be.
type SocketOptions struct {
	// SendBufferBytes and ReceiveBufferBytes size each socket's buffers. Zero or less leaves that to the kernel.
	SendBufferBytes, ReceiveBufferBytes int
	// CongestionControl names the TCP algorithm, on Linux. Empty leaves the kernel's.
	CongestionControl string
	// Logger is told of a size that the kernel does not allow.
	Logger *slog.Logger
}

// Control sets the options. It is for a net.ListenConfig.
func (o SocketOptions) Control(_, _ string, raw syscall.RawConn) error {
	var setErr error
	err := raw.Control(func(fd uintptr) {
		setErr = errors.Join(
			o.setBuffer(int(fd), unix.SO_SNDBUF, o.SendBufferBytes, "net.core.wmem_max"),
			o.setBuffer(int(fd), unix.SO_RCVBUF, o.ReceiveBufferBytes, "net.core.rmem_max"),
			setCongestionControl(int(fd), o.CongestionControl))
	})
	return errors.Join(err, setErr)
}

// setBuffer leaves a buffer alone if the kernel would not grant its size. Linux would silently fix
// it at its limit, which is far less than it lets a buffer grow to by itself.
func (o SocketOptions) setBuffer(fd, option, bytes int, limit string) error {
	if bytes <= 0 {
		return nil
	}
	trial, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	_ = unix.SetsockoptInt(trial, unix.SOL_SOCKET, option, bytes) // macOS refuses what Linux cuts down
	granted, err := unix.GetsockoptInt(trial, unix.SOL_SOCKET, option)
	if err := errors.Join(err, unix.Close(trial)); err != nil {
		return fmt.Errorf("try a socket buffer of %d bytes: %w", bytes, err)
	}
	if granted < bytes {
		o.Logger.Warn("the kernel sizes a socket buffer itself, since it does not allow the size that was asked for", "bytes", bytes, "raise", limit)
		return nil
	}
	return os.NewSyscallError("setsockopt", unix.SetsockoptInt(fd, unix.SOL_SOCKET, option, bytes))
}
