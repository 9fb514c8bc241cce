package wire

import (
	"strings"

	"github.com/weir-mq/weir/internal/filerange"
)

type memoryFile struct {
	*strings.Reader
	released int
}

func (*memoryFile) Fd() uintptr { return 0 }
func (*memoryFile) Suspect()    {}
func (f *memoryFile) Release()  { f.released++ }

// eagerSink sends at once what it is given, so nothing can be patched after Commit.
type eagerSink struct{ pending, sent []byte }

func (s *eagerSink) Buffer() []byte { return s.pending[:0] }

func (s *eagerSink) Commit(b []byte) { s.pending, s.sent = b, append(s.sent, b...) }

func (s *eagerSink) SendFile(r filerange.Range) {
	start := len(s.sent)
	for range r.Length {
		s.sent = append(s.sent, 0)
	}
	if _, err := r.File.ReadAt(s.sent[start:], r.Offset); err != nil {
		panic(err)
	}
	r.Release()
}

// queueSink keeps what was committed in the buffer that it hands out.
type queueSink struct{ eagerSink }

func (s *queueSink) Buffer() []byte  { return s.sent }
func (s *queueSink) Commit(b []byte) { s.sent = b }

var fileText = strings.Repeat("0123456789", 30)
