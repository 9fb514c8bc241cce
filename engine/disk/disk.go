// Package disk is the one way from the engine to files, so that tests can put a disk in
// its place that loses what was not synced.
package disk

import (
	"errors"
	"fmt"
	"io"
	"syscall"
	"unsafe"
)

// ErrLocked says that another process holds a folder's lock.
var ErrLocked = errors.New("locked by another process")

// ErrSync marks the failure of a sync itself, as opposed to a failure to get as far as
// trying. What was to be synced is then lost, whatever a later sync returns.
var ErrSync = errors.New("the disk failed to sync")

// IsFull says that err is for want of space.
func IsFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

func syncError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrSync, err)
}

// FS is a file system. A new, renamed or removed name is durable only after SyncDir on
// the folder that holds it.
type FS interface {
	// Open opens an existing file for reading and writing.
	Open(path string) (File, error)
	// OpenDirect opens a file for reads that go to the disk and leave the cache as it is, where the
	// system can do that. They must be aligned as after BypassCache.
	OpenDirect(path string) (File, error)
	// Create is like Open, but makes the file if it is missing.
	Create(path string) (File, error)
	// MkdirAll makes a folder and any missing parents.
	MkdirAll(path string) error
	// List returns the names in a folder, sorted.
	List(path string) ([]string, error)
	Rename(from, to string) error
	// RemoveAll removes a file or a tree. A missing path is no error.
	RemoveAll(path string) error
	SyncDir(path string) error
	// Lock takes a folder for this process, without changing it, or returns ErrLocked.
	Lock(path string) (io.Closer, error)
	// OpenVolume returns the volume that holds path, or errors.ErrUnsupported if a sync of
	// it could not be trusted.
	OpenVolume(path string) (Volume, error)
	// Space returns the size of the volume that holds path, and how much of it is free.
	Space(path string) (totalBytes, freeBytes int64, err error)
}

// File is an open file. Its bytes and size are durable only after Sync.
type File interface {
	io.ReaderAt
	io.Closer
	// WriteAt writes all of the pieces, back to back.
	WriteAt(position int64, pieces ...[]byte) error
	Size() (int64, error)
	// InPlace says whether the path that the file was opened by still leads to it.
	InPlace() (bool, error)
	Truncate(size int64) error
	// Allocate reserves space, and grows the file with zeros to at least size.
	Allocate(size int64) error
	// Advise tells the system of a range's future, which changes no byte and promises nothing.
	Advise(advice Advice, position, length int64)
	// BypassCache lets writes go straight to the disk where the system can do that. From then on,
	// every read and write must be of an Aligned buffer, at a multiple of Alignment.
	BypassCache()
	// Sync makes the file durable, or returns ErrSync.
	Sync() error
	// Map maps the first size bytes for reading. The mapping outlives the file's Close.
	Map(size int64) (Mapping, error)
	Fd() uintptr
}

// A Volume is all the files and folders of one file system, whoever they belong to.
type Volume interface {
	io.Closer
	// Sync makes them durable. It returns ErrSync if any write has failed since OpenVolume.
	Sync() error
}

// Advice is a hint about a range of a file.
type Advice string

// The kinds of advice.
const (
	// Reserve allocates blocks and leaves the size alone. Truncate frees those past the end.
	Reserve Advice = "reserve"
	// WriteBack starts writing, and leaves any failure for Sync to report.
	WriteBack Advice = "writeback"
	// ReadAhead starts reading.
	ReadAhead Advice = "readahead"
)

// Alignment is what the positions, lengths and addresses of uncached writes are multiples of.
const Alignment = 4096

// Aligned pads data with zeros to a multiple of Alignment. If it does not start at such an address,
// the result is a copy that does.
func Aligned(data []byte) []byte {
	data = append(data, make([]byte, -len(data)&(Alignment-1))...)
	if misalignment(data) == 0 {
		return data
	}
	room := make([]byte, cap(data)+Alignment)
	return append(room[-misalignment(room)&(Alignment-1):][:0], data...)
}

func misalignment(data []byte) int {
	return int(uintptr(unsafe.Pointer(unsafe.SliceData(data))) % Alignment)
}

// Mapping is a read-only view of a file. Its bytes must not be touched after Close.
type Mapping interface {
	io.Closer
	Bytes() []byte
}

// Drop closes a file or a mapping. That can lose nothing: no write is buffered, and it is
// Sync that reports a failure to store one.
func Drop(c io.Closer) { _ = c.Close() }

// ReadFile returns a whole file.
func ReadFile(fs FS, path string) ([]byte, error) {
	file, err := fs.Open(path)
	if err != nil {
		return nil, err
	}
	defer Drop(file)
	size, err := file.Size()
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	_, err = io.ReadFull(io.NewSectionReader(file, 0, size), data)
	return data, err
}
