package record

import (
	"slices"
	"sync"
)

// maxPooledBytes keeps a rare huge batch from pinning its memory in the pool.
const maxPooledBytes = 8 << 20

// buffer is pooled scratch space.
type buffer struct{ bytes []byte }

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func getBuffer() *buffer { return buffers.Get().(*buffer) }

func (b *buffer) release() {
	if cap(b.bytes) <= maxPooledBytes {
		b.bytes = b.bytes[:0]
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
		b.bytes = slices.Grow(b.bytes, max(n, len(b.bytes)))
	}
	return b.bytes[len(b.bytes):cap(b.bytes)]
}

// advance counts the first n spare bytes as written.
func (b *buffer) advance(n int) { b.bytes = b.bytes[:len(b.bytes)+n] }
