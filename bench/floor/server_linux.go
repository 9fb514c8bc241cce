package floor

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

type server struct {
	Options
	partitions []partition
	followers  []*server
	syncer     *syncer // nil under NoSync
	addr       *unix.SockaddrInet4
	failed     chan error
}

// Start serves on a free loopback port for as long as the process lives.
func Start(o Options) (addr string, failed <-chan error, err error) {
	s, err := start(o, make(chan error, 1))
	if err != nil {
		return "", nil, err
	}
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(s.addr.Port)), s.failed, nil
}

func start(o Options, failed chan error) (s *server, err error) {
	s = &server{Options: o, partitions: make([]partition, o.Partitions), failed: failed}
	if err := os.MkdirAll(o.Dir, 0o700); err != nil {
		return nil, err
	}
	for i := 1; i < o.Replicas; i++ {
		follower, err := start(Options{Dir: filepath.Join(o.Dir, fmt.Sprint("replica-", i)), Partitions: o.Partitions, Syncing: o.Syncing}, failed)
		if err != nil {
			return nil, err
		}
		s.followers = append(s.followers, follower)
	}
	for i := range s.partitions {
		if s.partitions[i].fd, err = open(o.Dir, strconv.Itoa(i), 0); err != nil {
			return nil, err
		}
	}
	if o.Syncing != NoSync {
		if s.syncer, err = newSyncer(o); err != nil {
			return nil, err
		}
		s.run(s.syncer.run)
	}
	return s, s.listen()
}

func open(dir, name string, flags int) (int, error) {
	fd, err := unix.Open(filepath.Join(dir, name), unix.O_RDWR|unix.O_CREAT|flags, 0o600)
	return fd, os.NewSyscallError("open", err)
}

// run does work on a goroutine, and reports the first that fails.
func (s *server) run(work func() error) {
	go func() {
		err := work()
		select {
		case s.failed <- err:
		default:
		}
	}()
}

// newSocket returns a blocking socket that neither delays nor paces what it sends.
func newSocket() (int, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err != nil {
		return 0, os.NewSyscallError("socket", err)
	}
	return fd, errors.Join(
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
		unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno"))
}

func (s *server) listen() error {
	listener, err := newSocket()
	if err != nil {
		return err
	}
	if err := errors.Join(unix.Bind(listener, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}), unix.Listen(listener, unix.SOMAXCONN)); err != nil {
		return err
	}
	bound, err := unix.Getsockname(listener)
	if err != nil {
		return err
	}
	s.addr = bound.(*unix.SockaddrInet4)

	loops := make([]*loop, cmp.Or(s.Loops, runtime.NumCPU()))
	if s.Tail {
		loops = loops[:1] // a record then wakes one thread, and not two
	}
	for i := range loops {
		if loops[i], err = newLoop(s); err != nil {
			return err
		}
		s.run(loops[i].run)
	}
	s.run(func() error {
		for i := 0; ; i++ {
			fd, err := retried(func() (int, error) { fd, _, err := unix.Accept(listener); return fd, err })
			if err == nil {
				err = unix.EpollCtl(loops[i%len(loops)].poller, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)})
			}
			if err != nil {
				return os.NewSyscallError("accept", err)
			}
		}
	})
	return nil
}

// retried repeats a system call that a signal has interrupted.
func retried(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}

// send writes all of p to a blocking socket.
func send(fd int, p []byte, flags int) error {
	for len(p) > 0 {
		n, err := retried(func() (int, error) { return unix.SendmsgN(fd, p, nil, nil, flags) })
		if err != nil {
			return os.NewSyscallError("send", err)
		}
		p = p[n:]
	}
	return nil
}
