package chaos

import (
	"fmt"
	"slices"
)

// LeastSamples is how many samples Growth needs.
const LeastSamples = 25

// Growth judges the samples of something that should stay flat. It leaves the first fifth for warming
// up, and compares the median of the second with that of the last, so that spikes decide nothing. The
// late one may be higher by a twentieth and by slack.
func Growth(samples []int64, slack int64) (early, late int64, err error) {
	if len(samples) < LeastSamples {
		return 0, 0, fmt.Errorf("%d samples are too few to judge", len(samples))
	}
	fifth := len(samples) / 5
	median := func(window []int64) int64 { return slices.Sorted(slices.Values(window))[len(window)/2] }
	early, late = median(samples[fifth:2*fifth]), median(samples[len(samples)-fifth:])
	if late > early+early/20+slack {
		err = fmt.Errorf("grew from %d to %d", early, late)
	}
	return early, late, err
}
