package record

import (
	"encoding/binary"
	"fmt"
	"math"
)

// summary is all that admission needs to know about a batch's records.
type summary struct {
	minTimestamp int64 // math.MaxInt64 if no record has a timestamp
	maxTimestamp int64 // -1 if none has
	keyless      bool  // some key is null
	misnumbered  bool  // some offset delta is not its record's position
}

// scan checks that p is exactly count well-framed records, and sums them up. It is the only
// judge of framing, and the one loop that the broker runs for every record.
//
// A record is: length, attributes, timestamp delta, offset delta, key, value, header count,
// headers. Numbers stay in zigzag form, where an even value is twice a length and 1 is null,
// so at += n>>1 skips a field either way. The position only moves forward, and a failed read
// moves it beyond any input, so one comparison at the end of a record vouches for every field.
func scan(p []byte, count int32, firstTimestamp int64) (summary, error) {
	s := summary{minTimestamp: math.MaxInt64, maxTimestamp: noTimestamp}
	var at uint64
	for i := range count {
		// Nearly always the first three numbers take two bytes or fewer each, and come out of
		// one load. The attributes byte among them has no meaning yet.
		word := uint64(math.MaxUint64)
		if at+8 <= uint64(len(p)) {
			word = binary.LittleEndian.Uint64(p[at : at+8])
		}
		length, word, lengthSize := shortUvarint(word)
		timeDelta, word, timeSize := shortUvarint(word >> 8)
		offsetDelta, _, offsetSize := shortUvarint(word)
		body := at + lengthSize
		if lengthSize+timeSize+offsetSize <= 6 {
			at = body + 1 + timeSize + offsetSize
		} else {
			length, body = uvarint(p, at)
			timeDelta, at = uvarlong(p, body+1)
			offsetDelta, at = uvarint(p, at)
		}
		end := body + length>>1
		if length&1 != 0 || end > uint64(len(p)) {
			return s, fmt.Errorf("record %d of %d is missing or has a false length", i, count)
		}

		timestamp := firstTimestamp + unzigzag(timeDelta)
		s.maxTimestamp = max(s.maxTimestamp, timestamp)
		if timestamp < s.minTimestamp && timestamp != noTimestamp {
			s.minTimestamp = timestamp
		}
		if offsetDelta != uint64(i)<<1 {
			s.misnumbered = true
		}
		var n uint64
		if n, at = uvarint(p, at); n == null {
			s.keyless = true
		}
		n, at = uvarint(p, skipNullable(n, at))
		at = skipNullable(n, at)
		if noHeaders := at+1 == end && p[at] == 0; !noHeaders && skipHeaders(p[:end], at) != end {
			return s, fmt.Errorf("the fields of record %d do not add up to its length", i)
		}
		at = end
	}
	if extra := uint64(len(p)) - at; extra != 0 {
		return s, fmt.Errorf("%d bytes follow the last of %d records", extra, count)
	}
	return s, nil
}

const (
	// beyond is a position past any input, with room to add lengths to it.
	beyond = 1 << 62
	// null is the length -1 in zigzag form.
	null = 1
)

// skipHeaders returns the position after the header count and headers at p[at:].
func skipHeaders(p []byte, at uint64) uint64 {
	count, at := uvarint(p, at)
	if count&1 != 0 {
		return beyond
	}
	for ; count > 0 && at < beyond; count -= 2 {
		var n uint64
		if n, at = uvarint(p, at); n&1 != 0 {
			return beyond
		}
		n, at = uvarint(p, at+n>>1)
		at = skipNullable(n, at)
	}
	return at
}

// skipNullable returns the position after a field of zigzag length n. Java reads any negative
// length as null, but other clients know only -1.
func skipNullable(n, at uint64) uint64 {
	if n&1 != 0 && n != null {
		return beyond
	}
	return at + n>>1
}

// shortUvarint takes a number of one or two bytes from the low end of word. For a longer one
// it returns a size that no three short ones add up to.
func shortUvarint(word uint64) (v, rest, size uint64) {
	if word&0x80 == 0 {
		return word & 0x7f, word >> 8, 1
	}
	if word&0x8000 == 0 {
		return word&0x7f | word>>1&0x3f80, word >> 16, 2
	}
	return 0, 0, 7
}

// uvarint reads up to five bytes at p[at:] and returns the position after them, or beyond.
// It is written to fit the compiler's inlining budget.
func uvarint(p []byte, at uint64) (v, next uint64) {
	if at < uint64(len(p)) && p[at] < 0x80 {
		return uint64(p[at]), at + 1
	}
	for shift := 0; shift < 35 && at < uint64(len(p)); shift += 7 {
		v |= uint64(p[at]&0x7f) << (shift & 63)
		if at++; p[at-1] < 0x80 {
			return v, at
		}
	}
	return 0, beyond
}

// uvarlong is uvarint for up to ten bytes.
func uvarlong(p []byte, at uint64) (v, next uint64) {
	v, size := binary.Uvarint(p[min(at, uint64(len(p))):])
	if size <= 0 {
		return 0, beyond
	}
	return v, at + uint64(size)
}

func unzigzag(n uint64) int64 { return int64(n>>1) ^ -int64(n&1) }
