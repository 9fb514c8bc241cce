package wiretest

import "slices"

// Spliced overwrites data from some place on, for a fuzzer that damages true bytes. An empty patch cuts it there.
func Spliced(data []byte, at uint16, patch []byte) []byte {
	start := int(at) % (len(data) + 1)
	if len(patch) == 0 {
		return data[:start]
	}
	return slices.Concat(data[:start], patch, data[min(start+len(patch), len(data)):])
}
