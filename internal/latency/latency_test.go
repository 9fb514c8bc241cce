package latency

import (
	"testing"
	"time"
)

func TestBucketsIncludeTheirBounds(t *testing.T) {
	var first, second Histogram
	first.Add(0, 1)
	first.Add(Bounds[0], 2)
	second.Add(Bounds[0]+time.Nanosecond, 4)
	second.Add(time.Hour, 8)
	var got Tally
	got.Include(&first)
	got.Include(&second)
	want := Tally{Seconds: 50e-6 + (8*3600 + 100e-6)}
	want.Counts[0], want.Counts[1], want.Counts[len(Bounds)] = 3, 4, 8
	if got.Counts != want.Counts || got.Count() != 15 || max(got.Seconds-want.Seconds, want.Seconds-got.Seconds) > 1e-9 {
		t.Errorf("got %v, want %v", got, want)
	}
}
