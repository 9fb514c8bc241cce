package rules

import (
	"errors"
	"slices"
	"testing"
	"time"
)

// A log is the leader epoch of each record. All of it is durable.
type log []int32

func (l log) EpochEnd(epoch int32) (found int32, end int64) {
	for end = int64(len(l)); end > 0; end-- {
		if l[end-1] <= epoch {
			return l[end-1], end
		}
	}
	return NoEpoch, 0
}

func (l log) marks() Marks {
	last, end := l.EpochEnd(1 << 30)
	return Marks{Durable: end, End: end, LastEpoch: last, RecordedEpoch: NoEpoch}
}

const epoch = 5

// A scene is broker 1 leading, with followers that a test plays.
type scene struct {
	*Leader
	t   *testing.T
	log log
	env Env
	now time.Time
}

func three() State { return State{Replicas: []int32{1, 2, 3}, ISR: []int32{1, 2, 3}} }

func lead(t *testing.T, state State, inherited ...int32) *scene {
	s := &scene{t: t, log: inherited, now: time.Unix(1e9, 0)}
	s.env = Env{Joinable: map[int32]int64{2: 1, 3: 1}, MaxLag: 30 * time.Second}
	state.Leader, state.LeaderEpoch = 1, epoch
	s.Leader = NewLeader(1, state, s.log.marks(), 0, s.now)
	return s
}

func (s *scene) wait(d time.Duration) {
	s.now = s.now.Add(d)
	s.Step(s.log.marks(), &s.env, s.now)
}

func (s *scene) report(from int32, marks Marks) Reply {
	reply, _ := s.Report(Peer{ID: from, Epoch: 1}, Report{LeaderEpoch: epoch, Marks: marks}, s.log.marks(), s.log, s.now)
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

func (s *scene) answer(state State) {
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
