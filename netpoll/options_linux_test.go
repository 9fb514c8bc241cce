package netpoll

import (
	"errors"
	"math"
	"net"
	"testing"

	"golang.org/x/sys/unix"
)

func TestConnectionsHaveTheCongestionControl(t *testing.T) {
	s := startWith(t, SocketOptions{CongestionControl: "reno"}, Config{}, always(echo))
	s.dial().ping()
	if !s.anyConn(func(c *Conn) bool {
		name, err := unix.GetsockoptString(c.fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION)
		return err == nil && name == "reno"
	}) {
		t.Error("the connection does not use reno")
	}

	unknown := net.ListenConfig{Control: SocketOptions{CongestionControl: "nonesuch"}.Control}
	if _, err := unknown.Listen(t.Context(), "tcp", "127.0.0.1:0"); !errors.Is(err, ErrCongestionControl) {
		t.Errorf("listening with an unknown algorithm: %v", err)
	}
}

func TestABufferThatTheKernelWouldCutIsLeftToIt(t *testing.T) {
	receiveBuffer := func(s *testServer) (bytes int) {
		s.dial().ping()
		s.anyConn(func(c *Conn) bool {
			bytes, _ = unix.GetsockoptInt(c.fd, unix.SOL_SOCKET, unix.SO_RCVBUF)
			return true
		})
		return bytes
	}
	plain := start(t, Config{}, always(echo))
	greedy := startWith(t, SocketOptions{ReceiveBufferBytes: math.MaxInt32}, Config{}, always(echo))
	if got, want := receiveBuffer(greedy), receiveBuffer(plain); got != want || want == 0 {
		t.Errorf("the buffer has %d bytes, want the kernel's %d", got, want)
	}
	greedy.wantLogged("net.core.rmem_max")
}
