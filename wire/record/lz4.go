package record

import (
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/pierrec/lz4/v4"
)

// The frame is read here and only its blocks by the library, whose reader reserves twice the
// block size that a frame claims, and takes frames and blocks that Java or liblz4 refuse.
const (
	lz4Magic = 0x184d2204

	lz4BlockChecksums  = 0x10
	lz4ContentSize     = 0x08
	lz4ContentChecksum = 0x04
	lz4OptionalFlags   = lz4BlockChecksums | lz4ContentSize | lz4ContentChecksum
	lz4RequiredFlags   = 0x60 // version 1 and independent blocks

	lz4StoredBit = 1 << 31 // in a block's length: it is not compressed
)

var (
	errLZ4Header   = errors.New("not a version 1 frame of independent blocks")
	errLZ4Block    = errors.New("malformed block")
	errLZ4Checksum = errors.New("a checksum or the content size does not match")
)

func decompressLZ4(dst *buffer, src []byte, limit int) error {
	le := binary.LittleEndian
	// The shortest frame: magic, flags, block size, header checksum, end mark.
	if len(src) < 11 || le.Uint32(src) != lz4Magic {
		return errLZ4Header
	}
	flags, sizeCode := src[4], src[5]
	if flags&^lz4OptionalFlags != lz4RequiredFlags || sizeCode&0xcf != 0x40 {
		return errLZ4Header
	}
	maxBlock := 1 << (8 + 2*(sizeCode>>4))
	end := 6
	if flags&lz4ContentSize != 0 {
		end += 8
	}
	if len(src) <= end || src[end] != byte(xxh32(src[4:end])>>8) {
		return errLZ4Header
	}

	rest, err := decompressLZ4Blocks(dst, src[end+1:], flags, maxBlock, limit)
	if err != nil {
		return err
	}
	if flags&lz4ContentSize != 0 && le.Uint64(src[6:]) != uint64(len(dst.bytes)) {
		return errLZ4Checksum
	}
	if flags&lz4ContentChecksum != 0 {
		if rest, err = cutLZ4Checksum(rest, dst.bytes); err != nil {
			return err
		}
	}
	if len(rest) > 0 {
		return errTrailing
	}
	return nil
}

// decompressLZ4Blocks reads through the end mark and returns what follows it.
func decompressLZ4Blocks(dst *buffer, src []byte, flags byte, maxBlock, limit int) (rest []byte, err error) {
	for len(src) >= 4 {
		word := binary.LittleEndian.Uint32(src)
		length := int(word &^ lz4StoredBit)
		if src = src[4:]; word == 0 {
			return src, nil
		}
		// Java would take an empty stored block for the end mark.
		if length == 0 || length > min(maxBlock, len(src)) {
			return nil, errLZ4Block
		}
		block := src[:length]
		if src = src[length:]; flags&lz4BlockChecksums != 0 {
			if src, err = cutLZ4Checksum(src, block); err != nil {
				return nil, err
			}
		}

		stored, size := word&lz4StoredBit != 0, length
		if !stored {
			size = lz4BlockSize(block, maxBlock)
		}
		switch {
		case size <= 0:
			return nil, errLZ4Block
		case size > limit-len(dst.bytes):
			return nil, errTooLarge
		case stored:
			copy(dst.spare(size), block)
		default:
			if n, err := lz4.UncompressBlock(block, dst.spare(size)); err != nil || n != size {
				return nil, errLZ4Block
			}
		}
		dst.advance(size)
	}
	return nil, io.ErrUnexpectedEOF
}

func cutLZ4Checksum(src, covered []byte) (rest []byte, err error) {
	if len(src) < 4 || binary.LittleEndian.Uint32(src) != xxh32(covered) {
		return nil, errLZ4Checksum
	}
	return src[4:], nil
}

// lz4BlockSize adds up what a block expands to. It returns -1 if the block breaks the rules
// that let liblz4 copy in strides: at least five literals follow the last match, and no match
// starts in the last 12 bytes of maxBlock.
func lz4BlockSize(block []byte, maxBlock int) int {
	size, matchStart := 0, -1
	for at := 0; at < len(block); {
		literals, match := int(block[at]>>4), int(block[at]&15)
		if at++; literals == 15 {
			literals, at = lz4LongLength(block, at)
		}
		size += literals
		if at += literals; at == len(block) {
			if size > maxBlock || matchStart >= 0 && (literals < 5 || matchStart > maxBlock-12) {
				return -1
			}
			return size
		}
		if at += 2; match == 15 { // the two bytes are the match's distance
			match, at = lz4LongLength(block, at)
		}
		matchStart = size
		size += 4 + match
	}
	return -1
}

// lz4LongLength reads the bytes that continue a length of 15.
func lz4LongLength(block []byte, at int) (length, next int) {
	for length = 15; at < len(block); at++ {
		if length += int(block[at]); block[at] != 255 {
			break
		}
	}
	return length, at + 1
}

var lz4Encoders = sync.Pool{New: func() any {
	w := lz4.NewWriter(nil)
	must(w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false), lz4.ConcurrencyOption(1)))
	return w
}}

func compressLZ4(dst *buffer, src []byte) {
	w := lz4Encoders.Get().(*lz4.Writer)
	defer lz4Encoders.Put(w)
	w.Reset(dst)
	writeStream(w, src)
	w.Reset(nil) // lets go of dst
}
