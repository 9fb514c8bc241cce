package machine_test

import (
	"testing"
	"time"

	"github.com/weir-mq/weir/coord/machine"
)

func TestTimersAndVisitsAreSteps(t *testing.T) {
	f := start(t)
	done := make(chan error)
	signal := func(key string) func(*machine.Step) {
		return func(s *machine.Step) {
			write(key)(s)
			s.Then(func(err error) { done <- err })
		}
	}
	f.mustStep(func(s *machine.Step) {
		s.After(0, write("stopped")).Stop()
		s.After(time.Hour, write("dropped"))
		s.After(time.Millisecond, signal("timer"))
	})
	f.wantError(<-done, nil)
	f.runtime.Visit(func(_ *journal, s *machine.Step) { signal("visit")(s) })
	f.wantError(<-done, nil)
	f.wantState("0:timer/-1 1:visit/-1")
}

func TestAPostponedTimerRunsNoSooner(t *testing.T) {
	f := start(t)
	var timer *machine.Timer
	early := make(chan bool, 1)
	f.mustStep(func(s *machine.Step) {
		due := s.Now.Add(20 * time.Millisecond)
		timer = s.After(0, func(s *machine.Step) { early <- s.Now.Before(due) })
		if !timer.Postpone(due) || timer.Postpone(s.Now) {
			t.Error("a timer must move to a later time, and only to that")
		}
	})
	if <-early {
		t.Error("the timer ran at its old time")
	}
	f.mustStep(func(s *machine.Step) {
		if timer.Postpone(s.Now.Add(time.Hour)) {
			t.Error("a timer that has run was postponed")
		}
	})
}
