package compare

import (
	"math"
	"testing"

	"github.com/weir-mq/weir/bench"
)

// Tables of the sign test give the 40th and the 61st of 100 values as the median's 95% interval.
func TestCostIsAMedianWithTheSignTestsIntervalWhateverAStallDoes(t *testing.T) {
	pairs := make([][2]bench.Result, 100)
	for i := range pairs {
		pairs[i][0].RecordsPerSecond, pairs[i][1].RecordsPerSecond = float64(10_000+100*(i+1)), 10_000
	}
	pairs[0][0].RecordsPerSecond, pairs[99][1].RecordsPerSecond = 0, 0
	if median, margin := costOf(pairs, func(r bench.Result) float64 { return r.RecordsPerSecond }); math.Abs(median-50.5)+math.Abs(margin-10.5) > 1e-6 {
		t.Errorf("got %v%% with a margin of %v, want 50.5%% and 10.5", median, margin)
	}
}
