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
		var n uint64
		n, at = uvarint(p, at)
		end := at + n>>1
		if n&1 != 0 || end > uint64(len(p)) {
			return s, fmt.Errorf("record %d of %d is missing or has a false length", i, count)
		}

		// The attributes byte has no meaning yet. Only the timestamp may exceed five bytes.
		start := at + 1
		if n, at = uvarint(p, start); at == beyond {
			n, at = uvarlong(p, start)
		}
		timestamp := firstTimestamp + unzigzag(n)
		s.maxTimestamp = max(s.maxTimestamp, timestamp)
		if timestamp < s.minTimestamp && timestamp != noTimestamp {
			s.minTimestamp = timestamp
		}

		if n, at = uvarint(p, at); n != uint64(i)<<1 {
			s.misnumbered = true
		}
		if n, at = uvarint(p, at); n == null {
			s.keyless = true
		}
		n, at = uvarint(p, skipNullable(n, at))
		n, at = uvarint(p, skipNullable(n, at))
		if n != 0 {
			at = skipHeaders(p[:end], n, at)
		}
		if at != end {
			return s, fmt.Errorf("the fields of record %d do not add up to its length", i)
		}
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

// skipHeaders returns the position after the headers at p[at:], given their zigzag count.
func skipHeaders(p []byte, count, at uint64) uint64 {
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

// uvarint reads up to five bytes at p[at:] and returns the position after them, or beyond.
// It is written to fit the compiler's inlining budget.
func uvarint(p []byte, at uint64) (v, next uint64) {
	for shift := 0; at < uint64(len(p)); shift += 7 {
		b := uint64(p[at])
		at++
		if b < 0x80 {
			return v | b<<(shift&63), at
		}
		if shift == 28 {
			break
		}
		v |= (b & 0x7f) << (shift & 63)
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
