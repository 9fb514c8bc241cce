package rules

import (
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/internal/refusal"
)

const (
	// joinWindow is how close behind a follower must be for commits to wait while it joins
	// the ISR. Without that wait, it could chase a busy leader's high watermark for ever.
	joinWindow = time.Second
	// handOverWindow is how long a leader refuses writes while its successor catches up.
	handOverWindow = time.Second
)

var errHandingOver = refusal.New(kerr.NotLeaderForPartition, "this broker is handing the partition over to another")

// Env is what a leader knows beyond its partition.
type Env struct {
	// Joinable has the epoch of each broker that may join an ISR: those live and not stopping.
	Joinable map[int32]int64
	// A follower leaves the ISR when it is this far behind. MaxLagRecords is off if 0.
	MaxLag        time.Duration
	MaxLagRecords int64
}

// progress is what a leader knows of one replica, itself included.
type progress struct {
	Peer
	start int64
	// counted is how much of the log the replica holds toward a commit, or -1.
	counted int64
	// target is where the leader's log ended at targetAt. It moves on when the replica has
	// reached it, and caughtUpAt then takes over targetAt.
	target               int64
	targetAt, caughtUpAt time.Time
}

// A Leader decides what commits, and which changes to ask of the controller, for one epoch.
type Leader struct {
	self       int32
	state      State
	epochStart int64
	committed  int64
	replicas   []progress // in the order of state.Replicas

	current, target quorum // target is current with any reassignment complete
	pending         *Proposal
	pendingQuorum   quorum
	handOverBy      time.Time
}

// NewLeader starts an epoch at the end of the log. committed is the high watermark as far as
// this replica knew it.
func NewLeader(self int32, state State, log Marks, committed int64, now time.Time) *Leader {
	l := &Leader{self: self, epochStart: log.End, committed: max(committed, log.Start)}
	l.state.Version = -1
	l.Update(state, log, now)
	return l
}

// Update takes in a state of the same leader epoch. A new version answers any proposal.
func (l *Leader) Update(state State, log Marks, now time.Time) {
	if state.Version <= l.state.Version {
		return
	}
	replicas := make([]progress, len(state.Replicas))
	for i, id := range state.Replicas {
		if known := l.replica(id); known != nil {
			replicas[i] = *known
		} else {
			replicas[i] = unheard(Peer{ID: id}, log, now)
		}
	}
	if asked := l.state.Successor != nil && (l.pending == nil || !l.pending.Decline); state.Successor != nil && !asked {
		l.handOverBy = now.Add(handOverWindow)
	}
	l.state, l.replicas, l.pending = state, replicas, nil
	l.current = quorum{state.Majority, l.setOf(state.Voters()), l.setOf(state.ISR)}
	l.target = quorum{state.Majority, l.setOf(state.Target()), l.current.isr &^ l.setOf(state.Removing)}
}

func unheard(peer Peer, log Marks, now time.Time) progress {
	return progress{Peer: peer, counted: -1, target: log.End, targetAt: now}
}

func (l *Leader) replica(id int32) *progress {
	for i := range l.replicas {
		if l.replicas[i].ID == id {
			return &l.replicas[i]
		}
	}
	return nil
}

// Committed returns the high watermark.
func (l *Leader) Committed() int64 { return l.committed }

// Established says that the high watermark is no lower than any earlier leader's can have been.
func (l *Leader) Established() bool { return l.committed >= l.epochStart }

// Pending returns the proposal that the controller has yet to answer, or nil. It is to be
// sent until it is answered.
func (l *Leader) Pending() *Proposal { return l.pending }

// ShouldRecord says whether the leader should now sync its log and record its epoch.
func (l *Leader) ShouldRecord(log Marks) bool {
	return !l.alone() && log.ShouldRecord(l.state.LeaderEpoch, l.epochStart)
}

// alone says that no other broker has a log of the partition, so that the leader has no rival
// in any election and nothing to vouch for. A broker that is leaving could be added again.
func (l *Leader) alone() bool { return len(l.replicas) == 1 && len(l.state.Leaving) == 0 }

// Admit says whether a producer may append now. One that waits for all replicas may not
// while too few are in sync.
func (l *Leader) Admit(all bool, now time.Time) error {
	if l.state.Successor != nil && (now.Before(l.handOverBy) || l.pending != nil && l.pending.HandOver) {
		return errHandingOver
	}
	if all && l.Starved() {
		return refusal.New(kerr.NotEnoughReplicas, "%d replicas are in sync, and a commit needs %d", l.current.inSync(), l.state.Minimum())
	}
	return nil
}

// Starved says that too few replicas are in sync for anything to commit.
func (l *Leader) Starved() bool { return l.current.inSync() < l.state.Minimum() }

// LowWatermark returns the lowest start offset among the replicas in sync.
func (l *Leader) LowWatermark() int64 {
	low := int64(math.MaxInt64)
	for i, r := range l.replicas {
		if l.current.isr.has(i) {
			low = min(low, r.start)
		}
	}
	return low
}

// Report takes in a follower's report, and returns the reply as far as it is known now. It
// returns false for a report that is not for this leader, or is from an earlier run of the
// broker. Step must follow.
func (l *Leader) Report(from Peer, report Report, log Marks, epochs Epochs, now time.Time) (Reply, bool) {
	r := l.replica(from.ID)
	if r == nil || from.ID == l.self || report.LeaderEpoch != l.state.LeaderEpoch || from.Epoch < r.Epoch {
		return Reply{}, false
	}
	if from.Epoch > r.Epoch {
		*r = unheard(from, log, now)
	}
	order := judge(report.Marks, log, epochs)
	if order.Kind == Copy {
		l.count(r, report.Marks)
	}
	return Reply{
		LeaderEpoch: report.LeaderEpoch, End: report.End, Order: order,
		EpochStart: l.epochStart, Start: log.Start, Committed: l.committed, Purged: log.Purged,
	}, true
}

// count takes in a log that is a prefix of the leader's. Such a log only grows while its
// broker runs and the epoch lasts, so a report that arrives late changes nothing.
func (l *Leader) count(r *progress, log Marks) {
	if log.Durable > r.counted || log.Start > r.start { // a first batch can take the start back
		r.start = log.Start
	}
	if l.alone() || log.vouches(l.state.LeaderEpoch, l.epochStart) {
		r.counted = max(r.counted, log.Durable)
	}
}

// Step raises the high watermark as far as is safe, and says whether there is a new proposal.
// It is called after anything has changed, and as time passes.
func (l *Leader) Step(log Marks, env *Env, now time.Time) (proposed bool) {
	self := l.replica(l.self)
	l.count(self, log)
	for i := range l.replicas {
		l.replicas[i].follow(log.End, now)
	}

	goal := l.goal(log, env, now)
	reach := min(self.counted, l.reach(), l.reachUnder(goal))
	if l.pending != nil {
		reach = min(reach, l.reachUnder(l.pendingQuorum))
	}
	l.committed = max(l.committed, reach)
	if l.pending != nil {
		return false
	}

	var successor *progress
	if l.state.Successor != nil {
		if successor = l.replica(*l.state.Successor); !successor.near(now) {
			l.handOverBy = now // not worth holding up producers for
		}
	}
	switch late := !now.Before(l.handOverBy); {
	case successor != nil && successor.counted >= log.End && (late || l.committed >= log.End):
		// The successor has every record, and every producer its answer if there was time.
		l.propose(l.current).HandOver = true
	case goal != l.current && l.reachUnder(goal) >= max(l.committed, l.epochStart):
		l.propose(goal)
	case successor != nil && late:
		l.propose(l.current).Decline = true
	}
	return l.pending != nil
}

// near says that the replica is so close behind that it is worth waiting for.
func (r *progress) near(now time.Time) bool {
	return r.counted >= 0 && now.Sub(r.caughtUpAt) < joinWindow
}

func (r *progress) follow(end int64, now time.Time) {
	if r.counted < r.target {
		return
	}
	r.caughtUpAt, r.target, r.targetAt = r.targetAt, end, now
	if r.counted >= end {
		r.caughtUpAt = now
	}
}

// goal returns the quorum that the leader would like to have.
func (l *Leader) goal(log Marks, env *Env, now time.Time) quorum {
	goal := l.current
	for i := range l.replicas {
		r := &l.replicas[i]
		if r.ID == l.self {
			continue
		}
		switch lagging := r.counted < r.target && now.Sub(r.targetAt) > env.MaxLag ||
			env.MaxLagRecords > 0 && r.counted >= 0 && log.End-r.counted > env.MaxLagRecords; {
		case lagging:
			goal.isr &^= 1 << i
		case r.start < log.Start: // if it joined and led, deleted records would come back
		case !goal.isr.has(i) && r.near(now) && env.Joinable[r.ID] == r.Epoch:
			goal.isr |= 1 << i
		}
	}
	if goal != l.current {
		return goal
	}

	// The set of replicas and the commit rule change one at a time, and only into a quorum
	// that can commit.
	canCommit := func(q quorum) bool {
		return (q.isr & q.voters).size() >= minimum(l.state.MinISR, q.voters.size(), q.majority)
	}
	adding := l.target.voters &^ l.current.voters
	if l.target.voters != l.current.voters && adding&^l.current.isr == 0 &&
		!slices.Contains(l.state.Removing, l.self) && canCommit(l.target) {
		return l.target
	}
	if goal.majority = l.state.WantMajority; canCommit(goal) {
		return goal
	}
	return l.current
}

func (l *Leader) propose(q quorum) *Proposal {
	l.pendingQuorum = q
	l.pending = &Proposal{Version: l.state.Version, Majority: q.majority, Complete: q.voters != l.current.voters}
	for i, r := range l.replicas {
		if q.isr.has(i) {
			l.pending.ISR = append(l.pending.ISR, r.Peer)
		}
	}
	return l.pending
}
