package disk

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// OpenDirect implements FS.
func (o OS) OpenDirect(path string) (File, error) {
	file, err := open(path, os.O_RDONLY|unix.O_DIRECT)
	if errors.Is(err, unix.EINVAL) {
		return o.OpenReadOnly(path)
	}
	return file, err
}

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

func (f *osFile) Advise(advice Advice, position, length int64) {
	switch advice {
	case Reserve:
		_ = unix.Fallocate(f.fd, unix.FALLOC_FL_KEEP_SIZE, position, length)
	case WriteBack:
		// With a flag to wait, this would take the error that the next sync has to get.
		_ = unix.SyncFileRange(f.fd, position, length, unix.SYNC_FILE_RANGE_WRITE)
	case ReadAhead:
		_ = unix.Fadvise(f.fd, position, length, unix.FADV_WILLNEED)
	}
}

func (f *osFile) BypassCache() {
	var stat unix.Statx_t
	err := unix.Statx(f.fd, "", unix.AT_EMPTY_PATH, unix.STATX_DIOALIGN, &stat)
	if needed := max(stat.Dio_mem_align, stat.Dio_offset_align); err == nil && needed > 0 && needed <= Alignment {
		_, _ = unix.FcntlInt(uintptr(f.fd), unix.F_SETFL, unix.O_DIRECT)
	}
}

func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
