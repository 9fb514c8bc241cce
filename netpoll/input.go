package netpoll

import (
	"encoding/binary"
	"math/bits"

	"github.com/panjf2000/gnet/v2/pkg/pool/byteslice"
)

const (
	prefixBytes   = 4
	framesPerTurn = 4096

	// sharedBytes is the size of a loop's read buffer. The more frames a turn has, the more of their
	// batches share a write.
	sharedBytes = 1 << 20
	// bigFrameBytes is the size past which a frame is read straight into a buffer of its own.
	bigFrameBytes = sharedBytes / 4
	// copyBackBytes is the most that is copied back to the shared buffer so that one read can
	// bring both the rest of a frame and many after it.
	copyBackBytes = 128 << 10
	// freeBytes is the smallest buffer. It is not charged to the budget, so small requests
	// never wait for room.
	freeBytes = 4 << 10
	// maxReadBytes bounds one read of a big frame.
	maxReadBytes = 2 << 20
)

// input holds the bytes that a connection has read and its session has not taken.
type input struct {
	budget        *budget
	account       account
	maxFrameBytes int

	data      []byte // starts at a length prefix
	borrowed  bool   // data is in the loop's shared buffer, until keep
	own       []byte // from the pool, or nil
	charged   bool   // the budget knows of the account
	starved   bool   // waiting for sigRoom
	lastBytes int    // the size of the last frame taken
	copied    int64  // what the budget is charged for the session's copies
}

// claimed returns the length that data starts with, if the whole prefix is there.
func claimed(data []byte) (size int, ok bool) {
	if len(data) < prefixBytes {
		return 0, false
	}
	return int(int32(binary.BigEndian.Uint32(data))), true
}

func (in *input) allows(size int) bool { return size > 0 && size <= in.maxFrameBytes }

// firstFrame returns the whole, allowed frame that data starts with, or nil.
func (in *input) firstFrame(data []byte) []byte {
	size, _ := claimed(data)
	if !in.allows(size) || size > len(data)-prefixBytes {
		return nil
	}
	return data[prefixBytes:][:size:size]
}

func (in *input) hasFrame() bool { return in.firstFrame(in.data) != nil }

// badLength returns the next frame's length if it is not allowed.
func (in *input) badLength() (size int, bad bool) {
	size, ok := claimed(in.data)
	return size, ok && !in.allows(size)
}

// wantsBytes reports whether reading is what the next frame needs.
func (in *input) wantsBytes() bool {
	_, bad := in.badLength()
	return !bad && !in.starved && !in.hasFrame()
}

func (in *input) appendFrames(frames [][]byte) [][]byte {
	for data := in.data; len(frames) < framesPerTurn; {
		frame := in.firstFrame(data)
		if frame == nil {
			break
		}
		frames = append(frames, frame)
		data = data[prefixBytes+len(frame):]
	}
	return frames
}

// take drops the first frames, as many as there are in taken, and returns their size. It goes
// by the prefixes, since the session may have resliced what it was offered.
func (in *input) take(taken [][]byte) (n int) {
	for range taken {
		in.lastBytes, _ = claimed(in.data[n:])
		n += prefixBytes + in.lastBytes
	}
	in.data = in.data[n:]
	return n
}

// countCopies has the budget charged for n bytes that the session has taken and may still hold,
// in place of what the last call said.
func (in *input) countCopies(n int) {
	if change := cost(n) - in.copied; change != 0 {
		in.budget.countCopies(change)
		in.copied += change
	}
}

// space returns where the next read is to go, or nothing if the budget has no room yet.
func (in *input) space(shared []byte) []byte {
	size, known := claimed(in.data)
	tight := in.budget.tight.Load()
	if !known || !tight && size <= bigFrameBytes && len(in.data) <= copyBackBytes {
		// After a big frame another is likely, and whatever is read of it here must be copied.
		// A connection that is held to small frames is to cost the budget nothing, however many it sends.
		if tight || !known && in.lastBytes > bigFrameBytes || in.maxFrameBytes+prefixBytes <= freeBytes {
			shared = shared[:freeBytes]
		}
		in.data, in.borrowed = shared[:copy(shared, in.data)], true
		return shared[len(in.data):]
	}
	if len(in.data) == cap(in.data) {
		capacity := in.budget.reserve(&in.account, in.wantedBytes(), in.wholeBytes())
		if in.charged, in.starved = true, capacity == 0; in.starved {
			return nil
		}
		in.moveTo(capacity)
	}
	// Stop after the next prefix: it tells where that frame should go before any of it is read.
	return in.data[len(in.data):min(cap(in.data), size+2*prefixBytes, len(in.data)+maxReadBytes)]
}

// received adds the n bytes that were read into space.
func (in *input) received(n int) { in.data = in.data[:len(in.data)+n] }

// wantedBytes is the capacity that data should have. A claimed length is believed only in
// proportion to what has really come, of this frame or the last.
func (in *input) wantedBytes() int {
	size, _ := claimed(in.data)
	believed := min(size+2*prefixBytes, max(4*len(in.data), 2*in.lastBytes))
	if size <= bigFrameBytes && len(in.data) < freeBytes {
		believed = 0 // It will be copied back, so a free buffer will do.
	}
	return bufferBytes(max(believed, len(in.data)))
}

// wholeBytes is the capacity that the first frame takes once all of it has come.
func (in *input) wholeBytes() int {
	size, _ := claimed(in.data)
	return bufferBytes(size + 2*prefixBytes)
}

// bufferBytes rounds n up to a size that the pool has.
func bufferBytes(n int) int { return 1 << bits.Len(uint(max(n, freeBytes)-1)) }

// keep ends a step: it moves what is left out of the shared buffer, or out of a buffer whose
// whole frames have all been taken.
func (in *input) keep() {
	if !in.borrowed && (cap(in.data) == cap(in.own) || in.hasFrame()) {
		return
	}
	if len(in.data) == 0 {
		in.release()
		return
	}
	capacity := in.wantedBytes()
	if in.charged || capacity > freeBytes {
		capacity = in.budget.settle(&in.account, bufferBytes(len(in.data)), capacity, in.wholeBytes())
		in.charged = capacity > freeBytes
	}
	in.moveTo(capacity)
}

func (in *input) moveTo(capacity int) {
	if capacity == cap(in.own) { // It is in the processor's cache, and another may not be.
		in.data, in.borrowed = in.own[:copy(in.own[:capacity], in.data)], false
		return
	}
	own := byteslice.Get(capacity)[:len(in.data)]
	copy(own, in.data)
	byteslice.Put(in.own)
	in.data, in.own, in.borrowed = own, own, false
}

// release drops data and gives back its buffer and its share of the budget.
func (in *input) release() {
	byteslice.Put(in.own)
	in.data, in.own, in.borrowed = nil, nil, false
	if in.charged {
		in.budget.settle(&in.account, 0, 0, 0)
		in.charged = false
	}
}
