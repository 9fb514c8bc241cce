package wire

import "github.com/twmb/franz-go/pkg/kbin"

// decoder reads the fields whose form depends on whether a version is flexible. After one
// failed read, Ok is false and every read gives a zero value.
type decoder struct {
	kbin.Reader
	flexible bool
}

func (d *decoder) fail() { d.Span(-1) }

// length reads the length of an array or of bytes, which is negative for null.
func (d *decoder) length() int {
	if d.flexible {
		return int(d.Uvarint()) - 1
	}
	return int(d.Int32())
}

// count reads the length of an array that may not be null.
func (d *decoder) count() int {
	n := d.length()
	if n < 0 || n > len(d.Src) {
		d.fail()
		return 0
	}
	return n
}

func (d *decoder) nullableBytes() []byte {
	if n := d.length(); n >= 0 {
		return d.Span(n)
	}
	return nil
}

func (d *decoder) nullableString() []byte {
	if !d.flexible {
		if n := d.Int16(); n >= 0 {
			return d.Span(int(n))
		}
		return nil
	}
	s := d.nullableBytes()
	if len(s) > maxStringBytes {
		d.fail()
		return nil
	}
	return s
}

func (d *decoder) string() []byte {
	s := d.nullableString()
	if s == nil {
		d.fail()
	}
	return s
}

// skipTags returns how many it skipped.
func (d *decoder) skipTags() (tags int) {
	if !d.flexible {
		return 0
	}
	for n := d.Uvarint(); n > 0 && d.Ok(); n-- {
		d.Uvarint()
		d.Span(int(d.Uvarint()))
		tags++
	}
	return tags
}
