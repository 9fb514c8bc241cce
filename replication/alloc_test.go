//go:build !race

// The race detector makes pools forget at random, so allocations are counted without it.

package replication

import "testing"

func TestWarmReplicationDoesNotAllocate(t *testing.T) {
	const rounds = 200
	p := newPair(t, 8)
	p.ask()
	allocations := testing.AllocsPerRun(rounds-1, func() {
		p.produce()
		p.answer()
		p.ask()
	})
	if allocations != 0 {
		t.Errorf("a round of appends, copies and reports makes %v allocations", allocations)
	}
	p.wantCommitted(rounds)
}
