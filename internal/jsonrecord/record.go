// Package jsonrecord is the one JSON form of a record, which the command line and the HTTP port share:
//
//	{"topic":"t","partition":0,"offset":7,"timestamp":1772359200000,"key":null,"value":"hi","headers":[{"key":"a","value":"b"}]}
//
// A key or value that is not UTF-8, in a header too, goes under key_base64 or value_base64 instead.
// So every record reads back byte for byte, and null stays apart from empty.
package jsonrecord

import (
	"encoding/base64"
	"strconv"
	"unicode/utf8"
)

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
	dst = appendString(append(dst, `{"topic":`...), []byte(r.Topic))
	dst = strconv.AppendInt(append(dst, `,"partition":`...), int64(r.Partition), 10)
	dst = strconv.AppendInt(append(dst, `,"offset":`...), r.Offset, 10)
	dst = strconv.AppendInt(append(dst, `,"timestamp":`...), r.Timestamp, 10)
	dst = appendField(dst, `,"key`, r.Key)
	dst = appendField(dst, `,"value`, r.Value)
	dst = append(dst, `,"headers":[`...)
	for i, h := range r.Headers {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendField(dst, `{"key`, []byte(h.Key))
		dst = append(appendField(dst, `,"value`, h.Value), '}')
	}
	return append(dst, "]}"...)
}

// appendField takes the field up to the end of its name, which the bytes may lengthen.
func appendField(dst []byte, opening string, b []byte) []byte {
	dst = append(dst, opening...)
	switch {
	case b == nil:
		return append(dst, `":null`...)
	case utf8.Valid(b):
		return appendString(append(dst, `":`...), b)
	}
	return append(base64.StdEncoding.AppendEncode(append(dst, `_base64":"`...), b), '"')
}

// appendString quotes UTF-8. encoding/json has no way to do that without allocating.
func appendString(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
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
	return append(append(dst, text[copied:]...), '"')
}
