package find

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/weir-mq/weir/internal/jsonrecord"
	"github.com/weir-mq/weir/wire/record"
)

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestJSONOfALargeRecordLeavesInSmallWrites(t *testing.T) {
	r := record.Record{Key: bytes.Repeat([]byte{0xff}, 200_000), Value: []byte(strings.Repeat("\x00\x00é€", 30_000)), Headers: make([]record.Header, 10_000)}
	var writes [][]byte
	err := WriteJSON(writerFunc(func(text []byte) (int, error) {
		if writes = append(writes, bytes.Clone(text)); len(text) > 3*writeBytes {
			t.Errorf("a write has %d bytes", len(text))
		}
		return len(text), nil
	}), "t", 0, []record.Record{r})
	var got jsonrecord.Record
	err = errors.Join(err, json.Unmarshal(slices.Concat(writes...), &got))
	if err != nil || !bytes.Equal(got.Key, r.Key) || !bytes.Equal(got.Value, r.Value) || len(got.Headers) != len(r.Headers) {
		t.Errorf("the record does not read back: %v", err)
	}

	tries := 0
	err = WriteJSON(writerFunc(func([]byte) (int, error) { tries++; return 0, io.ErrClosedPipe }), "t", 0, []record.Record{r})
	if !errors.Is(err, io.ErrClosedPipe) || tries != 1 {
		t.Errorf("with a writer that fails: got %v after %d writes", err, tries)
	}
}
