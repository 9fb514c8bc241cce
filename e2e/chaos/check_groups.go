package chaos

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// A cursor is one group's place in one partition.
type cursor struct {
	Partition
	group string
}

func (a cursor) compare(b cursor) int {
	return cmp.Or(cmp.Compare(a.group, b.group), a.Partition.compare(b.Partition))
}

// checkLookups demands of each lookup an offset that was committed, and none below any that had been
// confirmed or looked up before it was asked. The workloads only ever commit forward.
func (c *checker) checkLookups() {
	type position struct {
		cursor
		offset int64
	}
	type fact struct {
		position
		since time.Duration
	}
	var facts []fact
	tried := map[position]bool{}
	for _, commit := range c.Commits {
		p := position{cursor{commit.Partition, commit.Group}, commit.Offset}
		tried[p] = tried[p] || c.transactions[commit.Txn].Outcome != Aborted
		if commit.Acked > 0 {
			c.tally[OffsetCommits]++
			facts = append(facts, fact{p, commit.Acked})
		}
	}
	for _, l := range c.Lookups {
		facts = append(facts, fact{position{cursor{l.Partition, l.Group}, l.Offset}, l.Answered})
	}
	slices.SortFunc(facts, func(a, b fact) int { return cmp.Compare(a.since, b.since) })

	c.tally[OffsetLookups] = len(c.Lookups)
	highest := map[cursor]fact{}
	for _, l := range slices.SortedFunc(slices.Values(c.Lookups), func(a, b Lookup) int { return cmp.Compare(a.Asked, b.Asked) }) {
		for ; len(facts) > 0 && facts[0].since < l.Asked; facts = facts[1:] {
			if high, found := highest[facts[0].cursor]; !found || facts[0].offset > high.offset {
				highest[facts[0].cursor] = facts[0]
			}
		}
		at := cursor{l.Partition, l.Group}
		if high, found := highest[at]; found && l.Offset < high.offset {
			c.report(WentBack, "group %s had %v@%d at %v, and %d at %v", l.Group, l.Partition, high.offset, high.since, l.Offset, l.Asked)
		}
		switch possible, sent := tried[position{at, l.Offset}]; {
		case !sent && l.Offset != -1:
			c.report(Invented, "group %s had %v@%d at %v, which no member committed", l.Group, l.Partition, l.Offset, l.Asked)
		case sent && !possible:
			c.report(AbortedRead, "group %s had %v@%d at %v, from an aborted transaction", l.Group, l.Partition, l.Offset, l.Asked)
		}
	}
}

// checkProcessed demands that a group has read, or copied exactly once, all that lies below its offsets.
func (c *checker) checkProcessed() {
	type work struct{ group, id string }
	done := map[work]string{}
	for _, p := range slices.SortedFunc(maps.Keys(c.owed), Partition.compare) {
		for _, r := range c.owed[p] {
			if r.CopyOf == "" {
				continue
			}
			if first, copied := done[work{r.Group, r.CopyOf}]; copied {
				c.report(Repeated, "group %s copied %s as %s and as %s", r.Group, r.CopyOf, first, r.ID)
			}
			done[work{r.Group, r.CopyOf}] = r.ID
			c.tally[Copies]++
		}
	}
	for _, p := range c.Passes {
		if p.Group != "" {
			for _, r := range p.Reads {
				done[work{p.Group, r.ID}] = p.Reader
			}
		}
	}

	reached := map[cursor]int64{}
	for _, l := range c.Lookups {
		at := cursor{l.Partition, l.Group}
		reached[at] = max(reached[at], l.Offset)
	}
	for _, at := range slices.SortedFunc(maps.Keys(reached), cursor.compare) {
		for _, r := range c.owedBetween(at.Partition, 0, reached[at]) {
			if _, found := done[work{at.group, r.ID}]; !found && r.until == never {
				c.report(Lost, "group %s reached %v@%d without %s at %d", at.group, at.Partition, reached[at], r.ID, r.offset)
			}
		}
	}
}
