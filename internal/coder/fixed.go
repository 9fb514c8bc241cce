package coder

import "github.com/twmb/franz-go/pkg/kbin"

// Bool codes the byte 0 or 1.
func (c *Coder) Bool(field *bool) {
	if c.reading {
		*field = c.in.Bool()
	} else {
		c.Out = kbin.AppendBool(c.Out, *field)
	}
}

// Int8 codes one byte.
func (c *Coder) Int8(field *int8) {
	if c.reading {
		*field = c.in.Int8()
	} else {
		c.Out = kbin.AppendInt8(c.Out, *field)
	}
}

// Int32 codes four bytes for each field.
func (c *Coder) Int32(fields ...*int32) {
	for _, field := range fields {
		if c.reading {
			*field = c.in.Int32()
		} else {
			c.Out = kbin.AppendInt32(c.Out, *field)
		}
	}
}

// Int64 codes eight bytes for each field.
func (c *Coder) Int64(fields ...*int64) {
	for _, field := range fields {
		if c.reading {
			*field = c.in.Int64()
		} else {
			c.Out = kbin.AppendInt64(c.Out, *field)
		}
	}
}

// UUID codes sixteen bytes.
func (c *Coder) UUID(field *[16]byte) {
	if c.reading {
		*field = c.in.Uuid()
	} else {
		c.Out = kbin.AppendUuid(c.Out, *field)
	}
}
