package record

import (
	"slices"
	"sync"
)

// maxPooledBytes keeps a rare huge batch from pinning its memory in the pool.
const maxPooledBytes = 8 << 20

// buffer is pooled scratch space.
type buffer struct {
	bytes []byte
	// ceiling, unless 0, is the size past which the content is of no use, so doubling stops there.
	ceiling int
}

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func getBuffer() *buffer { return buffers.Get().(*buffer) }

func (b *buffer) release() {
	if cap(b.bytes) <= maxPooledBytes {
		b.bytes, b.ceiling = b.bytes[:0], 0
		buffers.Put(b)
	}
}

// Write appends p. It never fails.
func (b *buffer) Write(p []byte) (int, error) {
	b.bytes = append(b.bytes, p...)
	return len(p), nil
}

// spare returns all the unused space, which is at least n bytes.
func (b *buffer) spare(n int) []byte {
	if cap(b.bytes)-len(b.bytes) < n {
		size := 2 * len(b.bytes)
		if size > maxPooledBytes && b.ceiling > 0 && size > b.ceiling/2 { // one last step leaves the least garbage
			size = b.ceiling + n
		}
		b.bytes = append(slices.Grow([]byte(nil), max(size, len(b.bytes)+n)), b.bytes...)
	}
	return b.bytes[len(b.bytes):cap(b.bytes)]
}

// advance counts the first n spare bytes as written.
func (b *buffer) advance(n int) { b.bytes = b.bytes[:len(b.bytes)+n] }
