package engine

import (
	"cmp"
	"time"
)

// unpaced is the rate of a pacer that never waits.
const unpaced = -1

// A pacer holds the cleaner or the scrub to its rate of reading and writing.
type pacer struct {
	store *Store
	rate  float64 // in place of the cleaner's, if not 0
	bytes int64   // since the last look at the clock
	next  time.Time
}

// spend counts bytes, waits if they were too many, and returns an error once the store has stopped.
func (p *pacer) spend(bytes int) error {
	rate := cmp.Or(p.rate, p.store.settings.Cleaner.MaxBytesPerSecond)
	if p.bytes += int64(bytes); rate > 0 && p.bytes >= countStep {
		p.next = p.next.Add(time.Duration(float64(p.bytes) / rate * float64(time.Second)))
		p.bytes = 0
		if wait := time.Until(p.next); wait <= 0 {
			p.next = time.Now()
		} else {
			p.store.pause(wait)
		}
	}
	return p.store.Err()
}
