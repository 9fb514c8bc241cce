//go:build !linux

package netpoll

import (
	"errors"
	"os"

	gnetpoll "github.com/panjf2000/gnet/v2/pkg/netpoll"
	"golang.org/x/sys/unix"
)

// msgMore is no flag: only Linux can be told that more follows.
const msgMore = 0

func signalsOf(event gnetpoll.IOEvent, flags gnetpoll.IOFlags) signal {
	ready, ended := sigWritable, sigReset
	if gnetpoll.IsReadEvent(event) {
		ready, ended = sigReadable, sigHangUp
	}
	if gnetpoll.IsErrorEvent(event, flags) {
		return ready | ended
	}
	return ready
}

// bell makes fd raise an event. It is a pipe, which holds a few bytes at most: the queue and the
// coalescer each ring once between two visits, and each visit silences it.
type bell struct {
	fd, writeFd int
	rings       []byte // where silence reads to
}

func openBell() (bell, error) {
	var ends [2]int
	if err := unix.Pipe(ends[:]); err != nil {
		return bell{}, os.NewSyscallError("pipe", err)
	}
	b := bell{fd: ends[0], writeFd: ends[1], rings: make([]byte, 16)}
	unix.CloseOnExec(b.fd)
	unix.CloseOnExec(b.writeFd)
	if err := unix.SetNonblock(b.fd, true); err != nil {
		return bell{}, errors.Join(os.NewSyscallError("fcntl", err), b.close())
	}
	return b, nil
}

var oneByte = []byte{1}

func (b bell) ring() error {
	_, err := unix.Write(b.writeFd, oneByte)
	return os.NewSyscallError("write", err)
}

func (b bell) silence() {
	_, _ = unix.Read(b.fd, b.rings) // It can fail only by being empty.
}

func (b bell) close() error {
	return os.NewSyscallError("close", errors.Join(unix.Close(b.fd), unix.Close(b.writeFd)))
}

func setCongestionControl(int, string) error { return nil }
