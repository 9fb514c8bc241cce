package record

import (
	"fmt"
	"testing"
)

func listed(t *testing.T, b Batch) (text string) {
	t.Helper()
	if err := b.CheckCRC(); err != nil {
		t.Fatal(err)
	}
	for _, r := range collect(t, b) {
		text += fmt.Sprintf("%d@%d %s null=%t %v; ", r.Offset, r.Timestamp, r.Key, r.Value == nil, r.Headers)
	}
	_, horizon := b.DeleteHorizon()
	return text + fmt.Sprint(b.BaseOffset(), b.LastOffset(), b.MaxTimestamp(), b.LeaderEpoch(), b.ProducerID(), b.LastSequence(), b.IsTransactional(), horizon)
}

func TestCompactionKeepsWhatIdentifiesABatch(t *testing.T) {
	for _, codec := range codecs {
		b := Build(BuildOptions{Codec: codec, Producer: &Producer{ID: 7, Sequence: 20}, Transactional: true},
			Record{Timestamp: 5, Key: []byte("a"), Value: []byte("1")},
			Record{Timestamp: 6, Key: []byte("b"), Headers: []Header{{"h", []byte{1}}}},
			Record{Timestamp: 9, Key: []byte("c"), Value: []byte{}})
		b.SetBaseOffset(100)
		b.SetLeaderEpoch(4)
		filter := func(keep func(Record) bool) Batch {
			kept, err := b.Filter(keep)
			if err != nil {
				t.Fatal(err)
			}
			return kept
		}
		if all, none := filter(func(Record) bool { return true }), filter(func(Record) bool { return false }); &all[0] != &b[0] || none != nil {
			t.Errorf("%s: a batch that stays or goes whole was encoded again", codec)
		}
		one := filter(func(r Record) bool { return r.Offset == 101 })
		dated, err := one.WithDeleteHorizon(1 << 50)
		if ms, _ := dated.DeleteHorizon(); err != nil || ms != 1<<50 || dated.Codec() != codec {
			t.Fatalf("%s: horizon %d, codec %s, error %v", codec, ms, dated.Codec(), err)
		}
		for want, got := range map[string]Batch{
			"101@6 b null=true [{h [1]}]; 100 102 6 4 7 22 true false": one,
			"101@6 b null=true [{h [1]}]; 100 102 6 4 7 22 true true":  dated,
			"100 102 -1 4 7 22 true false":                             dated.Emptied(),
			"100 102 -1 4 -1 -1 false false":                           dated.Placeholder(),
		} {
			if listed(t, got) != want {
				t.Errorf("%s: got %s, want %s", codec, listed(t, got), want)
			}
		}
	}
}
