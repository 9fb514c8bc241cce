package replication

import (
	"testing"
	"time"
)

func TestAppendWakesAFeedOnlyWhileItsFollowerWaits(t *testing.T) {
	p := newPair(t, 2)
	p.ask()
	p.answer() // that the logs agree
	p.produce()
	if p.wakes != 0 {
		t.Errorf("%d wakes with no request to answer", p.wakes)
	}
	p.ask()
	p.answer()
	p.ask()
	p.wantCommitted(1)

	// At the zero time no heartbeat is due, so the request goes on waiting.
	if _, err := p.feed.Serve(p, true, time.Time{}); err != nil {
		t.Fatal(err)
	}
	if p.produce(); p.wakes != 1 {
		t.Errorf("%d wakes for a waiting request, want 1", p.wakes)
	}
}
