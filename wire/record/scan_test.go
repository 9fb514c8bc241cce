package record

import (
	"math"
	"reflect"
	"testing"
)

func TestEveryVarintWidth(t *testing.T) {
	records := make([]Record, 9000) // offset deltas of up to three bytes
	for i := range records {
		records[i] = Record{Offset: int64(i), Timestamp: now - 1<<(i%63) + 1, Key: make([]byte, i%70)}
	}
	records[1].Value, records[2].Value = prose(9000), prose(1<<20)
	rules := defaultRules()
	rules.MaxBatchBytes = 2 << 20
	data := Build(BuildOptions{}, records...)
	if got, err := admit(data, rules); err != nil || &got[0] != &data[0] || !reflect.DeepEqual(collect(t, got), records) {
		t.Errorf("the batch was not stored as it came: %v", err)
	}
}

// FuzzScan sees that whatever scan accepts parses to the same summary, and survives rebuilding.
func FuzzScan(f *testing.F) {
	f.Add([]byte(Build(BuildOptions{}, sample(now)...)[HeaderSize:]), int32(3))
	f.Add([]byte{16, 0, 0, 0, 1, 1, 2, 0, 1}, int32(1))
	header := Build(BuildOptions{}, sample(now)...)
	f.Fuzz(func(t *testing.T, p []byte, count int32) {
		got, err := scan(p, count, header.FirstTimestamp())
		if err != nil {
			return
		}
		records := collect(t, edit(withPayload(header, None, p), func(b Batch) { b.putInt32(countAt, count) }))
		want := summary{minTimestamp: math.MaxInt64, maxTimestamp: -1}
		for i, r := range records {
			want.maxTimestamp = max(want.maxTimestamp, r.Timestamp)
			if r.Timestamp != -1 {
				want.minTimestamp = min(want.minTimestamp, r.Timestamp)
			}
			want.keyless = want.keyless || r.Key == nil
			want.misnumbered = want.misnumbered || r.Offset != int64(i)
			records[i].Offset = int64(i)
		}
		if got != want || !reflect.DeepEqual(collect(t, Build(BuildOptions{}, records...)), records) {
			t.Fatalf("scan gives %+v, the records %+v", got, want)
		}
	})
}
