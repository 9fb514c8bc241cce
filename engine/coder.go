package engine

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

var errMalformed = errors.New("malformed record")

// A coder writes or reads the records of the journal and the checkpoint, so that one
// function per record describes both directions. Numbers are zigzag varints. Strings and
// lists start with their length.
type coder struct {
	data    []byte // what has been written, or what is left to read
	reading bool
	err     error
}

func decoder(data []byte) *coder { return &coder{data: data, reading: true} }

func number[T ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint32](c *coder, v *T) {
	if !c.reading {
		c.data = binary.AppendVarint(c.data, int64(*v))
		return
	}
	value, size := binary.Varint(c.data)
	if size <= 0 {
		c.data, c.err = nil, errMalformed
		return
	}
	*v, c.data = T(value), c.data[size:]
}

func (c *coder) numbers(values ...*int64) {
	for _, v := range values {
		number(c, v)
	}
}

// ended says that a record which is being read stops short of its optional fields.
func (c *coder) ended() bool { return c.reading && len(c.data) == 0 }

func (c *coder) flag(v *bool) {
	n := 0
	if *v {
		n = 1
	}
	number(c, &n)
	*v = n != 0
}

// length codes a count of things that take at least a byte each.
func (c *coder) length(n int) int {
	number(c, &n)
	if c.reading && (n < 0 || n > len(c.data)) {
		c.data, c.err = nil, errMalformed
		return 0
	}
	return n
}

// bytes codes a string. What it reads aliases the coder's data.
func (c *coder) bytes(v *[]byte) {
	n := c.length(len(*v))
	if c.reading {
		*v, c.data = c.data[:n], c.data[n:]
	} else {
		c.data = append(c.data, *v...)
	}
}

func list[T any](c *coder, items *[]T, code func(*T, *coder)) {
	n := c.length(len(*items))
	if c.reading {
		*items = make([]T, n)
	}
	for i := range *items {
		code(&(*items)[i], c)
	}
}
