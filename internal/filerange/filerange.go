// Package filerange names a run of bytes in an open file, so that the layer that stores
// them and the layer that sends them need not know each other.
package filerange

import (
	"io"
	"slices"
)

// File is one counted reference to an open file. The descriptor stays valid until
// Release, even if the file is deleted meanwhile.
type File interface {
	io.ReaderAt
	// Fd returns the descriptor, for sendfile.
	Fd() uintptr
	// Suspect says that bytes of a range could not be read or sent. It must not block.
	Suspect()
	// Release gives the reference back.
	Release()
}

// Range is Length bytes of File, from Offset on. Whoever holds a Range owns its reference
// and must pass it on or Release it, once. The zero Range is empty and holds nothing.
type Range struct {
	File   File
	Offset int64
	Length int64
	// Cold says that the bytes may not be in the page cache, so reading or sending them
	// can wait for the disk and must not happen on an event loop.
	Cold bool
}

// Release gives back the range's reference, if it has one.
func (r Range) Release() {
	if r.File != nil {
		r.File.Release()
	}
}

// CopyBytes is the longest range that is cheaper to copy into a reply than to send from its file.
const CopyBytes = 16 << 10

// AppendTo reads the range onto the end of dst, and releases it.
func (r Range) AppendTo(dst []byte) ([]byte, error) {
	if r.Length == 0 {
		return dst, nil
	}
	defer r.Release()
	start := len(dst)
	dst = slices.Grow(dst, int(r.Length))[:start+int(r.Length)]
	_, err := r.File.ReadAt(dst[start:], r.Offset)
	if err != nil {
		r.File.Suspect()
	}
	return dst, err
}
