// Package coder writes and reads Weir's own binary records, so that one function for each record
// describes both directions. It takes pointers to the fields, in the order of their bytes.
//
// A number is a zigzag varint. Bytes and lists start with their length as a number. Records whose
// size must be known before they are written use the big-endian fields of fixed.go instead.
package coder

import (
	"encoding/binary"
	"errors"

	"github.com/twmb/franz-go/pkg/kbin"
)

// ErrMalformed says that the input was cut short, or had a length that it cannot hold.
var ErrMalformed = errors.New("malformed record")

// A Coder appends fields to Out, unless it comes from Reader.
type Coder struct {
	Out     []byte
	in      kbin.Reader
	reading bool
}

// Reader returns a Coder that sets fields from data. The bytes that it reads alias data.
func Reader(data []byte) Coder { return Coder{in: kbin.Reader{Src: data}, reading: true} }

// Append appends a record to dst.
func Append(dst []byte, code func(*Coder)) []byte {
	c := Coder{Out: dst}
	code(&c)
	return c.Out
}

// Read reads a record from the start of data.
func Read(data []byte, code func(*Coder)) error {
	c := Reader(data)
	code(&c)
	return c.Err()
}

// Reading says which way c works.
func (c *Coder) Reading() bool { return c.reading }

// More says whether there is input left. There is none after an error.
func (c *Coder) More() bool { return len(c.in.Src) > 0 }

// Err returns ErrMalformed once a field could not be read. That field and all after it read as zero.
func (c *Coder) Err() error {
	if !c.in.Ok() {
		return ErrMalformed
	}
	return nil
}

// Take reads n bytes that have no length before them. A negative n is malformed.
func (c *Coder) Take(n int) []byte { return c.in.Span(n) }

// Numbers codes integers of one type.
func Numbers[T ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint32](c *Coder, fields ...*T) {
	for _, field := range fields {
		if c.reading {
			*field = T(c.in.Varlong())
		} else {
			c.Out = binary.AppendVarint(c.Out, int64(*field))
		}
	}
}

// Flag codes the number 0 or 1.
func (c *Coder) Flag(field *bool) {
	n := 0
	if *field {
		n = 1
	}
	if Numbers(c, &n); c.reading {
		*field = n != 0
	}
}

// Bytes codes a string of bytes. Nil is written as empty.
func (c *Coder) Bytes(field *[]byte) {
	n := len(*field)
	if Numbers(c, &n); c.reading {
		*field = c.Take(n)
	} else {
		c.Out = append(c.Out, *field...)
	}
}

// NullableBytes is Bytes with the length -1 for nil.
func (c *Coder) NullableBytes(field *[]byte) {
	if c.reading {
		*field = c.in.VarintBytes()
	} else {
		c.Out = kbin.AppendVarintBytes(c.Out, *field)
	}
}

// Text codes a string as Bytes does.
func (c *Coder) Text(field *string) {
	n := len(*field)
	if Numbers(c, &n); c.reading {
		*field = string(c.Take(n))
	} else {
		c.Out = append(c.Out, *field...)
	}
}

// List codes items that take at least a byte each. It takes memory for those that are there, and
// not for those that are claimed.
func List[T any](c *Coder, items *[]T, code func(*T, *Coder)) {
	n := len(*items)
	if Numbers(c, &n); c.reading {
		if *items = nil; n < 0 {
			c.Take(n)
		}
	}
	for i := 0; i < n && c.in.Ok(); i++ {
		if c.reading {
			*items = append(*items, *new(T))
		}
		code(&(*items)[i], c)
	}
}
