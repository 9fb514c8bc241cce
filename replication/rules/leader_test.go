package rules

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestFollowerLeavesByTimeAndRejoins(t *testing.T) {
	s, state := lead(t, three()), three()
	s.write(1, 2, 3)
	s.wait(time.Hour) // an idle follower does not lag
	s.write(1000, 2)
	s.wait(30 * time.Second)
	s.want(1)
	s.wait(time.Millisecond)
	s.want(1, 1, 2) // nothing commits without it until the controller agrees
	state.ISR = []int32{1, 2}
	s.answer(state)
	s.want(1001)

	s.report(3, s.log[:1000].marks())
	s.want(1001)
	s.report(3, s.log.marks())
	s.write(1, 2)
	s.want(1001, 1, 2, 3) // and from the proposal on, nothing commits without it again
}

func TestFollowerLeavesByRecords(t *testing.T) {
	s := lead(t, three())
	s.env.MaxLagRecords = 10
	s.write(1, 2, 3)
	for range 10 {
		s.write(1, 2)
	}
	s.want(1)
	s.write(1, 2)
	s.want(1, 1, 2)
}

func TestFrozenFollowerCostsNothingUnderMajority(t *testing.T) {
	state := three()
	state.Majority, state.WantMajority = true, true
	s := lead(t, state)
	s.write(1, 2, 3)
	for range 100 {
		s.wait(time.Second)
		s.wantAdmit(true, nil)
		if s.write(1, 2); s.Committed() != int64(len(s.log)) {
			t.Fatalf("committed %d of %d", s.Committed(), len(s.log))
		}
	}
	s.want(101, 1, 2)
}

func TestNothingCommitsBelowTheMinimum(t *testing.T) {
	for name, state := range map[string]State{
		"default":     {Replicas: []int32{1, 2, 3}, ISR: []int32{1}},
		"set":         {Replicas: []int32{1, 2, 3}, ISR: []int32{1, 2}, MinISR: 3},
		"majority":    {Replicas: []int32{1, 2, 3}, ISR: []int32{1, 2}, MinISR: 3, Majority: true, WantMajority: true},
		"being added": {Replicas: []int32{1, 2, 3}, ISR: []int32{1, 2}, Adding: []int32{2}, Majority: true, WantMajority: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := lead(t, state)
			s.wantAdmit(true, kerr.NotEnoughReplicas)
			s.wantAdmit(false, nil)
			if s.write(1, 2); s.Committed() != 0 {
				t.Error("a record committed")
			}
		})
	}
}

func TestOnlyDurableRecordsCount(t *testing.T) {
	s := lead(t, three())
	s.write(5, 2)
	marks := s.log.marks()
	marks.Durable = 3
	s.report(3, marks)
	s.want(3)
}

func TestLeaderVouchesUnlessNoOtherBrokerHasALog(t *testing.T) {
	alone := State{Replicas: []int32{1}, ISR: []int32{1}}
	s := lead(t, alone, 1, 1)
	s.wait(0)
	s.want(2)

	alone.Leaving = []int32{2}
	s = lead(t, alone, 1, 1)
	marks := s.log.marks()
	if s.wait(0); s.Established() || !s.ShouldRecord(marks) {
		t.Fatal("the leader did not wait to record its epoch")
	}
	marks.RecordedEpoch = epoch
	s.Step(marks, &s.env, s.now)
	s.want(2)
}

func TestLogThatStartedOverCountsOnlyOnceItVouches(t *testing.T) {
	s := lead(t, three())
	s.write(6, 2)
	own := Marks{Start: 5, Durable: 5, End: 5, LastEpoch: NoEpoch, RecordedEpoch: NoEpoch}
	if s.report(3, own); !own.ShouldRecord(epoch, 0) {
		t.Error("an empty log has no other way to vouch than to record the epoch")
	}
	own.End, own.LastEpoch = 6, epoch
	s.report(3, own)
	s.want(0)
	own.Durable = 6
	s.report(3, own)
	s.want(6)
}

func TestHandOverWaitsForTheSuccessor(t *testing.T) {
	for _, catchesUp := range []bool{true, false} {
		s, state := lead(t, three()), three()
		s.write(1, 2, 3)
		s.write(1, 3)
		state.Leader, state.LeaderEpoch, state.Version, state.Successor = 1, epoch, 1, new(int32(2))
		s.Update(state, s.log.marks(), s.now)
		s.wait(0)
		s.want(1)
		s.wantAdmit(false, kerr.NotLeaderForPartition)
		if catchesUp {
			s.report(2, s.log.marks())
		}
		s.wait(time.Second)
		if p := s.Pending(); p.HandOver != catchesUp || p.Decline == catchesUp || (s.Admit(false, s.now) != nil) != catchesUp {
			t.Errorf("proposed %+v, and a write gets %v", p, s.Admit(false, s.now))
		}
	}
}

func TestSteadyStepAllocatesNothing(t *testing.T) {
	for _, majority := range []bool{false, true} {
		state := three()
		state.Majority, state.WantMajority = majority, majority
		s := lead(t, state)
		marks, epochs := log{epoch}.marks(), Epochs(slices.Repeat(log{epoch}, 1000))
		allocations := testing.AllocsPerRun(100, func() {
			marks.End++
			marks.Durable++
			s.wantAdmit(true, nil)
			for id := range int32(2) {
				s.Report(Peer{ID: id + 2, Epoch: 1}, Report{LeaderEpoch: epoch, Marks: marks}, marks, epochs, s.now)
				s.Step(marks, &s.env, s.now)
			}
		})
		if s.want(marks.End); allocations != 0 {
			t.Errorf("%v allocations for each record", allocations)
		}
	}
}

func TestFollowerJoinsOnlyOnceItHasDeletedWhatTheLeaderHas(t *testing.T) {
	state := three()
	state.ISR = []int32{1, 2}
	s := lead(t, state)
	s.write(10, 2)
	trimmed := s.log.marks()
	trimmed.Start = 4
	for _, follower := range []Marks{s.log.marks(), trimmed} {
		s.want(10)
		s.Report(Peer{ID: 3, Epoch: 1}, Report{LeaderEpoch: epoch, Marks: follower}, trimmed, s.log, s.now)
		s.Step(trimmed, &s.env, s.now)
	}
	s.want(10, 1, 2, 3)
}
