// Package latency counts durations in fixed buckets, without a lock or an allocation.
package latency

import (
	"sync/atomic"
	"time"
)

// Bounds are the inclusive upper ends of the buckets. One more bucket takes all that is longer.
var Bounds = [...]time.Duration{
	25 * time.Microsecond, 50 * time.Microsecond, 100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond,
	50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second, 30 * time.Second,
}

// A Histogram is safe for concurrent use, but cheap only if one core does most of the counting.
// The zero value is empty.
type Histogram struct {
	// sumMicros would overflow within days in nanoseconds, with 10,000 fetches waiting.
	sumMicros atomic.Uint64
	counts    [len(Bounds) + 1]atomic.Uint64
}

// Add counts n events that each took d.
func (h *Histogram) Add(d time.Duration, n int) {
	bucket := 0
	for bucket < len(Bounds) && d > Bounds[bucket] {
		bucket++
	}
	h.counts[bucket].Add(uint64(n))
	h.sumMicros.Add(uint64(n) * uint64((d+time.Microsecond/2)/time.Microsecond))
}

// AddSince counts one event that ends now.
func (h *Histogram) AddSince(start time.Time) { h.Add(time.Since(start), 1) }

// A Tally is what some histograms have counted.
type Tally struct {
	Seconds float64                 `json:"seconds"` // of all events together
	Counts  [len(Bounds) + 1]uint64 `json:"counts"`  // by bucket
}

// Include adds what h has counted so far.
func (t *Tally) Include(h *Histogram) {
	t.Seconds += float64(h.sumMicros.Load()) / 1e6
	for i := range h.counts {
		t.Counts[i] += h.counts[i].Load()
	}
}

// Count returns the number of events.
func (t *Tally) Count() (n uint64) {
	for _, count := range t.Counts {
		n += count
	}
	return n
}
