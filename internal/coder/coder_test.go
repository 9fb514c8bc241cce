package coder

import (
	"encoding/hex"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"
)

type sample struct {
	small, large      int64
	flag, boolean     bool
	bytes, null, none []byte
	text              string
	list              []string
	i8                int8
	i32               int32
	i64               int64
	id                [16]byte
}

func (s *sample) code(c *Coder) {
	Numbers(c, &s.small, &s.large)
	c.Flag(&s.flag)
	c.Bool(&s.boolean)
	c.Bytes(&s.bytes)
	c.NullableBytes(&s.null)
	c.NullableBytes(&s.none)
	c.Text(&s.text)
	List(c, &s.list, func(text *string, c *Coder) { c.Text(text) })
	c.Int8(&s.i8)
	c.Int32(&s.i32)
	c.Int64(&s.i64)
	c.UUID(&s.id)
}

// Data folders hold these bytes, so they must not change.
func TestEachKindOfFieldKeepsItsBytes(t *testing.T) {
	want := sample{-2, 64, true, true, []byte("a"), nil, []byte{}, "bc", []string{"d", ""}, -1, 2, 3, [16]byte{15: 4}}
	const fields = "03 8001 02 01 0261 01 00 046263 04026400 ff 00000002 0000000000000003 00000000000000000000000000000004"
	data := Append(nil, want.code)
	if hex.EncodeToString(data) != strings.ReplaceAll(fields, " ", "") {
		t.Fatalf("wrote %x, want %s", data, fields)
	}
	var got sample
	if err := Read(data, got.code); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v (%v), want %+v", got, err, want)
	}
	for cut := range data {
		c := Reader(data[:cut])
		if got.code(&c); !errors.Is(c.Err(), ErrMalformed) || c.More() {
			t.Errorf("the first %d bytes read with error %v, and leave input: %t", cut, c.Err(), c.More())
		}
	}
}

func TestLengthThatTheInputCannotHoldIsMalformed(t *testing.T) {
	for _, length := range []int64{-1, 4, math.MaxInt64} {
		data := append(Append(nil, func(c *Coder) { Numbers(c, &length) }), 0, 0, 0)
		var items []bool
		for name, code := range map[string]func(*Coder){
			"bytes": func(c *Coder) { c.Bytes(new([]byte)) },
			"text":  func(c *Coder) { c.Text(new(string)) },
			"list":  func(c *Coder) { List(c, &items, func(item *bool, c *Coder) { c.Flag(item) }) },
		} {
			if err := Read(data, code); !errors.Is(err, ErrMalformed) {
				t.Errorf("%s of length %d: error %v", name, length, err)
			}
		}
		if len(items) > len(data) {
			t.Errorf("%d bytes made a list of %d", len(data), len(items))
		}
	}
}
