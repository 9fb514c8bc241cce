package disk

import (
	"errors"
	"io"
	"os"
	"slices"

	"github.com/edsrzf/mmap-go"
	"golang.org/x/sys/unix"
)

// Stored data is private to the account that runs the broker.
const (
	fileMode   = 0o600
	folderMode = 0o700
)

// maxPieces is IOV_MAX, the most pieces that one vectored write takes.
const maxPieces = 1024

// OS is the real file system.
type OS struct{}

// Open implements FS.
func (OS) Open(path string) (File, error) { return open(path, os.O_RDWR) }

// OpenReadOnly is Open for a file that will not be written, and perhaps cannot be.
func (OS) OpenReadOnly(path string) (File, error) { return open(path, os.O_RDONLY) }

// Create implements FS.
func (OS) Create(path string) (File, error) { return open(path, os.O_RDWR|os.O_CREATE) }

// MkdirAll implements FS.
func (OS) MkdirAll(path string) error { return os.MkdirAll(path, folderMode) }

// Rename implements FS.
func (OS) Rename(from, to string) error { return os.Rename(from, to) }

// RemoveAll implements FS.
func (OS) RemoveAll(path string) error { return os.RemoveAll(path) }

// List implements FS.
func (OS) List(path string) ([]string, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer Drop(dir)
	names, err := dir.Readdirnames(0)
	slices.Sort(names)
	return names, err
}

// SyncDir implements FS.
func (OS) SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer Drop(dir)
	return syncError(dir.Sync())
}

// Lock implements FS.
func (OS) Lock(path string) (io.Closer, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		if errors.Is(err, unix.EWOULDBLOCK) {
			err = ErrLocked
		}
		return nil, errors.Join(err, dir.Close())
	}
	return dir, nil
}

// Space implements FS.
func (OS) Space(path string) (totalBytes, freeBytes int64, err error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return 0, 0, &os.PathError{Op: "statfs", Path: path, Err: err}
	}
	return int64(stat.Blocks * uint64(stat.Bsize)), int64(stat.Bavail * uint64(stat.Bsize)), nil
}

type osFile struct {
	*os.File
	fd int
}

func open(path string, flags int) (File, error) {
	file, err := os.OpenFile(path, flags, fileMode)
	if err != nil {
		return nil, err
	}
	return &osFile{file, int(file.Fd())}, nil
}

func (f *osFile) Fd() uintptr { return uintptr(f.fd) }

func (f *osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (f *osFile) InPlace() (bool, error) {
	named, err := os.Stat(f.Name())
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, unix.ENOTDIR) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	opened, err := f.Stat()
	return err == nil && os.SameFile(named, opened), err
}

func (f *osFile) WriteAt(position int64, pieces ...[]byte) error {
	for group := range slices.Chunk(pieces, maxPieces) {
		written := 0
		if len(group) > 1 {
			// If this fails or falls short, the plain writes below finish or say why not.
			n, _ := unix.Pwritev(f.fd, group, position)
			written = max(n, 0)
		}
		for _, piece := range group {
			if written < len(piece) {
				if _, err := f.File.WriteAt(piece[written:], position+int64(written)); err != nil {
					return err
				}
			}
			written = max(written-len(piece), 0)
			position += int64(len(piece))
		}
	}
	return nil
}

func (f *osFile) Map(size int64) (Mapping, error) {
	region, err := mmap.MapRegion(f.File, int(size), mmap.RDONLY, 0, 0)
	if err != nil {
		return nil, f.pathError("mmap", err)
	}
	return &osMapping{region}, nil
}

func (f *osFile) pathError(op string, err error) error {
	if err == nil {
		return nil
	}
	return &os.PathError{Op: op, Path: f.Name(), Err: err}
}

type osMapping struct{ region mmap.MMap }

func (m *osMapping) Bytes() []byte { return m.region }
func (m *osMapping) Close() error  { return m.region.Unmap() }

// grow stands in for Allocate where space cannot be reserved.
func (f *osFile) grow(size int64) error {
	current, err := f.Size()
	if err != nil || current >= size {
		return err
	}
	return f.Truncate(size)
}
