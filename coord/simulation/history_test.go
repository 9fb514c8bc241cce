package simulation

import (
	"math"
	"math/bits"
	"slices"

	"github.com/weir-mq/weir/replication/rules"
)

// A history is what has truly happened to a partition. It checks the replicas against that.
type history struct {
	*world
	index     int
	committed []commit // by offset

	// excused is the offset from which nothing is promised, because faults have destroyed every
	// copy of a committed record there, or an operator has forced an election.
	excused int64
	losses  [][2]int64 // the ranges of offsets that a fault took from some replica after it was durable
	trimmed int64      // the highest start that retention has set

	holders     []uint8               // by record id, a bit for each broker that has called it durable
	lastWrites  map[int32]write       // by leader epoch
	handOvers   map[int32]bool        // the leader epochs that ended in one
	dismissedAt [maxBrokers + 1]int32 // the leader epoch in which each broker last ceased to be a replica
}

type commit struct {
	record
	under int32 // the leader epoch
}

type write struct {
	record
	offset int64
}

func newHistory(w *world, index int) *history {
	return &history{world: w, index: index, excused: math.MaxInt64, lastWrites: map[int32]write{}, handOvers: map[int32]bool{}}
}

func (h *history) state() *rules.State { return &states(h.image)[h.index] }

// checked returns the offset below which promises hold. A follower that has deleted by retention
// what its leader then turns out to have lost must start over, and lets go of the rest as well.
func (h *history) checked() int64 {
	if h.trimmed > h.excused {
		return 0
	}
	return h.excused
}

func (h *history) promised() []commit { return h.committed[:min(int64(len(h.committed)), h.checked())] }

// harmed notes that a fault has taken records from a replica.
func (h *history) harmed(r *replica, from, to int64) {
	h.logf("broker %d loses %d to %d of partition %d", r.id, from, to, h.index)
	if from < to {
		h.losses = append(h.losses, [2]int64{from, to})
	}
	h.excuse()
}

func (h *history) wasLost(offset int64) bool {
	return slices.ContainsFunc(h.losses, func(l [2]int64) bool { return l[0] <= offset && offset < l[1] })
}

// excuse gives up the first committed record that faults have left with no replica that has vouched for it.
func (h *history) excuse() { h.excuseFrom(0) }

func (h *history) excuseFrom(offset int64) {
	for ; len(h.losses) > 0 && offset < int64(len(h.promised())); offset++ {
		c := h.committed[offset]
		if h.wasLost(offset) && !slices.ContainsFunc(h.state().Replicas, func(id int32) bool {
			d := h.broker(id).replicas[h.index].disk
			return d.holds(offset, c.record) && max(d.vouched, d.marks().Position().Epoch) >= c.under
		}) {
			h.logf("partition %d has no copy of %d left", h.index, offset)
			h.excused = offset
		}
	}
}

// decided sees a change that the controller has stored.
func (h *history) decided(before, after *rules.State) {
	if dismissed := rules.Without(before.Replicas, after.Replicas...); len(dismissed) > 0 {
		for _, id := range dismissed {
			h.dismissedAt[id] = after.LeaderEpoch
		}
		h.excuse()
	}
	if !after.Majority && h.sabotage == intact {
		for _, id := range rules.With(after.ISR, after.Eligible...) {
			h.checkRank(id)
		}
	}
	if before.Majority != after.Majority {
		h.seen["a switch of commit mode"]++
	}
	if before.Leader != rules.NoLeader || after.Leader == rules.NoLeader || len(h.promised()) == 0 {
		return
	}
	switch {
	case before.Majority && len(before.Doubtful) > len(before.Voters())/2, !before.Majority && len(before.Eligible) == 0:
		h.seen["an election with no trusted replica"]++
	case before.Majority:
		h.seen["an election by majority"]++
	default:
		h.seen["an election with an eligible replica"]++
	}
	if before.Reassigning() {
		h.seen["an election during a reassignment"]++
	}
}

func (h *history) handedOver(epoch int32) {
	h.seen["a hand-over"]++
	h.handOvers[epoch] = true
}

func (h *history) wrote(r *replica) {
	epoch, last := r.state.LeaderEpoch, r.disk.end()-1
	h.lastWrites[epoch] = write{r.disk.records[last], last}
	if h.handOvers[epoch] {
		h.failf("broker %d takes a write after it has handed over", r.id)
	}
}

// leads checks a new leader's log.
func (h *history) leads(r *replica) {
	epoch := r.state.LeaderEpoch
	h.logf("broker %d leads partition %d in epoch %d with %+v", r.id, h.index, epoch, r.disk.marks())
	for offset, c := range h.promised() {
		if c.under <= epoch && !r.disk.holds(int64(offset), c.record) {
			h.failf("broker %d leads epoch %d without committed offset %d", r.id, epoch, offset)
		}
	}
	if last, wrote := h.lastWrites[epoch-1]; wrote && h.handOvers[epoch-1] && !r.disk.holds(last.offset, last.record) {
		h.failf("the hand-over to broker %d lost offset %d", r.id, last.offset)
	}
}

func (h *history) truncates(r *replica, from int64) {
	h.logf("broker %d cuts partition %d at %d from %+v", r.id, h.index, from, r.disk.marks())
	if promised := h.promised(); from < int64(len(promised)) && promised[from].under <= r.state.LeaderEpoch &&
		r.disk.holds(from, promised[from].record) {
		h.failf("broker %d cuts off committed offset %d", r.id, from)
	}
}

// reported notes which records a replica has called durable.
func (h *history) reported(r *replica, log rules.Marks) {
	for len(h.holders) <= int(h.lastRecord) {
		h.holders = append(h.holders, 0)
	}
	for offset := log.Durable - 1; offset >= log.Start && h.holders[r.disk.records[offset].id]&(1<<r.id) == 0; offset-- {
		h.holders[r.disk.records[offset].id] |= 1 << r.id
	}
}

// checkRank checks what makes elections safe, long before one can go wrong: a power cut must leave a
// member of the ISR with a position above that of any log which lacks a committed record.
func (h *history) checkRank(id int32) {
	d, promised := h.broker(id).replicas[h.index].disk, h.promised()
	if last := int64(len(promised)) - 1; last >= 0 && len(h.losses) == 0 && h.excused == math.MaxInt64 {
		if position := d.durablePosition(); position.End <= last || position.Epoch < promised[last].epoch {
			h.failf("broker %d is in sync at %+v, below committed offset %d", id, position, last)
		}
	}
}

// minimum is the promise of min.insync.replicas and commit.quorum, stated apart from the rules.
func minimum(s *rules.State) int {
	voters, least := len(s.Replicas)-len(s.Adding), int(s.MinISR)
	if least == 0 && voters >= 3 {
		least = 2
	}
	if s.Majority {
		least = max(least, voters/2+1)
	}
	return max(1, min(least, voters))
}

// commits sees a leader's high watermark.
func (h *history) commits(r *replica, end int64) {
	if end <= r.disk.committed {
		return
	}
	h.logf("broker %d commits partition %d to %d in epoch %d", r.id, h.index, end, r.state.LeaderEpoch)
	if r.state.LeaderEpoch < h.state().LeaderEpoch {
		h.seen["a commit by a deposed leader"]++
	}
	for offset := r.disk.committed; offset < end; offset++ {
		if h.dismissedAt[r.id] > r.state.LeaderEpoch && h.wasLost(offset) {
			h.excused = min(h.excused, offset) // its own copy counts for nothing any more
		}
	}
	known := int64(len(h.committed))
	for _, rec := range r.disk.records[min(known, end):end] {
		if holders := bits.OnesCount8(h.holders[rec.id]); holders < minimum(r.state) && int64(len(h.committed)) < h.checked() {
			h.failf("offset %d commits on %d replicas, not %d", len(h.committed), holders, minimum(r.state))
		}
		h.committed = append(h.committed, commit{rec, r.state.LeaderEpoch})
	}
	h.excuseFrom(known)
	h.follows(r, end)
}

// follows raises a replica's high watermark, below which all replicas must agree.
func (h *history) follows(r *replica, end int64) {
	for d := r.disk; d.committed < end; d.committed++ {
		if offset := d.committed; offset < h.checked() && !d.holds(offset, h.committed[offset].record) {
			h.failf("broker %d differs at offset %d, below its high watermark", r.id, offset)
		}
	}
}
