package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/wiretest"
)

// rest encodes req as a client does, and returns what follows the client id.
func rest(t testing.TB, req kmsg.Request) []byte {
	t.Helper()
	frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID("me")).AppendRequest(nil, req, 77)
	h, after, err := ParseHeader(frame[lengthPrefixSize:])
	if want := (Header{req.Key(), req.GetVersion(), 77, []byte("me")}); err != nil || !reflect.DeepEqual(h, want) {
		t.Fatalf("header %+v, want %+v: %v", h, want, err)
	}
	return after
}

// everyRequest returns a request of each key at each version.
func everyRequest() []kmsg.Request {
	var all []kmsg.Request
	for key := range int16(kmsg.MaxKey + 1) {
		known := kmsg.RequestForKey(key)
		if known == nil || key == kmsg.ControlledShutdown.Int16() { // its v0 has no client id
			continue
		}
		for version := range known.MaxVersion() + 1 {
			all = append(all, wiretest.Populated(kmsg.Key(key), version))
		}
	}
	return all
}

func TestParseHeader(t *testing.T) {
	frame := []byte{0, 3, 0, 1, 0, 0, 0, 9, 0, 2, 'm', 'e'}
	for n := range frame {
		if _, _, err := ParseHeader(frame[:n]); !errors.Is(err, ErrMalformed) {
			t.Errorf("%d bytes: %v", n, err)
		}
	}
	if h, after, err := ParseHeader(append(frame[:8], 0xff, 0xff, 1)); err != nil || h.ClientID != nil || len(after) != 1 {
		t.Errorf("null client id: %+v, %x, %v", h, after, err)
	}
}

func TestDecodeEveryRequest(t *testing.T) {
	for _, want := range everyRequest() {
		got, data := kmsg.RequestForKey(want.Key()), rest(t, want)
		if want.IsFlexible() {
			data = append([]byte{1, 9, 2, 'h', 'i'}, data[1:]...) // a header tag
		}
		if err := Decode(got, want.GetVersion(), data); err != nil || !bytes.Equal(got.AppendTo(nil), want.AppendTo(nil)) {
			t.Errorf("%T v%d: %v", want, want.GetVersion(), err)
		}
		for _, version := range []int16{-1, want.MaxVersion() + 1} {
			if err := Decode(got, version, data); !errors.Is(err, ErrMalformed) {
				t.Errorf("%T v%d: %v", want, version, err)
			}
		}
	}
}

// Decode leans on kmsg to stop at the end of its input. This puts a huge count at every
// position of every request: counting one down takes seconds, and honouring one gigabytes.
func TestHugeCounts(t *testing.T) {
	counts := [][]byte{{0xff, 0xff, 0xff, 0xff, 0x0f}, {0xff, 0xff, 0xff, 0xff, 0x07}, {0x80, 0x80, 0x80, 0x80, 0x08}, {0x7f, 0xff, 0xff, 0xff}}
	var before, after runtime.MemStats
	for _, req := range everyRequest() {
		data, start := rest(t, req), cpuTime(t)
		runtime.ReadMemStats(&before)
		for at := range data {
			for _, count := range counts {
				decodeAny(t, req.Key(), req.GetVersion(), slices.Concat(data[:at], count, data[at+1:]))
			}
		}
		runtime.ReadMemStats(&after)
		if used, took := after.TotalAlloc-before.TotalAlloc, cpuTime(t)-start; used > 16<<20 || took > 5*time.Second {
			t.Errorf("%T v%d took %d bytes and %v", req, req.GetVersion(), used, took)
		}
	}
}

// cpuTime is what the process has used, which other work on the machine does not raise.
func cpuTime(t *testing.T) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		t.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func decodeAny(t *testing.T, key, version int16, data []byte) {
	if req := kmsg.RequestForKey(key); req != nil {
		if err := Decode(req, version, data); err != nil && !errors.Is(err, ErrMalformed) {
			t.Fatal(err)
		}
	}
}

func TestAppendResponse(t *testing.T) {
	for _, c := range []struct {
		resp   kmsg.Response
		header string
	}{
		{&kmsg.MetadataResponse{Version: 8}, "\x00\x00\x00\x07"},
		{&kmsg.MetadataResponse{Version: 9}, "\x00\x00\x00\x07\x00"},
		{&kmsg.ApiVersionsResponse{Version: 3}, "\x00\x00\x00\x07"},
	} {
		frame := c.resp.AppendTo([]byte(c.header))
		want := append(binary.BigEndian.AppendUint32([]byte("earlier"), uint32(len(frame))), frame...)
		if got := AppendResponse([]byte("earlier"), 7, c.resp); !bytes.Equal(got, want) {
			t.Errorf("%T: got %x, want %x", c.resp, got, want)
		}
	}
}

func TestAppendResponseClipsLongStrings(t *testing.T) {
	long := strings.Repeat("é", maxStringBytes)
	frame := AppendResponse(nil, 7, &kmsg.CreateTopicsResponse{Version: 4, Topics: []kmsg.CreateTopicsResponseTopic{{Topic: long, ErrorMessage: &long}}})
	got := kmsg.CreateTopicsResponse{Version: 4}
	if err := got.ReadFrom(frame[8:]); err != nil {
		t.Fatal(err)
	}
	if topic := got.Topics[0]; len(topic.Topic) != maxStringBytes-1 || !utf8.ValidString(topic.Topic) || *topic.ErrorMessage != topic.Topic {
		t.Errorf("strings of %d and %d bytes", len(topic.Topic), len(*topic.ErrorMessage))
	}
}

func FuzzRequest(f *testing.F) {
	for _, req := range everyRequest() {
		if req.GetVersion() == req.MaxVersion() {
			f.Add(kmsg.NewRequestFormatter().AppendRequest(nil, req, 1)[lengthPrefixSize:])
		}
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		if h, after, err := ParseHeader(frame); err == nil {
			decodeAny(t, h.Key, h.Version, after)
		}
	})
}
