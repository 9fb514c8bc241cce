package chaos

import (
	"maps"
	"slices"
)

// checkQueue follows each job from its deliveries to its end.
func (c *checker) checkQueue() {
	q := &c.Queue
	deliveries, letters := map[int64][]*Delivery{}, map[int64][]Letter{}
	for _, d := range q.Deliveries {
		deliveries[d.Offset] = append(deliveries[d.Offset], d)
		if at, stored := c.offsets[d.ID]; !stored || at != d.Offset {
			c.report(Invented, "%s got %s as job %d", d.Worker, d.ID, d.Offset)
		}
	}
	for _, l := range q.Letters {
		letters[l.Offset] = append(letters[l.Offset], l)
	}
	for _, job := range c.owed[q.Partition] {
		c.checkAttempts(job.offset, deliveries[job.offset])
		c.checkEnd(job.offset, deliveries[job.offset], letters[job.offset])
		delete(letters, job.offset)
	}
	for _, offset := range slices.Sorted(maps.Keys(letters)) {
		c.report(Invented, "a dead letter is about offset %d, which has no job", offset)
	}
}

func (c *checker) checkAttempts(offset int64, deliveries []*Delivery) {
	for i, d := range deliveries {
		if d.Attempt < 1 || d.Attempt > c.Queue.Attempts {
			c.report(WrongAttempts, "%s got job %d as attempt %d of %d", d.Worker, offset, d.Attempt, c.Queue.Attempts)
		}
		for j, other := range deliveries {
			switch {
			case j < i && other.Attempt == d.Attempt:
				c.report(WrongAttempts, "%s and %s both got job %d as attempt %d", other.Worker, d.Worker, offset, d.Attempt)
			case other.Confirmed && other.Verdict != Released && other.Attempt < d.Attempt:
				c.report(CameBack, "job %d was %s by %s, and %s got it at %v", offset, other.Verdict, other.Worker, d.Worker, d.At)
			}
		}
	}
}

// checkEnd demands that a job was accepted or has a letter, and that each letter has its cause. A verdict
// that was not confirmed may have taken effect, unless another worker got the job afterwards.
func (c *checker) checkEnd(offset int64, deliveries []*Delivery, letters []Letter) {
	accepted, rejectedAt := false, map[int]bool{}
	for _, d := range deliveries {
		overtook := func(other *Delivery) bool { return other.Attempt > d.Attempt && other.Worker != d.Worker }
		accepted = accepted || d.Verdict == Accepted && !slices.ContainsFunc(deliveries, overtook)
		rejectedAt[d.Attempt] = d.Verdict == Rejected
		if d.Verdict == Accepted && d.Confirmed && len(letters) > 0 {
			c.report(CameBack, "job %d was accepted by %s, and has a dead letter", offset, d.Worker)
		}
	}
	for _, l := range letters {
		if l.Attempts != c.Queue.Attempts && !rejectedAt[l.Attempts] {
			c.report(WrongAttempts, "job %d is dead after %d attempts of %d, and was not rejected", offset, l.Attempts, c.Queue.Attempts)
		}
	}
	switch {
	case len(letters) > 0 && len(deliveries) == c.Queue.Attempts:
		c.tally[Exhausted]++
		fallthrough
	case len(letters) > 0:
		c.tally[DeadJobs]++
	case accepted:
		c.tally[AcceptedJobs]++
	default:
		c.report(Lost, "job %d was neither accepted nor dead-lettered, after %d deliveries", offset, len(deliveries))
	}
}
