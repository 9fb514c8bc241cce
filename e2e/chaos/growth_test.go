package chaos

import "testing"

func TestGrowthTellsLeaksFromNoise(t *testing.T) {
	for _, test := range []struct {
		name    string
		samples int64
		at      func(i int64) int64
		flat    bool
	}{
		{"steady", 100, func(int64) int64 { return 100 }, true},
		{"warming up", 100, func(i int64) int64 { return 10 * min(i, 19) }, true},
		{"sawtooth", 100, func(i int64) int64 { return 100 + 50*(i%7) }, true},
		{"late spikes", 100, func(i int64) int64 { return 100 + 1000*(i/95) }, true},
		{"falling", 100, func(i int64) int64 { return 1000 - i }, true},
		{"one a sample, in the shortest soak", LeastSamples, func(i int64) int64 { return 100 + i }, false},
		{"one in a hundred samples", 5000, func(i int64) int64 { return 100 + i/100 }, false},
		{"a leak under a sawtooth", 100, func(i int64) int64 { return 100 + 50*(i%5) + i }, false},
		{"a leak that starts late", 100, func(i int64) int64 { return 100 + 2*max(i-70, 0) }, false},
		{"too short", LeastSamples - 1, func(int64) int64 { return 100 }, false},
	} {
		var samples []int64
		for i := range test.samples {
			samples = append(samples, test.at(i))
		}
		if early, late, err := Growth(samples, 5); (err == nil) != test.flat {
			t.Errorf("%s: from %d to %d, with error %v", test.name, early, late, err)
		}
	}
}
