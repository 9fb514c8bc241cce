// Package jsonrecord is the one JSON form of a record, which the command line and the HTTP port share:
//
//	{"topic":"t","partition":0,"offset":7,"timestamp":1772359200000,"key":null,"value":"hi","headers":[{"key":"a","value":"b"}]}
//
// A key or value that is not UTF-8, in a header too, goes under key_base64 or value_base64 instead.
// So every record reads back byte for byte, and null stays apart from empty.
package jsonrecord

import (
	"encoding/base64"
	"slices"
	"strconv"
	"unicode/utf8"
)

// pieceBytes is how much of a field is encoded at a time. Base64 pads no multiple of three.
const pieceBytes = 3 << 12

// A Record refers to its bytes and does not copy them. A nil key or value is null.
type Record struct {
	Topic      string
	Partition  int32
	Offset     int64
	Timestamp  int64 // Unix milliseconds
	Key, Value []byte
	Headers    []Header
}

// A Header converts to and from kgo.RecordHeader.
type Header struct {
	Key   string
	Value []byte
}

// MarshalJSON lets a Record be a field of a larger document. Do not embed it, or it would stand for the whole.
func (r Record) MarshalJSON() ([]byte, error) { return r.Append(nil), nil }

// Append adds the record to dst as one JSON object, with no newline.
func (r Record) Append(dst []byte) []byte {
	return r.Stream(dst, func(text []byte) []byte { return text })
}

// Stream is Append for text that is not to be held whole: it can be six times the record's size. After
// each small piece, drain gets the text so far, and returns what to go on appending to.
func (r Record) Stream(dst []byte, drain func([]byte) []byte) []byte {
	dst = appendEscaped(append(dst, `{"topic":"`...), []byte(r.Topic))
	dst = strconv.AppendInt(append(dst, `","partition":`...), int64(r.Partition), 10)
	dst = strconv.AppendInt(append(dst, `,"offset":`...), r.Offset, 10)
	dst = strconv.AppendInt(append(dst, `,"timestamp":`...), r.Timestamp, 10)
	dst = appendField(dst, `,"key`, r.Key, drain)
	dst = appendField(dst, `,"value`, r.Value, drain)
	dst = append(dst, `,"headers":[`...)
	for i, h := range r.Headers {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendField(dst, `{"key`, []byte(h.Key), drain)
		dst = append(appendField(dst, `,"value`, h.Value, drain), '}')
	}
	return append(dst, "]}"...)
}

// appendField takes the field up to the end of its name, which the bytes may lengthen.
func appendField(dst []byte, opening string, b []byte, drain func([]byte) []byte) []byte {
	dst = append(drain(dst), opening...)
	if b == nil {
		return append(dst, `":null`...)
	}
	isText := utf8.Valid(b)
	if !isText {
		dst = append(dst, "_base64"...)
	}
	dst = append(dst, `":"`...)
	for piece := range slices.Chunk(b, pieceBytes) {
		if isText {
			dst = drain(appendEscaped(dst, piece))
		} else {
			dst = drain(base64.StdEncoding.AppendEncode(dst, piece))
		}
	}
	return append(dst, '"')
}

// appendEscaped adds the inside of a string. encoding/json has no way to do that without allocating.
func appendEscaped(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	copied := 0
	for i, c := range text {
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst, copied = append(dst, text[copied:i]...), i+1
		switch c {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, `\n`...)
		case '\r':
			dst = append(dst, `\r`...)
		case '\t':
			dst = append(dst, `\t`...)
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(dst, text[copied:]...)
}
