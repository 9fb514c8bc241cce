package rules

import (
	"math"
	"math/bits"
	"slices"
)

// A set is some of a partition's replicas, as a bit for each place in State.Replicas.
type set uint64

func (s set) has(place int) bool { return s&(1<<place) != 0 }
func (s set) size() int          { return bits.OnesCount64(uint64(s)) }

func (l *Leader) setOf(ids []int32) (s set) {
	for i, id := range l.state.Replicas {
		if slices.Contains(ids, id) {
			s |= 1 << i
		}
	}
	return s
}

// A quorum says who must have a record for it to commit: the whole ISR, or a majority of
// the voters.
type quorum struct {
	majority    bool
	voters, isr set
}

// inSync returns how many members of the ISR count toward the minimum.
func (q quorum) inSync() int {
	if q.majority {
		return (q.isr & q.voters).size()
	}
	return q.isr.size()
}

// heldBy returns how much of the log at least so many of the given replicas hold, or -1.
func (l *Leader) heldBy(count int, among set) int64 {
	held := int64(-1)
	for i := range l.replicas {
		offset := l.replicas[i].counted
		if !among.has(i) || offset <= held {
			continue
		}
		holders := 0
		for j := range l.replicas {
			if among.has(j) && l.replicas[j].counted >= offset {
				holders++
			}
		}
		if holders >= count {
			held = offset
		}
	}
	return held
}

// reach returns how far the state in force lets the high watermark go. Below the minimum it
// stands still, which is what keeps the eligible replicas complete.
func (l *Leader) reach() int64 {
	q, least := l.current, l.state.Minimum()
	if q.majority {
		return l.heldBy(least, q.voters)
	}
	return l.heldBy(max(least, q.isr.size()), q.isr)
}

// reachUnder returns how much of the log an election would keep if q were in force.
func (l *Leader) reachUnder(q quorum) int64 {
	switch {
	case !q.majority:
		return l.heldBy(q.isr.size(), q.isr)
	case l.current.majority && q.voters == l.current.voters:
		return math.MaxInt64 // under the majority rule, the ISR decides no election
	}
	// Only the ISR counts here: if one of those restarts, the controller refuses the proposal.
	return l.heldBy(q.voters.size()/2+1, q.voters&q.isr)
}
