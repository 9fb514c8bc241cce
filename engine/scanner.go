package engine

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"sync"

	"github.com/weir-mq/weir/wire/record"
)

const (
	// seekWindow covers the default index interval and the header after it in one read.
	seekWindow = 4096 + 2*record.HeaderSize
	// bulkWindow is the read size of a scan that needs every byte.
	bulkWindow  = 1 << 20
	sweepWindow = 256 << 10
)

var (
	seekBuffers  = sync.Pool{New: func() any { return new([seekWindow]byte) }}
	sweepBuffers = sync.Pool{New: func() any { return new([sweepWindow]byte) }}
)

// A scanner walks the batches in a part of a segment file. During a walk, position is where
// the current batch starts. After one, it is where the walk stopped, and err says why if
// that was neither the limit nor the caller's choice.
type scanner struct {
	file            io.ReaderAt
	path            string
	position, limit int64
	err             error
	// flaws end a walk with their damage, unless it is to skip them.
	flaws []Flaw
	skip  bool

	window      []byte
	windowStart int64
}

// headers yields each batch's header, which is valid until the next.
func (s *scanner) headers() iter.Seq[record.Batch] {
	return func(yield func(record.Batch) bool) {
		buffer := seekBuffers.Get().(*[seekWindow]byte)
		defer seekBuffers.Put(buffer)
		s.window = buffer[:0]
		s.walk(yield)
	}
}

// batches yields each batch whole, with its CRC checked. It is valid until the next.
func (s *scanner) batches() iter.Seq[record.Batch] {
	return func(yield func(record.Batch) bool) {
		s.window = make([]byte, 0, min(bulkWindow, max(s.limit-s.position, 0)))
		s.walkWhole(yield)
	}
}

// sweep is batches for work that comes often and should leave the processor's cache to others.
func (s *scanner) sweep() iter.Seq[record.Batch] {
	return func(yield func(record.Batch) bool) {
		buffer := sweepBuffers.Get().(*[sweepWindow]byte)
		defer sweepBuffers.Put(buffer)
		s.window = buffer[:0]
		s.walkWhole(yield)
	}
}

func (s *scanner) walkWhole(yield func(record.Batch) bool) {
	s.walk(func(header record.Batch) bool {
		batch := s.whole(header)
		return batch != nil && yield(batch)
	})
}

func (s *scanner) walk(yield func(record.Batch) bool) {
	for s.clearOfFlaws() && s.position < s.limit {
		header := s.header()
		if header == nil {
			return
		}
		size := int64(header.Size())
		if !yield(header) {
			return
		}
		s.position += size
	}
}

func (s *scanner) clearOfFlaws() bool {
	for ; len(s.flaws) > 0 && s.flaws[0].Position <= s.position && s.position < s.limit; s.flaws = s.flaws[1:] {
		if f := s.flaws[0]; s.position < f.Limit && !s.skip {
			s.err = f.in(s.path)
			return false
		}
		s.position = max(s.position, s.flaws[0].Limit)
	}
	return true
}

// header returns the header of the current batch, which ends within the limit, or nil.
func (s *scanner) header() record.Batch {
	header := record.Batch(s.read(record.HeaderSize))
	if header == nil || !s.sound(header.CheckHeader()) {
		return nil
	}
	if int64(header.Size()) > s.limit-s.position {
		s.sound(io.ErrUnexpectedEOF)
		return nil
	}
	return header
}

// whole returns the current batch with its CRC checked, or nil. It invalidates the header.
func (s *scanner) whole(header record.Batch) record.Batch {
	batch := record.Batch(s.read(header.Size()))
	if batch == nil || !s.sound(batch.CheckCRC()) {
		return nil
	}
	return batch
}

// read returns size bytes from the current position, or nil.
func (s *scanner) read(size int) []byte {
	at := s.position - s.windowStart
	if at >= 0 && at+int64(size) <= int64(len(s.window)) {
		return s.window[at:][:size]
	}
	if size > cap(s.window) {
		s.window = make([]byte, size)
	}
	s.window = s.window[:min(int64(cap(s.window)), s.limit-s.position)]
	n, err := s.file.ReadAt(s.window, s.position)
	s.window, s.windowStart = s.window[:n], s.position
	switch {
	case n >= size:
		return s.window[:size]
	case err == nil || errors.Is(err, io.EOF):
		s.sound(io.ErrUnexpectedEOF)
	default:
		s.err = err
	}
	return nil
}

// sound records flaw, if there is one, as damage at the current position.
func (s *scanner) sound(flaw error) bool {
	if flaw != nil {
		s.err = &DamageError{s.path, s.position, flaw}
	}
	return flaw == nil
}

// follows records damage unless the batch starts at end or later. Its CRC leaves that out.
func (s *scanner) follows(b record.Batch, end int64) bool {
	return b.BaseOffset() >= end || s.sound(fmt.Errorf("the batch has offset %d, and %d or more is due", b.BaseOffset(), end))
}

// precedes records damage unless the batch lies below end.
func (s *scanner) precedes(b record.Batch, end int64) bool {
	return b.LastOffset() < end || s.sound(fmt.Errorf("the batch reaches offset %d, and its segment ends before %d", b.LastOffset(), end))
}

// spans records damage unless the batch has an offset for each of its records.
func (s *scanner) spans(b record.Batch) bool {
	span := b.LastOffset() - b.BaseOffset() + 1
	return span >= max(int64(b.Count()), 1) || s.sound(fmt.Errorf("the batch has %d offsets for %d records", span, b.Count()))
}

// cutShort says that the walk stopped because the file ends inside a batch.
func (s *scanner) cutShort() bool { return errors.Is(s.err, io.ErrUnexpectedEOF) }
