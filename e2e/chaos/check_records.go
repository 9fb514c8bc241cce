package chaos

// checkIsolation finds reads of what nobody wrote or committed. A transaction in doubt of which
// anything is read has committed, and so owes all the rest.
func (c *checker) checkIsolation() {
	for _, p := range c.Passes {
		c.tally[Reads] += len(p.Reads)
		for _, r := range p.Reads {
			w := c.writes[r.ID]
			if w == nil || w.Partition != p.Partition {
				c.report(Invented, "%s read %s at %v@%d", p.Reader, r.ID, p.Partition, r.Offset)
				continue
			}
			if w.Txn == "" || p.Uncommitted {
				continue
			}
			switch t := c.transactions[w.Txn]; {
			case t.Outcome == Aborted, r.At < t.Asked:
				c.report(AbortedRead, "%s read %s at %v@%d, which %s had not committed", p.Reader, r.ID, p.Partition, r.Offset, w.Txn)
			case t.Outcome == InDoubt:
				t.Outcome = Committed
				c.transactions[w.Txn] = t
			}
		}
	}
}

// checkOffsets demands one record for an offset, and one offset for a record, of all who name either.
func (c *checker) checkOffsets() {
	type place struct {
		Partition
		offset int64
	}
	type claim struct{ id, by string }
	claims := map[place]claim{}
	c.offsets = map[string]int64{}
	note := func(p Partition, offset int64, id, by string) {
		if first, taken := claims[place{p, offset}]; !taken {
			claims[place{p, offset}] = claim{id, by}
		} else if first.id != id {
			c.report(TwoValues, "%v@%d is %s to %s, and %s to %s", p, offset, first.id, first.by, id, by)
		}
		if first, placed := c.offsets[id]; placed && first != offset {
			c.report(Repeated, "%s is at %v@%d, and to %s at %d", id, p, first, by, offset)
		} else if c.writes[id] != nil { // markers and internal records may be alike
			c.offsets[id] = offset
		}
	}
	for _, w := range c.Writes {
		if w.Acked {
			note(w.Partition, w.Offset, w.ID, "its writer")
		}
	}
	for _, p := range c.Passes {
		for _, r := range p.Reads {
			note(p.Partition, r.Offset, r.ID, p.Reader)
		}
	}
	for _, replica := range c.Replicas {
		for _, r := range replica.Reads {
			note(replica.Partition, r.Offset, r.ID, replica.name())
		}
	}
}

// checkOrder demands rising offsets of each writer's records in a partition, and of each pass.
func (c *checker) checkOrder() {
	type stream struct {
		Partition
		writer string
	}
	last := map[stream]string{}
	for _, w := range c.Writes {
		offset, placed := c.offsets[w.ID]
		if !placed {
			continue
		}
		s := stream{w.Partition, w.Writer}
		if before, found := last[s]; found && offset < c.offsets[before] {
			c.report(Reordered, "%s is at %v@%d, and was sent after %s at %d", w.ID, w.Partition, offset, before, c.offsets[before])
		}
		last[s] = w.ID
	}
	for _, p := range c.Passes {
		for i := 1; i < len(p.Reads); i++ {
			if before, r := p.Reads[i-1], p.Reads[i]; r.Offset <= before.Offset {
				c.report(Reordered, "%s read %v@%d after %d, at %v", p.Reader, p.Partition, r.Offset, before.Offset, r.At)
			}
		}
	}
}
