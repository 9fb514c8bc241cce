package engine

import (
	"errors"
	"io"
	"syscall"

	"github.com/weir-mq/weir/engine/disk"
)

// directFS opens files for reading past the cache.
type directFS struct{ disk.FS }

func (f directFS) Open(path string) (disk.File, error) { return f.OpenDirect(path) }

// A pageReader reads any range of a file in whole, aligned pages. A page that the disk cannot read
// comes back as zeros, which fail their checksum like any other damage.
type pageReader struct {
	file  disk.File
	pacer *pacer
	pages []byte
}

func (r *pageReader) ReadAt(p []byte, position int64) (int, error) {
	skip := position % disk.Alignment
	size := int(aligned(skip + int64(len(p))))
	if len(r.pages) < size {
		r.pages = disk.Aligned(make([]byte, size+disk.Alignment))
	}
	if r.pacer != nil {
		if err := r.pacer.spend(size); err != nil {
			return 0, err
		}
	}
	n, err := r.read(r.pages[:size], position-skip)
	if n = copy(p, r.pages[min(int(skip), n):n]); n == len(p) {
		return n, nil
	}
	return n, err
}

func (r *pageReader) read(pages []byte, position int64) (int, error) {
	n, err := r.file.ReadAt(pages, position)
	switch {
	case n%disk.Alignment != 0: // only the file's end is not a page's, and a read from there may be refused
		return n, io.EOF
	case !errors.Is(err, syscall.EIO):
		return n, err
	case len(pages) == disk.Alignment:
		clear(pages)
		return len(pages), nil
	}
	for n = 0; n < len(pages); {
		more, err := r.read(pages[n:][:disk.Alignment], position+int64(n))
		if n += more; err != nil {
			return n, err
		}
	}
	return n, nil
}
