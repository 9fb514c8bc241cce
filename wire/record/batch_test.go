package record

import (
	"errors"
	"io"
	"math"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestHeaderMatchesKmsg(t *testing.T) {
	b := Build(BuildOptions{Codec: Snappy, Producer: &Producer{7, 8, math.MaxInt32 - 1}, Transactional: true, Control: true}, sample(now)...)
	b.SetBaseOffset(1 << 40)
	b.SetLeaderEpoch(9)
	var k kmsg.RecordBatch
	if err := errors.Join(k.ReadFrom(b), b.CheckCRC(), b[:HeaderSize].CheckHeader()); err != nil {
		t.Fatal(err)
	}
	want := []any{int64(1 << 40), int64(1<<40 + 2), len(b), int32(9), int8(2), int64(now - 5), int64(now), int64(7), int16(8), int32(math.MaxInt32 - 1), int32(3)}
	ours := []any{b.BaseOffset(), b.LastOffset(), b.Size(), b.LeaderEpoch(), b.Magic(), b.FirstTimestamp(), b.MaxTimestamp(), b.ProducerID(), b.ProducerEpoch(), b.BaseSequence(), b.Count()}
	theirs := []any{k.FirstOffset, k.FirstOffset + int64(k.LastOffsetDelta), int(k.Length) + 12, k.PartitionLeaderEpoch, k.Magic, k.FirstTimestamp, k.MaxTimestamp, k.ProducerID, k.ProducerEpoch, k.FirstSequence, k.NumRecords}
	if !slices.Equal(ours, want) || !slices.Equal(theirs, want) {
		t.Errorf("got %v, kmsg %v, want %v", ours, theirs, want)
	}
	if k.Attributes != 0x32 || b.Codec() != Snappy || !b.IsTransactional() || !b.IsControl() || b.IsLogAppendTime() {
		t.Errorf("attributes %#x misread", k.Attributes)
	}
	if wrapped, none := b.LastSequence(), Build(BuildOptions{}, sample(now)...).LastSequence(); wrapped != 0 || none != -1 {
		t.Errorf("last sequences %d and %d, want 0 and -1", wrapped, none)
	}
}

func TestSplit(t *testing.T) {
	b := Build(BuildOptions{}, sample(now)...)
	if first, rest, err := Split(slices.Concat(b, b[:5])); err != nil || !slices.Equal(first, b) || len(rest) != 5 {
		t.Errorf("got %d and %d bytes, %v", len(first), len(rest), err)
	}
	for n := range b {
		if _, _, err := Split(b[:n]); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%d bytes: %v", n, err)
		}
	}
	for _, damaged := range [][]byte{make([]byte, 100), flipped(b, magicAt, 3), flipped(b, lengthAt, 0x80)} {
		if _, _, err := Split(damaged); err == nil || errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("damage was taken for %v", err)
		}
	}
}
