package netpoll

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// acceptPause keeps an error that repeats from spinning the acceptor.
const acceptPause = 10 * time.Millisecond

// accept hands new connections to the loops until the listener is closed.
func (s *Server) accept(l *Listener, spare *spareDescriptor) {
	defer spare.release()
	for {
		nc, err := l.Accept()
		switch {
		case err == nil:
			s.admit(l, nc, spare)
		case errors.Is(err, net.ErrClosed):
			return
		case spare.file != nil && (errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE)):
			if l.clientWaits() {
				spare.release()
			}
		default:
			s.log.warn("cannot accept connections", "error", err)
			select {
			case <-s.closing.Done():
				return
			case <-time.After(acceptPause):
			}
		}
	}
}

// clientWaits waits a little for the backlog to hold a connection. Linux fails an accept for
// want of a descriptor even if it holds none, and to give up the spare then would lose it to
// the next file that the process opens. When it cannot tell, it says yes.
func (l *Listener) clientWaits() bool {
	sc, ok := l.Listener.(syscall.Conn)
	if !ok {
		return true
	}
	ready := 0
	raw, err := sc.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) {
			backlog := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
			ready, _ = unix.Poll(backlog, int(acceptPause.Milliseconds())) // If interrupted, the caller comes back.
		})
	}
	return err != nil || ready > 0
}

// admit gives nc a place on a loop, or refuses it.
func (s *Server) admit(from *Listener, nc net.Conn, spare *spareDescriptor) {
	l, open := s.emptiestLoop()
	c := &Conn{loop: l, writable: true}
	if remote, ok := nc.RemoteAddr().(*net.TCPAddr); ok {
		c.remote = netip.AddrPortFrom(remote.AddrPort().Addr().Unmap().WithZone(""), remote.AddrPort().Port())
	}
	err := spare.take()
	if err == nil && s.cfg.MaxConnections > 0 && open >= s.cfg.MaxConnections {
		err = fmt.Errorf("the limit of %d connections is reached", s.cfg.MaxConnections)
	}
	if err == nil {
		err = s.addresses.add(c.remote.Addr())
	}
	if err != nil {
		_ = nc.Close()   // Nothing was written.
		_ = spare.take() // Before anything else gets the slot. The next connection tries again.
		s.log.warn("refused a connection", "remote", c.remote, "error", err)
		return
	}
	l.load.Add(1)
	if from.TLS == nil {
		s.handOver(c, nc, from)
	} else {
		s.feeders.Go(func() { s.handOver(c, nc, from) })
	}
}

// handOver moves nc's socket to c and its loop, after any handshake.
func (s *Server) handOver(c *Conn, nc net.Conn, from *Listener) {
	var secure *secured
	var err error
	if from.TLS != nil {
		ctx, cancel := context.WithTimeout(s.closing, s.cfg.HandshakeTimeout)
		secure, err = handshake(ctx, nc, from.TLS)
		cancel()
	}
	if err == nil {
		c.fd, err = s.detach(nc)
	}
	if err != nil {
		c.leave()
	}
	_ = nc.Close() // An admitted socket lives on in fd.
	if err != nil {
		if !errors.Is(err, io.EOF) { // a probe of the port
			s.log.warn("refused a connection", "remote", c.remote, "error", err)
		}
		return
	}
	if c.transport = socket(c.fd); secure != nil {
		secure.under.detached, secure.under.socket = true, socket(c.fd)
		c.transport, c.readable = secure, true // the handshake may have read past its end
	}
	c.loop.submit(func() { c.loop.adopt(c, from.Open) })
}

// leave gives up the place that admit gave.
func (c *Conn) leave() {
	c.loop.load.Add(-1)
	c.loop.server.addresses.remove(c.remote.Addr())
}

// emptiestLoop returns the loop with the fewest connections, and the number on all loops.
func (s *Server) emptiestLoop() (emptiest *loop, open int) {
	emptiest = s.loops[0]
	for _, l := range s.loops {
		n := l.load.Load()
		open += int(n)
		if n < emptiest.load.Load() {
			emptiest = l
		}
	}
	return emptiest, open
}

// detach sets nc's options and returns a second descriptor for its socket, which is
// non-blocking like the first but unknown to the Go runtime's poller.
func (s *Server) detach(nc net.Conn) (fd int, err error) {
	tc, ok := nc.(*net.TCPConn)
	if !ok {
		return -1, fmt.Errorf("%T is not a TCP connection", nc)
	}
	if err := errors.Join(tc.SetNoDelay(true), tc.SetKeepAlive(true)); err != nil {
		// macOS refuses options once the peer has reset, but what it sent is still to be served.
		s.log.warn("cannot set socket options", "remote", nc.RemoteAddr(), "error", err)
	}
	raw, err := tc.SyscallConn()
	if err != nil {
		return -1, err
	}
	var dupErr error
	err = raw.Control(func(old uintptr) { fd, dupErr = unix.FcntlInt(old, unix.F_DUPFD_CLOEXEC, 0) })
	return fd, errors.Join(err, os.NewSyscallError("dup", dupErr))
}

// spareDescriptor holds a slot in the descriptor table. When the table is full, giving the
// slot up lets the acceptor take a connection and close it, so that the client hears at once
// and does not hang in the backlog.
type spareDescriptor struct{ file *os.File }

func (d *spareDescriptor) take() (err error) {
	if d.file == nil {
		d.file, err = os.Open(os.DevNull)
	}
	return err
}

func (d *spareDescriptor) release() {
	if d.file != nil {
		_ = d.file.Close() // Never read or written.
		d.file = nil
	}
}
