package disk

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// osVolume stays open, because syncfs reports the failures since its descriptor was opened. A
// new one would miss those that another process's syncfs has seen.
type osVolume struct{ *os.File }

// OpenVolume implements FS. It trusts only the file systems whose syncfs is known to reach the
// disk: that of FUSE, for one, stops short of it.
func (OS) OpenVolume(path string) (Volume, error) {
	var system unix.Utsname
	var stat unix.Statfs_t
	if err := errors.Join(unix.Uname(&system), unix.Statfs(path, &stat)); err != nil {
		return nil, &os.PathError{Op: "statfs", Path: path, Err: err}
	}
	if !trustsSyncfs(unix.ByteSliceToString(system.Release[:]), uint32(stat.Type)) {
		return nil, errors.ErrUnsupported
	}
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return osVolume{dir}, nil
}

// trustsSyncfs asks for Linux 5.17. Before 5.8 syncfs reported no failed write, and until 5.17
// no failure of the file system's own commit.
func trustsSyncfs(release string, fileSystem uint32) bool {
	var major, minor int
	_, err := fmt.Sscanf(release, "%d.%d", &major, &minor)
	return err == nil && (major > 5 || major == 5 && minor >= 17) &&
		(fileSystem == unix.EXT4_SUPER_MAGIC || fileSystem == unix.XFS_SUPER_MAGIC || fileSystem == unix.BTRFS_SUPER_MAGIC)
}

func (v osVolume) Sync() error {
	if err := unix.Syncfs(int(v.Fd())); err != nil {
		return syncError(&os.PathError{Op: "syncfs", Path: v.Name(), Err: err})
	}
	// Without a journal, ext4 writes the last of its metadata after it has flushed the drive's
	// cache. Any file's sync flushes that again.
	return syncError(v.File.Sync())
}
