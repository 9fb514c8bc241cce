// Package wire turns frames into Kafka requests, and responses into bytes.
//
// Bodies are left to kmsg, but for the hot paths. Produce is decoded and answered here without
// allocating. Fetch and ShareFetch are answered here so that records can stay in their files.
//
// Nothing decoded is trusted: every count is bounded by the bytes that are present. Decoded
// byte slices alias the frame unless their field says otherwise.
package wire

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ErrMalformed is wrapped by every error for bytes that are not the request they claim to be.
var ErrMalformed = errors.New("malformed request")

// Header is the part of a request header that all versions share.
type Header struct {
	Key, Version  int16
	CorrelationID int32
	// ClientID aliases the frame, and is nil if null.
	ClientID []byte
}

// ParseHeader reads a frame, which has no length prefix, through the client id. Whether tags
// follow depends on the key and version, so they are left in rest.
func ParseHeader(frame []byte) (h Header, rest []byte, err error) {
	d := decoder{Reader: kbin.Reader{Src: frame}}
	h = Header{Key: d.Int16(), Version: d.Int16(), CorrelationID: d.Int32(), ClientID: d.nullableString()}
	if !d.Ok() {
		return Header{}, nil, fmt.Errorf("%w: %d bytes hold no whole header", ErrMalformed, len(frame))
	}
	return h, d.Src, nil
}

// Decode reads what ParseHeader left into req. Strings are copied, but byte slices alias rest.
// Time and memory are linear in len(rest), though memory by a factor near 100, so the caller
// should bound a large request by [CountEntries] first.
func Decode(req kmsg.Request, version int16, rest []byte) error {
	if version < 0 || version > req.MaxVersion() {
		return malformed(req.Key(), version, "no such version")
	}
	req.SetVersion(version)
	d := decoder{kbin.Reader{Src: rest}, req.IsFlexible()}
	if d.skipTags(); !d.Ok() {
		return malformed(req.Key(), version, "the header's tags are cut short")
	}
	if err := req.ReadFrom(d.Src); err != nil {
		return malformed(req.Key(), version, badField)
	}
	return nil
}

const badField = "a field is cut short or has a false length"

func malformed(key, version int16, why string) error {
	return fmt.Errorf("%w: %s v%d: %s", ErrMalformed, kmsg.NameForKey(key), version, why)
}

// AppendResponse appends resp, at the version set in it, as a whole frame. Strings too long
// for the protocol, such as a message that quotes a client's longest name, are clipped in resp.
func AppendResponse(dst []byte, correlationID int32, resp kmsg.Response) []byte {
	// A client reads ApiVersions before it knows what the broker speaks, so that response's
	// header never has tags.
	e := encoder{dst, resp.IsFlexible() && resp.Key() != kmsg.ApiVersions.Int16()}
	e.header(correlationID)
	frame := resp.AppendTo(e.buf)
	if frame == nil {
		clipStrings(reflect.ValueOf(resp))
		frame = resp.AppendTo(e.buf)
	}
	setLength(frame[len(dst):])
	return frame
}

// clipStrings clips every string that v reaches. kmsg encodes nothing if one is too long.
func clipStrings(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		if v.Len() > maxStringBytes {
			v.SetString(clip(v.String()))
		}
	case reflect.Pointer:
		clipStrings(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			clipStrings(v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			clipStrings(v.Field(i))
		}
	default:
	}
}

// DecodeResponse undoes AppendResponse, for a response of any API but ApiVersions that has its version set.
func DecodeResponse(resp kmsg.Response, frame []byte) error {
	d := decoder{kbin.Reader{Src: frame}, resp.IsFlexible()}
	d.Span(lengthPrefixSize + 4)
	if d.skipTags(); !d.Ok() {
		return kbin.ErrNotEnoughData
	}
	return resp.ReadFrom(d.Src)
}
