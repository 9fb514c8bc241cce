package memdisk

import (
	"errors"
	"io"
	"slices"
	"syscall"

	"github.com/weir-mq/weir/engine/disk"
)

type file struct {
	disk     *Disk
	node     *node
	path     string
	closed   bool
	uncached bool
}

// lock takes the disk's lock, and returns what releases it. Using a closed file is a bug
// that a real descriptor would hide, by naming another file.
func (f *file) lock() (unlock func()) {
	f.disk.mu.Lock()
	if f.closed {
		f.disk.mu.Unlock()
		panic("memdisk: " + f.path + " is used after Close")
	}
	return f.disk.mu.Unlock
}

func (f *file) Close() error {
	defer f.lock()()
	f.closed = true
	f.disk.files--
	return nil
}

// Fd returns a descriptor that no system call accepts.
func (*file) Fd() uintptr { return ^uintptr(0) }

func (f *file) Size() (int64, error) {
	defer f.lock()()
	return int64(len(f.node.data)), nil
}

func (f *file) InPlace() (bool, error) {
	defer f.lock()()
	l, _ := f.disk.find(f.path)
	return l.node == f.node, nil
}

func (f *file) ReadAt(p []byte, position int64) (n int, err error) {
	defer f.lock()()
	f.checkAligned(position, p)
	err = f.disk.attempt(Op{Kind: Read, Path: f.path, Position: position, Bytes: len(p), Direct: f.uncached}, func() error {
		n = copy(p, from(f.node.data, int(position)))
		return nil
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

// from returns what data has from a position on, which may be past its end.
func from(data []byte, position int) []byte { return data[min(position, len(data)):] }

func (f *file) WriteAt(position int64, pieces ...[]byte) error {
	defer f.lock()()
	for _, piece := range pieces {
		f.checkAligned(position, piece)
	}
	n, at, data := f.node, int(position), slices.Concat(pieces...)
	write := func() error {
		if !f.disk.fits(at + len(data) - len(n.data)) {
			return syscall.ENOSPC
		}
		n.resize(max(len(n.data), at+len(data)))
		copy(n.data[at:], data)
		return nil
	}
	wasDown := f.disk.down
	err := f.disk.attempt(Op{Kind: Write, Path: f.path, Bytes: len(data), Grows: at+len(data) > len(n.data)}, write)
	if err != nil && !wasDown {
		data = data[:len(data)/2]
		return errors.Join(err, write())
	}
	return err
}

func (n *node) resize(size int) {
	switch {
	case size == len(n.data):
		return
	case size < len(n.data):
		n.versions = append(n.versions, slices.Clone(n.data))
		n.data = n.data[:size]
	default:
		n.data = append(n.data, make([]byte, size-len(n.data))...)
	}
	n.sizes = append(n.sizes, size)
}

func (f *file) Truncate(size int64) error {
	defer f.lock()()
	return f.resize(int(size))
}

func (f *file) Allocate(size int64) error {
	defer f.lock()()
	return f.resize(max(int(size), len(f.node.data)))
}

func (f *file) resize(size int) error {
	return f.disk.attempt(Op{Kind: Resize, Path: f.path, Grows: size > len(f.node.data)}, func() error {
		if !f.disk.fits(size - len(f.node.data)) {
			return syscall.ENOSPC
		}
		f.node.resize(size)
		return nil
	})
}

// Advise shows the hook an operation whose kind is the advice, and does nothing.
func (f *file) Advise(advice disk.Advice, _, length int64) {
	defer f.lock()()
	_ = f.disk.attempt(Op{Kind: Kind(advice), Path: f.path, Bytes: int(length)}, func() error { return nil })
}

func (f *file) BypassCache() {
	defer f.lock()()
	f.uncached = true
}

// checkAligned panics at what a real disk would refuse.
func (f *file) checkAligned(position int64, p []byte) {
	if f.uncached && (position%disk.Alignment != 0 || len(p)%disk.Alignment != 0 || &disk.Aligned(p)[0] != &p[0]) {
		panic("memdisk: " + f.path + " bypasses the cache, and is used out of alignment")
	}
}

func (f *file) Sync() error {
	defer f.lock()()
	n := f.node
	err := f.disk.attempt(Op{Kind: Sync, Path: f.path}, func() error {
		n.persist()
		return nil
	})
	if err == nil {
		return nil
	}
	if !f.disk.down {
		n.loseUnsynced()
	}
	return errors.Join(disk.ErrSync, err)
}

func (n *node) persist() {
	n.versions, n.sizes = [][]byte{append(n.versions[0][:0], n.data...)}, []int{len(n.data)}
}

func (n *node) loseUnsynced() { clear(from(n.data, copy(n.data, n.versions[0]))) }

type mapping struct {
	handle
	bytes []byte
}

func (m *mapping) Bytes() []byte { return m.bytes }

// Map returns a copy, which Close wipes so that a later use shows.
func (f *file) Map(size int64) (disk.Mapping, error) {
	defer f.lock()()
	m := &mapping{bytes: make([]byte, size)}
	m.handle = handle{f.disk, func() {
		clear(m.bytes)
		f.disk.maps--
	}}
	err := f.disk.attempt(Op{Kind: Map, Path: f.path}, func() error {
		copy(m.bytes, f.node.data)
		f.disk.maps++
		return nil
	})
	if err != nil {
		return nil, err
	}
	return m, nil
}
