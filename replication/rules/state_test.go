package rules

import "testing"

func TestWhoCouldCommitWithoutTheLeader(t *testing.T) {
	two, three := []int32{1, 2}, []int32{1, 2, 3}
	for _, test := range []struct {
		state  State
		absent []int32
		could  bool
	}{
		{State{Replicas: two[:1], ISR: two[:1]}, nil, false},
		{State{Replicas: two, ISR: two}, two[1:], true},
		{State{Replicas: two, ISR: two[:1]}, two[1:], false},
		{State{Replicas: three, ISR: three}, three[2:], false},
		{State{Replicas: three, ISR: three}, three[1:], true},
		{State{Replicas: three, ISR: three[:1]}, three[1:], false}, // as after an unclean election
		{State{Replicas: three, ISR: three[:1], Eligible: three[2:]}, three[1:], true},
		{State{Replicas: three, ISR: three[:1], Majority: true}, three[1:], true},
	} {
		if got := test.state.CouldCommitAmong(test.absent); got != test.could {
			t.Errorf("%v of %+v: got %t", test.absent, test.state, got)
		}
	}
}
