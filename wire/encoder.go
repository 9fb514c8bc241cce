package wire

import (
	"encoding/binary"
	"math"
	"strings"
)

const (
	lengthPrefixSize = 4
	maxStringBytes   = math.MaxInt16
)

// Endpoint is a broker's address, sent along with a hint that it is a partition's leader.
type Endpoint struct {
	ID   int32
	Host string
	Port int32
	Rack *string
}

// encoder appends the fields of a response, in their flexible form or their older one.
type encoder struct {
	buf      []byte
	flexible bool
}

func (e *encoder) int16(v int16) { e.buf = binary.BigEndian.AppendUint16(e.buf, uint16(v)) }
func (e *encoder) int32(v int32) { e.buf = binary.BigEndian.AppendUint32(e.buf, uint32(v)) }
func (e *encoder) int64(v int64) { e.buf = binary.BigEndian.AppendUint64(e.buf, uint64(v)) }
func (e *encoder) uvarint(v int) { e.buf = binary.AppendUvarint(e.buf, uint64(v)) }

// header starts a frame, with room for its length.
func (e *encoder) header(correlationID int32) {
	e.int32(0)
	e.int32(correlationID)
	e.noTags()
}

func setLength(frame []byte) {
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-lengthPrefixSize))
}

// length writes the length of an array or of bytes; -1 is null.
func (e *encoder) length(n int) {
	if e.flexible {
		e.uvarint(n + 1)
	} else {
		e.int32(int32(n))
	}
}

func (e *encoder) stringLength(n int) {
	if e.flexible {
		e.uvarint(n + 1)
	} else {
		e.int16(int16(n))
	}
}

func (e *encoder) string(s string) {
	s = clip(s)
	e.stringLength(len(s))
	e.buf = append(e.buf, s...)
}

// message writes a nullable string that is null when empty.
func (e *encoder) message(s string) {
	if s == "" {
		e.stringLength(-1)
	} else {
		e.string(s)
	}
}

// clip cuts s to what the protocol can carry, leaving no part of a character.
func clip(s string) string {
	if len(s) > maxStringBytes {
		return strings.ToValidUTF8(s[:maxStringBytes], "")
	}
	return s
}

// noTags ends a structure that has no tagged field.
func (e *encoder) noTags() {
	if e.flexible {
		e.buf = append(e.buf, 0)
	}
}

// leaderTag writes the tagged field that names a partition's current leader.
func (e *encoder) leaderTag(tag int, id, epoch int32) {
	e.uvarint(tag)
	e.uvarint(4 + 4 + 1)
	e.int32(id)
	e.int32(epoch)
	e.noTags()
}

// endpointTags ends a Produce or Fetch response, whose only tagged field is the endpoints.
func (e *encoder) endpointTags(endpoints []Endpoint) {
	if len(endpoints) == 0 {
		e.noTags()
		return
	}
	field := encoder{flexible: true}
	field.endpoints(endpoints)
	e.uvarint(1) // one field
	e.uvarint(0) // its tag
	e.uvarint(len(field.buf))
	e.buf = append(e.buf, field.buf...)
}

func (e *encoder) endpoints(endpoints []Endpoint) {
	e.length(len(endpoints))
	for _, p := range endpoints {
		e.int32(p.ID)
		e.string(p.Host)
		e.int32(p.Port)
		if p.Rack == nil {
			e.stringLength(-1)
		} else {
			e.string(*p.Rack)
		}
		e.noTags()
	}
}
