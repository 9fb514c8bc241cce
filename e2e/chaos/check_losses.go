package chaos

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"
)

const never = time.Duration(math.MaxInt64)

// owed is a record that readers must get: it was acknowledged or read, and its transaction committed.
type owed struct {
	*Write
	offset int64
	// until is the earliest time at which retention or compaction could have removed it.
	until time.Duration
}

func (c *checker) findOwed() {
	type key struct {
		Partition
		name string
	}
	// replaced is when the first record that can take a key's place was sent.
	replaced := map[key]time.Duration{}
	replace := func(w *Write) {
		if at, found := replaced[key{w.Partition, w.Key}]; !found || w.Sent < at {
			replaced[key{w.Partition, w.Key}] = w.Sent
		}
	}

	c.owed = map[Partition][]owed{}
	for _, w := range c.Writes {
		offset, placed := c.offsets[w.ID]
		switch {
		case w.Txn != "" && c.transactions[w.Txn].Outcome != Committed:
		case placed:
			c.owed[w.Partition] = append(c.owed[w.Partition], owed{w, offset, never})
		case w.Tombstone: // it may have done its work and gone, unseen
			replace(w)
		}
	}
	for p, records := range c.owed {
		slices.SortFunc(records, func(a, b owed) int { return cmp.Compare(a.offset, b.offset) })
		topic := c.Topics[p.Topic]
		for i := len(records) - 1; i >= 0; i-- {
			r := &records[i]
			if topic.Retention > 0 && (r.Tombstone || !topic.Compacted) {
				r.until = r.Sent + topic.Retention
			}
			if at, found := replaced[key{p, r.Key}]; found && topic.Compacted {
				r.until = min(r.until, at)
			}
			replace(r.Write)
		}
	}
}

// owedBetween returns the records that are owed from one offset up to another.
func (c *checker) owedBetween(p Partition, from, to int64) []owed {
	find := func(offset int64) int {
		i, _ := slices.BinarySearchFunc(c.owed[p], offset, func(r owed, offset int64) int { return cmp.Compare(r.offset, offset) })
		return i
	}
	return c.owed[p][find(from):find(max(from, to))]
}

// checkPasses finds the records that a reader passed over, and demands a finished pass of each partition.
func (c *checker) checkPasses() {
	finished := map[Partition]bool{}
	for _, p := range c.Passes {
		gone := c.checkGaps(p)
		if p.Finished == 0 {
			continue
		}
		for i := 1; i < len(p.Reads); i++ {
			if p.Reads[i].LeaderEpoch != p.Reads[i-1].LeaderEpoch {
				c.tally[Failovers]++
			}
		}
		if finished[p.Partition] = true; c.Topics[p.Topic].Compacted {
			c.tally[CompactedAway] += gone
		} else {
			c.tally[Expired] += gone
		}
	}
	for _, p := range slices.SortedFunc(maps.Keys(c.owed), Partition.compare) {
		if !finished[p] {
			c.report(TooLittle, "nobody read %v to its end", p)
		}
	}
}

// checkGaps returns how many records were missing with good reason.
func (c *checker) checkGaps(p *Pass) (gone int) {
	next := int64(0)
	if p.Group != "" && len(p.Reads) > 0 {
		next = p.Reads[0].Offset
	}
	reach := func(read Read) {
		for _, r := range c.owedBetween(p.Partition, next, read.Offset+1) {
			switch {
			case r.ID == read.ID:
			case read.At >= r.until:
				gone++
			default:
				c.report(Lost, "%s, sent at %v, was not at %v@%d for %s at %v", r.ID, r.Sent, p.Partition, r.offset, p.Reader, read.At)
			}
		}
		next = max(next, read.Offset+1)
	}
	for _, read := range p.Reads {
		reach(read)
	}
	if p.Finished > 0 {
		reach(Read{Offset: math.MaxInt64 - 1, At: p.Finished})
	}
	return gone
}
