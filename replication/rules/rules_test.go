package rules_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/replication/rules"
)

// A log is the leader epoch of each record. All of it is durable.
type log []int32

func (l log) EpochEnd(epoch int32) (found int32, end int64) {
	for end = int64(len(l)); end > 0; end-- {
		if l[end-1] <= epoch {
			return l[end-1], end
		}
	}
	return rules.NoEpoch, 0
}

func (l log) marks() rules.Marks {
	last, end := l.EpochEnd(1 << 30)
	return rules.Marks{Durable: end, End: end, LastEpoch: last, RecordedEpoch: rules.NoEpoch}
}

const epoch = 5

// A scene is broker 1 leading, with followers that a test plays.
type scene struct {
	*rules.Leader
	t   *testing.T
	log log
	env rules.Env
	now time.Time
}

func three() rules.State { return rules.State{Replicas: []int32{1, 2, 3}, ISR: []int32{1, 2, 3}} }

func lead(t *testing.T, state rules.State, inherited ...int32) *scene {
	s := &scene{t: t, log: inherited, now: time.Unix(1e9, 0)}
	s.env = rules.Env{Joinable: map[int32]int64{2: 1, 3: 1}, MaxLag: 30 * time.Second}
	state.Leader, state.LeaderEpoch = 1, epoch
	s.Leader = rules.NewLeader(1, state, s.log.marks(), 0, s.now)
	return s
}

func (s *scene) wait(d time.Duration) {
	s.now = s.now.Add(d)
	s.Step(s.log.marks(), &s.env, s.now)
}

func (s *scene) report(from int32, marks rules.Marks) rules.Reply {
	reply, _ := s.Report(rules.Peer{ID: from, Epoch: 1}, rules.Report{LeaderEpoch: epoch, Marks: marks}, s.log.marks(), s.log, s.now)
	s.wait(0)
	return reply
}

// write appends records, which the given followers copy.
func (s *scene) write(records int, followers ...int32) {
	s.log = append(s.log, slices.Repeat(log{epoch}, records)...)
	s.wait(0)
	for _, id := range followers {
		s.report(id, s.log.marks())
	}
}

func (s *scene) answer(state rules.State) {
	state.Leader, state.LeaderEpoch, state.Version = 1, epoch, s.Pending().Version+1
	s.Update(state, s.log.marks(), s.now)
	s.wait(0)
}

// want checks the high watermark, and the ISR that is proposed, if any.
func (s *scene) want(committed int64, proposed ...int32) {
	s.t.Helper()
	var isr []int32
	if p := s.Pending(); p != nil {
		for _, peer := range p.ISR {
			isr = append(isr, peer.ID)
		}
	}
	if s.Committed() != committed || !slices.Equal(isr, proposed) {
		s.t.Fatalf("committed %d and proposed %v, want %d and %v", s.Committed(), isr, committed, proposed)
	}
}

func (s *scene) wantAdmit(all bool, want error) {
	s.t.Helper()
	if err := s.Admit(all, s.now); !errors.Is(err, want) {
		s.t.Fatalf("got %v, want %v", err, want)
	}
}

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
	for name, state := range map[string]rules.State{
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
	alone := rules.State{Replicas: []int32{1}, ISR: []int32{1}}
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
	own := rules.Marks{Start: 5, Durable: 5, End: 5, LastEpoch: rules.NoEpoch, RecordedEpoch: rules.NoEpoch}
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
		marks, epochs := log{epoch}.marks(), rules.Epochs(slices.Repeat(log{epoch}, 1000))
		allocations := testing.AllocsPerRun(100, func() {
			marks.End++
			marks.Durable++
			s.wantAdmit(true, nil)
			for id := range int32(2) {
				s.Report(rules.Peer{ID: id + 2, Epoch: 1}, rules.Report{LeaderEpoch: epoch, Marks: marks}, marks, epochs, s.now)
				s.Step(marks, &s.env, s.now)
			}
		})
		if s.want(marks.End); allocations != 0 {
			t.Errorf("%v allocations for each record", allocations)
		}
	}
}

func TestTruncationRepeatsUntilTheLogsAgree(t *testing.T) {
	s, f, own := lead(t, three(), 0, 1, 1, 3, 3), rules.Follower{LeaderEpoch: epoch}, log{0, 0, 2, 2, 4, 4}
	late := s.report(2, own.marks())
	for _, want := range []rules.Action{{Kind: rules.Truncate, Offset: 4}, {Kind: rules.Truncate, Offset: 2}, {Kind: rules.Truncate, Offset: 1}} {
		if got := f.Receive(s.report(2, own.marks()), own.marks(), own); got != want {
			t.Fatalf("with %v: got %+v, want %+v", own, got, want)
		}
		own = own[:want.Offset]
	}
	if got := f.Receive(s.report(2, own.marks()), own.marks(), own); got.Kind != rules.Append {
		t.Fatalf("got %+v", got)
	}

	s.write(1)
	if got := f.Receive(late, s.log.marks(), s.log); got.Kind != rules.Ignore || !f.Agrees {
		t.Errorf("a late order gave %+v", got)
	}
}

// startedOver is a log whose first record is at offset 2, of epoch 4.
type startedOver struct{}

func (startedOver) EpochEnd(int32) (int32, int64) { return rules.NoEpoch, 2 }

func TestFollowerThatStartedOverKeepsItsStart(t *testing.T) {
	s, f := lead(t, three(), 1, 1), rules.Follower{LeaderEpoch: epoch}
	own := rules.Marks{Start: 2, Durable: 3, End: 3, LastEpoch: 4}
	if got := f.Receive(s.report(2, own), own, startedOver{}); got != (rules.Action{Kind: rules.Truncate, Offset: 2}) {
		t.Errorf("got %+v", got)
	}
}

func TestFollowerJoinsOnlyOnceItHasDeletedWhatTheLeaderHas(t *testing.T) {
	state := three()
	state.ISR = []int32{1, 2}
	s := lead(t, state)
	s.write(10, 2)
	trimmed := s.log.marks()
	trimmed.Start = 4
	for _, follower := range []rules.Marks{s.log.marks(), trimmed} {
		s.want(10)
		s.Report(rules.Peer{ID: 3, Epoch: 1}, rules.Report{LeaderEpoch: epoch, Marks: follower}, trimmed, s.log, s.now)
		s.Step(trimmed, &s.env, s.now)
	}
	s.want(10, 1, 2, 3)
}
