package disk

import (
	"errors"

	"golang.org/x/sys/unix"
)

func (f *osFile) Sync() error {
	err := uninterrupted(func() error { return unix.Fdatasync(f.fd) })
	if err != nil {
		// Linux marks the pages that it failed to write as clean. Dropping them makes the
		// next recovery see what is really on the disk.
		_ = unix.Fadvise(f.fd, 0, 0, unix.FADV_DONTNEED)
	}
	return syncError(f.pathError("fdatasync", err))
}

func (f *osFile) Allocate(size int64) error {
	err := uninterrupted(func() error { return unix.Fallocate(f.fd, 0, 0, size) })
	if errors.Is(err, unix.EOPNOTSUPP) {
		return f.grow(size)
	}
	return f.pathError("fallocate", err)
}

func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
