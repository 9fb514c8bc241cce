package record

import (
	"encoding/binary"
	"math/bits"
)

// xxh32 is the 32-bit xxHash with seed 0, the checksum of LZ4 frames. The LZ4 library does
// not export its own.
func xxh32(p []byte) uint32 {
	const p1, p2, p3, p4, p5 = 2654435761, 2246822519, 3266489917, 668265263, 374761393
	le, rotate := binary.LittleEndian, bits.RotateLeft32
	size := uint32(len(p))
	h := uint32(p5)
	if len(p) >= 16 {
		var a, b, c, d uint32 = (p1 + p2) % (1 << 32), p2, 0, 1<<32 - p1
		for ; len(p) >= 16; p = p[16:] {
			a = rotate(a+le.Uint32(p)*p2, 13) * p1
			b = rotate(b+le.Uint32(p[4:])*p2, 13) * p1
			c = rotate(c+le.Uint32(p[8:])*p2, 13) * p1
			d = rotate(d+le.Uint32(p[12:])*p2, 13) * p1
		}
		h = rotate(a, 1) + rotate(b, 7) + rotate(c, 12) + rotate(d, 18)
	}
	h += size
	for ; len(p) >= 4; p = p[4:] {
		h = rotate(h+le.Uint32(p)*p3, 17) * p4
	}
	for _, b := range p {
		h = rotate(h+uint32(b)*p5, 11) * p1
	}
	h = (h ^ h>>15) * p2
	h = (h ^ h>>13) * p3
	return h ^ h>>16
}
