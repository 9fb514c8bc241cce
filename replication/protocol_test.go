package replication

import (
	"bytes"
	"encoding/binary"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir-mq/weir/internal/coder"
)

// checkCoding takes encoding/binary for the reference, so a field that is added but not coded is found.
func checkCoding[R comparable](t *rapid.T, code func(*R, *coder.Coder)) {
	var want, got R
	size := binary.Size(want)
	if _, err := binary.Decode(rapid.SliceOfN(rapid.Byte(), size, size).Draw(t, "fields"), binary.BigEndian, &want); err != nil {
		t.Fatal(err)
	}
	var w coder.Coder
	code(&want, &w)
	if reference, err := binary.Append(nil, binary.BigEndian, want); err != nil || !bytes.Equal(w.Out, reference) {
		t.Fatalf("wrote %x, want %x (%v)", w.Out, reference, err)
	}
	r := coder.Reader(w.Out)
	if code(&got, &r); got != want || r.Err() != nil || r.More() {
		t.Fatalf("read %+v (%v), want %+v", got, r.Err(), want)
	}
	r = coder.Reader(w.Out[:rapid.IntRange(0, size-1).Draw(t, "cut")])
	if code(&got, &r); r.Err() == nil || r.More() {
		t.Fatal("took a record that was cut short")
	}
}

func TestRecordsAreCodedAsDeclared(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		checkCoding(t, (*requestHead).code)
		checkCoding(t, (*reportEntry).code)
		checkCoding(t, (*replyEntry).code)
	})
}
