//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const threadsNamespace = "/proc/thread-self/ns/net"

// A namespace is a network of a test's own. It has no name and no link to the machine's, and ends with the test.
type namespace struct {
	t    *testing.T
	file *os.File
}

// newNamespace fails without root.
func newNamespace(t *testing.T) (namespace, error) {
	n := namespace{t: t}
	err := elsewhere(func() error { return unix.Unshare(unix.CLONE_NEWNET) }, func() (err error) {
		n.file, err = os.Open(threadsNamespace)
		return err
	})
	if err == nil {
		t.Cleanup(func() { _ = n.file.Close() })
		n.ip("link set lo up")
	}
	return n, err
}

// elsewhere does work on a thread that has gone to another network, and brings the thread back.
func elsewhere(enter, work func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := os.Open(threadsNamespace)
	if err != nil {
		return err
	}
	defer func() { _ = home.Close() }()
	if err := enter(); err != nil {
		return err
	}
	defer func() {
		if err := unix.Setns(int(home.Fd()), unix.CLONE_NEWNET); err != nil {
			panic(err) // other tests would get this thread
		}
	}()
	return work()
}

// do has the sockets and the processes that work makes belong to the namespace.
func (n namespace) do(work func() error) error {
	return elsewhere(func() error { return unix.Setns(int(n.file.Fd()), unix.CLONE_NEWNET) }, work)
}

// inside is do for work that fails the test by itself.
func (n namespace) inside(work func()) {
	n.t.Helper()
	check(n.t, n.do(func() error { work(); return nil }))
}

func (n namespace) ip(format string, args ...any) {
	n.t.Helper()
	n.inside(func() { run(n.t, command(n.t, "ip", strings.Fields(fmt.Sprintf(format, args...))...), nil) })
}

// path names the namespace to other processes.
func (n namespace) path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), n.file.Fd()) }

func (n namespace) dial(addr string) (conn net.Conn, err error) {
	err = n.do(func() (err error) {
		conn, err = net.Dial("tcp", addr)
		return err
	})
	return conn, err
}

// forward passes the connections to an address here on to one in another namespace.
func (n namespace) forward(addr string, to namespace, target string) {
	var l net.Listener
	check(n.t, n.do(func() (err error) {
		l, err = net.Listen("tcp", addr)
		return err
	}))
	n.t.Cleanup(func() { _ = l.Close() })
	pass := func(from, to net.Conn) {
		_, _ = io.Copy(to, from) // however it ends, both ends learn of it
		_ = errors.Join(from.Close(), to.Close())
	}
	go func() {
		for {
			outer, err := l.Accept()
			if err != nil {
				return
			}
			if inner, err := to.dial(target); err != nil {
				_ = outer.Close()
			} else {
				go pass(outer, inner)
				go pass(inner, outer)
			}
		}
	}()
}
