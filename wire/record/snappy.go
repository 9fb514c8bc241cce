package record

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"

	// The fast decoder of klauspost/compress also takes S2's extensions, which only Go clients can read.
	"github.com/golang/snappy"
)

// Java frames snappy in the xerial format: a magic, a version, the oldest compatible version,
// then blocks that each follow their length. Most other clients send one bare block.
const (
	xerialMagic      = "\x82SNAPPY\x00"
	xerialHeader     = xerialMagic + "\x00\x00\x00\x01\x00\x00\x00\x01"
	xerialBlockBytes = 32 << 10

	// At best, three bytes of a block copy 64.
	snappyMaxRatio = 22
)

func decompressSnappy(dst *buffer, src []byte, limit int) error {
	if !bytes.HasPrefix(src, []byte(xerialMagic)) {
		return decompressSnappyBlock(dst, src, limit)
	}
	if len(src) < len(xerialHeader) {
		return io.ErrUnexpectedEOF
	}
	for src = src[len(xerialHeader):]; len(src) > 0; {
		if len(src) < 4 || uint64(binary.BigEndian.Uint32(src)) > uint64(len(src)-4) {
			return io.ErrUnexpectedEOF
		}
		end := 4 + int(binary.BigEndian.Uint32(src))
		if err := decompressSnappyBlock(dst, src[4:end], limit); err != nil {
			return err
		}
		src = src[end:]
	}
	return nil
}

func decompressSnappyBlock(dst *buffer, block []byte, limit int) error {
	size, err := snappy.DecodedLen(block)
	switch {
	case err != nil:
		return err
	case size/snappyMaxRatio > len(block):
		return snappy.ErrCorrupt
	case size > limit-len(dst.bytes):
		return errTooLarge
	}
	if _, err := snappy.Decode(dst.spare(size), block); err != nil {
		return err
	}
	dst.advance(size)
	return nil
}

func compressSnappy(dst *buffer, src []byte) {
	dst.bytes = append(dst.bytes, xerialHeader...)
	for chunk := range slices.Chunk(src, xerialBlockBytes) {
		space := dst.spare(4 + snappy.MaxEncodedLen(len(chunk)))
		size := len(snappy.Encode(space[4:], chunk))
		binary.BigEndian.PutUint32(space, uint32(size))
		dst.advance(4 + size)
	}
}
