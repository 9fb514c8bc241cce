package share

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
)

// A window is stored in pages, of which a save writes only those that have changed. Page 0 has a format,
// the end, the log's epoch, the count of the dead, and the size of the bookmarks with their bytes. It has the
// spans too while they are few. More are dealt out to the other pages by offset, so that work at a few places in the log touches few pages.
//
// A span is five numbers: its distance from the one before it in the page, its size, count, phase and due time.
// All numbers are varints.
const (
	pageCount   = 65
	pageOffsets = 512
	fewSpans    = 128
	pageFormat  = 0
)

// pages are by number. One that is absent is empty, or in a save unchanged.
type pages map[int][]byte

var errBadPage = errors.New("a stored page of a share group's state is malformed, or of a newer format")

func appendNumbers(dst []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		dst = binary.AppendVarint(dst, n)
	}
	return dst
}

func readNumbers(src []byte, numbers ...*int64) (rest []byte, err error) {
	for _, n := range numbers {
		var size int
		if *n, size = binary.Varint(src); size <= 0 {
			return nil, errBadPage
		}
		src = src[size:]
	}
	return src, nil
}

func (w *window) encode() pages {
	var data [pageCount][]byte
	var ends [pageCount]int64
	var bookmarks []byte
	if len(w.bookmarks) > 0 {
		bookmarks = fixedBytes(w.bookmarks)
	}
	data[0] = append(appendNumbers(make([]byte, 0, 64), pageFormat, w.end, int64(w.logEpoch), w.dead, int64(len(bookmarks))), bookmarks...)
	for _, s := range w.spans {
		var page int64
		if len(w.spans) > fewSpans {
			page = 1 + s.first/pageOffsets%(pageCount-1)
		}
		if s.phase == locked || s.phase == offered {
			s.phase, s.dueMs = locked, 0
		}
		data[page] = appendNumbers(data[page], s.first-ends[page], s.size(), int64(s.count), int64(s.phase), s.dueMs)
		ends[page] = s.end
	}
	p := pages{}
	for page, content := range data {
		if content != nil {
			p[page] = content
		}
	}
	return p
}

// since returns what a save must hold to make old into p. With a nil old, it makes anything into p.
func (p pages) since(old pages) pages {
	changed := pages{}
	for page, content := range p {
		if !bytes.Equal(content, old[page]) {
			changed[page] = content
		}
	}
	for page := range old {
		if p[page] == nil {
			changed[page] = nil
		}
	}
	for page := 0; old == nil && page < pageCount; page++ {
		changed[page] = p[page]
	}
	return changed
}

func (p pages) size() (bytes int) {
	for _, content := range p {
		bytes += len(content)
	}
	return bytes
}

func (p pages) decode() (*window, error) {
	w := newWindow(0)
	var format, logEpoch, bookmarkBytes int64
	firstSpans, err := readNumbers(p[0], &format, &w.end, &logEpoch, &w.dead, &bookmarkBytes)
	if w.logEpoch = int32(logEpoch); err != nil || format != pageFormat || w.end < 0 || bookmarkBytes < 0 || bookmarkBytes > int64(len(firstSpans)) {
		return nil, errBadPage
	}
	w.bookmarks, firstSpans = decodeBookmarks(firstSpans[:bookmarkBytes]), firstSpans[bookmarkBytes:]
	for page, content := range p {
		if page == 0 {
			content = firstSpans
		}
		for end := int64(0); len(content) > 0; {
			var distance, size, count, stored, dueMs int64
			content, err = readNumbers(content, &distance, &size, &count, &stored, &dueMs)
			if err != nil || min(distance, size-1, count, stored, dueMs) < 0 || distance > w.end-end || size > w.end-end-distance ||
				count >= math.MaxInt16 || stored > int64(exhausted) {
				return nil, errBadPage
			}
			s := span{extent{end + distance, end + distance + size}, standing{dueMs: dueMs, count: int16(count), phase: phase(stored)}}
			w.spans, end = append(w.spans, s), s.end
			w.records[s.phase] += size
		}
	}
	w.sort()
	for i := 1; i < len(w.spans); i++ {
		if w.spans[i].first < w.spans[i-1].end {
			return nil, errBadPage
		}
	}
	return w, nil
}
