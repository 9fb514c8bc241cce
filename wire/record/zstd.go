package record

import (
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	// zstdMaxWindowLog is the most that libzstd's streaming decoder, and so Java, accepts.
	zstdMaxWindowLog = 27
	zstdMagic        = "\x28\xb5\x2f\xfd"
	zstdChecksumFlag = 0x04
	zstdFirstTry     = 256 << 10
	// The decoder reports a block that does not fit as damage, so it gets this much spare room:
	// the largest block, and some for its copying in strides.
	zstdSlack = 129 << 10
)

// Only DecodeAll and EncodeAll are used, which run on the caller's goroutine and keep no
// window of their own.
var (
	zstdDecoders = sync.Pool{New: func() any {
		d, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true),
			zstd.WithDecoderMaxWindow(1<<zstdMaxWindowLog))
		must(err)
		return d
	}}
	zstdEncoders = sync.Pool{New: func() any {
		e, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20),
			zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true))
		must(err)
		return e
	}}
)

// decompressZstd reads exactly one frame. DecodeAll is bounded only by its destination, so
// an output that overflows is decoded again into four times the room.
func decompressZstd(dst *buffer, src []byte, limit int) error {
	var h zstd.Header
	if err := h.Decode(src); err != nil {
		return err
	}
	if err := checkZstdExtent(&h, src); err != nil {
		return err
	}
	if h.HasFCS && h.FrameContentSize > uint64(limit) {
		return errTooLarge
	}
	room := min(limit, len(dst.spare(zstdFirstTry+zstdSlack))-zstdSlack)
	if h.HasFCS && h.FrameContentSize > uint64(room) {
		// The decoder would want all of the claimed room before it produced a byte.
		frame := getBuffer()
		defer frame.release()
		frame.bytes = appendUnsizedZstd(frame.bytes, &h, src)
		src = frame.bytes
	}

	d := zstdDecoders.Get().(*zstd.Decoder)
	defer zstdDecoders.Put(d)
	for ; ; room = min(limit, 4*room) {
		out, err := d.DecodeAll(src, dst.spare(room + zstdSlack)[:0:room+zstdSlack])
		switch {
		case len(out) > room && room == limit:
			return errTooLarge
		case len(out) > room:
			continue
		case err != nil:
			return err
		case h.HasFCS && h.FrameContentSize != uint64(len(out)):
			return zstd.ErrFrameSizeMismatch
		}
		// out is in place already, unless the decoder chose to move it.
		dst.bytes = append(dst.bytes, out...)
		return nil
	}
}

// checkZstdExtent follows the block headers to see that src is one frame and no more.
func checkZstdExtent(h *zstd.Header, src []byte) error {
	if h.Skippable || h.DictionaryID != 0 || h.WindowSize > 1<<zstdMaxWindowLog {
		return errors.New("the frame is skippable, or needs a dictionary or a window over 128 MiB")
	}
	at := h.HeaderSize
	for last := false; !last; {
		if len(src)-at < 3 {
			return io.ErrUnexpectedEOF
		}
		word := int(src[at]) | int(src[at+1])<<8 | int(src[at+2])<<16
		last = word&1 != 0
		if repeatsOneByte := word>>1&3 == 1; repeatsOneByte {
			at += 3 + 1
		} else {
			at += 3 + word>>3
		}
	}
	if h.HasCheckSum {
		at += 4
	}
	if at < len(src) {
		return errTrailing
	}
	return nil
}

// appendUnsizedZstd appends the frame src under a header that states no content size.
func appendUnsizedZstd(dst []byte, h *zstd.Header, src []byte) []byte {
	flags, window := src[len(zstdMagic)]&zstdChecksumFlag, src[len(zstdMagic)+1]
	if h.SingleSegment {
		window = (zstdMaxWindowLog - 10) << 3
	}
	dst = append(append(dst, zstdMagic...), flags, window)
	return append(dst, src[h.HeaderSize:]...)
}

func compressZstd(dst *buffer, src []byte) {
	e := zstdEncoders.Get().(*zstd.Encoder)
	defer zstdEncoders.Put(e)
	dst.bytes = e.EncodeAll(src, dst.bytes)
}
