package compare

import (
	"math"
	"slices"

	"github.com/weir-mq/weir/bench"
)

// costOf returns the median of how much more the second of a pair takes for a record, in percent, and how
// far the median's 95% confidence interval reaches from it. That goes by ranks, so a stall cannot sway it.
func costOf(pairs [][2]bench.Result, rate func(bench.Result) float64) (median, margin float64) {
	n := len(pairs)
	costs := make([]float64, n)
	for i, pair := range pairs {
		costs[i] = 100 * (max(rate(pair[0]), 1)/max(rate(pair[1]), 1) - 1) // a stall can leave a turn with no record
	}
	slices.Sort(costs)
	median = (costs[(n-1)/2] + costs[n/2]) / 2
	outside := max(0, int((float64(n)-1.96*math.Sqrt(float64(n)))/2)-1) // on each side
	return median, max(median-costs[outside], costs[n-1-outside]-median)
}

// marginOf is the line for a figure that is a margin of costOf.
func marginOf(name string) reading {
	return reading{title: "Its 95% confidence interval within a round, either way", metric: figureOf(name, "%")}
}
