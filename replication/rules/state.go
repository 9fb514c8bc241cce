package rules

import (
	"slices"

	"github.com/weir-mq/weir/internal/config"
)

const (
	// NoLeader is the Leader of a partition that waits for an election.
	NoLeader int32 = -1
	// NoEpoch stands for a leader epoch that is not known.
	NoEpoch int32 = -1
	// MaxReplicas bounds a replication factor. A reassignment can double it for a while.
	MaxReplicas = 32
)

// State is what the controller has decided about a partition. Its slices are shared, and
// are never written through.
type State struct {
	// Replicas has the preferred leader first. During a reassignment it is the target,
	// followed by Removing.
	Replicas    []int32 `json:"replicas"`
	ISR         []int32 `json:"isr"`
	Leader      int32   `json:"leader"`
	LeaderEpoch int32   `json:"leader_epoch"`
	// Version rises with every change.
	Version int32 `json:"version"`

	// MinISR is the topic's min.insync.replicas, or 0 for the default. It is kept here so
	// that the leader and the controller can never disagree on it.
	MinISR int32 `json:"min_isr,omitempty"`
	// Majority is the commit rule in force, and WantMajority the one that the topic asks for.
	Majority     bool `json:"majority,omitempty"`
	WantMajority bool `json:"want_majority,omitempty"`

	// Eligible replicas left the ISR as it fell below the minimum. Nothing has committed
	// since, so they have every committed record. Only the ISR rule has them.
	Eligible []int32 `json:"eligible,omitempty"`
	// Doubtful replicas may have lost records that they once reported, so they count toward
	// no majority of ballots. They are kept under the ISR rule too, since the rule can change.
	Doubtful []int32 `json:"doubtful,omitempty"`
	// Successor is the replica to which the leader is asked to hand over.
	Successor *int32 `json:"successor,omitempty"`

	Adding   []int32 `json:"adding,omitempty"`
	Removing []int32 `json:"removing,omitempty"`
	// Leaving brokers are replicas no more, and have yet to confirm that their copy is gone.
	Leaving []int32 `json:"leaving,omitempty"`
}

// Reassigning says whether replicas are being added or removed.
func (s *State) Reassigning() bool { return len(s.Adding)+len(s.Removing) > 0 }

// Voters returns the replicas that are in place: all but those being added.
func (s *State) Voters() []int32 { return Without(s.Replicas, s.Adding...) }

// Target returns the replicas that there will be once any reassignment is complete.
func (s *State) Target() []int32 { return Without(s.Replicas, s.Removing...) }

// Minimum returns the fewest replicas that a record may commit on.
func (s *State) Minimum() int { return minimum(s.MinISR, len(s.Replicas)-len(s.Adding), s.Majority) }

// CouldCommitAmong says whether some replicas could elect a leader and commit without the others.
func (s *State) CouldCommitAmong(ids []int32) bool {
	trusted := func(id int32) bool { return slices.Contains(s.ISR, id) || slices.Contains(s.Eligible, id) }
	return len(ids) >= s.Minimum() && (s.Majority || slices.ContainsFunc(ids, trusted))
}

func minimum(minISR int32, voters int, majority bool) int {
	least := min(int(minISR), voters)
	if minISR == 0 {
		least = config.DefaultMinISR(voters)
	}
	if majority {
		return max(least, voters/2+1)
	}
	return least
}

// Without returns ids less the unwanted ones. It may return ids itself.
func Without(ids []int32, unwanted ...int32) []int32 {
	isUnwanted := func(id int32) bool { return slices.Contains(unwanted, id) }
	if !slices.ContainsFunc(ids, isUnwanted) {
		return ids
	}
	return slices.DeleteFunc(slices.Clone(ids), isUnwanted)
}

// With returns ids and those of more that it lacks. It may return ids itself.
func With(ids []int32, more ...int32) []int32 {
	return append(slices.Clip(ids), Without(more, ids...)...)
}

// A Peer is one registration of a broker.
type Peer struct {
	ID    int32 `json:"id"`
	Epoch int64 `json:"epoch"`
}

// A Proposal is a change that a leader asks of the controller. The controller answers by
// raising the state's version, whether or not it agrees.
type Proposal struct {
	// Version is that of the state which the leader wants changed.
	Version int32 `json:"version"`
	// ISR has the registration under which the leader has heard from each replica that joins.
	ISR      []Peer `json:"isr"`
	Majority bool   `json:"majority,omitempty"`
	// Complete ends the reassignment.
	Complete bool `json:"complete,omitempty"`
	// HandOver makes the successor the leader. Decline says that it could not catch up.
	HandOver bool `json:"hand_over,omitempty"`
	Decline  bool `json:"decline,omitempty"`
}

// An ID names a partition.
type ID struct {
	Topic     [16]byte `json:"topic"`
	Partition int32    `json:"partition"`
}

// A Note is what a broker has to tell the controller about one partition. It has at most one of
// the first three parts, and is sent again until the partition's state has moved on.
type Note struct {
	ID
	Proposal *Proposal `json:"proposal,omitempty"`
	Ballot   *Ballot   `json:"ballot,omitempty"`
	// Left is the version of the state on whose word the broker has deleted its replica.
	Left *int32 `json:"left,omitempty"`
	// Damaged is the version of the state under which the broker asks to give its replica up, and copy it afresh.
	Damaged *int32 `json:"damaged,omitempty"`
}
