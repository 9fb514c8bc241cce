package group

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir-mq/weir/coord/machine"
)

// dump writes out all of a shard that must outlive its coordinator.
func dump(sh *shard) string {
	var b strings.Builder
	for _, g := range sortedValues(sh.groups) {
		c := g.classic
		if g.consumer == nil && c.generation == 0 && len(g.offsets)+len(g.pending) == 0 {
			continue // it has nothing to remember
		}
		fmt.Fprintln(&b, g.id, g.offsets, g.pending, c.generation, c.leader, c.changedMs, c.topics, c.describe())
		if c := g.consumer; c != nil {
			fmt.Fprintln(&b, " ", c.protocol, c.epoch, c.topicsHash, c.targetEpoch, c.targets, c.holders, len(c.static))
			for _, m := range sortedValues(c.members) {
				fmt.Fprintln(&b, " ", m.id, m.profile, m.holding, c.static[m.instance] == m)
			}
		}
	}
	return b.String()
}

// compact cleans the log below end, or below the first open transaction.
func compact(log []entry, end int, dropTombstones bool) (kept []entry) {
	committed, outcome := make([]bool, len(log)), map[int64]bool{-1: true}
	for i, e := range slices.Backward(log) {
		if e.marker != nil {
			outcome[e.ProducerID] = e.marker.Commit
		} else if _, ended := outcome[e.ProducerID]; !ended {
			end = min(end, i)
		}
		committed[i] = outcome[e.ProducerID]
	}
	seen := map[string]bool{}
	for i, e := range slices.Backward(log) {
		if i >= end || e.marker != nil {
			kept = append(kept, e)
		} else if committed[i] && !seen[string(e.Key)] {
			if seen[string(e.Key)] = true; e.Value != nil || !dropTombstones {
				kept = append(kept, e)
			}
		}
	}
	slices.Reverse(kept)
	return kept
}

// wantLoadable checks that the log loads to the live state, however far it has been compacted.
func (sim *simulation) wantLoadable() {
	var live string
	sim.inspect((*shard).dropOrphans) // so that the visit which a deleted topic causes writes nothing later
	sim.inspect(func(sh *shard, _ *machine.Step) { live = dump(sh) })
	log := sim.entries()
	for _, end := range []int{0, sim.IntN(len(log) + 1), len(log)} {
		sh := newShard(sim.Coordinator)
		for _, e := range compact(log, end, sim.IntN(2) == 0) {
			if e.marker != nil {
				sh.ApplyMarker(*e.marker, e.Origin)
			} else if err := sh.Apply(e.Record, e.Origin); err != nil {
				sim.t.Fatal(err)
			}
		}
		if loaded := dump(sh); loaded != live {
			sim.t.Fatalf("compacted below %d of %d, the log loads to\n%s\nbut the live state is\n%s", end, len(log), loaded, live)
		}
	}
}
