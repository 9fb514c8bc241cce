package machine_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/goleak"

	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/coord/machine/machinetest"
	"github.com/weir-mq/weir/wire/record"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A journal notes all that is applied to it.
type journal struct {
	lines   []string
	dropped chan struct{}
}

func (j *journal) Apply(r machine.Record, at machine.Origin) error {
	if string(r.Key) == "bad" {
		return errors.New("a bad record")
	}
	j.lines = append(j.lines, fmt.Sprintf("%d:%s/%d", at.Offset, r.Key, at.ProducerID))
	return nil
}

func (j *journal) ApplyMarker(m record.Marker, at machine.Origin) {
	j.lines = append(j.lines, fmt.Sprintf("%d:%t/%d", at.Offset, m.Commit, at.ProducerID))
}
func (j *journal) Loaded(*machine.Step) {}
func (j *journal) Dropped()             { close(j.dropped) }

type fixture struct {
	*testing.T
	*machinetest.Topic
	runtime *machine.Runtime[*journal]
}

func start(t *testing.T) fixture {
	f := fixture{t, machinetest.NewTopic(t), machine.New(func() *journal { return &journal{dropped: make(chan struct{})} }, slog.New(slog.DiscardHandler))}
	t.Cleanup(f.runtime.Close)
	f.runtime.Follow(f.Replicas())
	return f
}

func (f fixture) lead(here bool) {
	f.Lead(here)
	f.runtime.Follow(f.Replicas())
}

// step runs a handler once the shard has loaded.
func (f fixture) step(handle func(*machine.Step)) (*journal, error) {
	for {
		j, err := machine.Do(f.Context(), f.runtime, "key", func(j *journal, s *machine.Step) *journal {
			handle(s)
			return j
		})
		if !errors.Is(err, kerr.CoordinatorLoadInProgress) {
			return j, err
		}
	}
}

func (f fixture) mustStep(handle func(*machine.Step)) *journal {
	f.Helper()
	j, err := f.step(handle)
	f.wantError(err, nil)
	return j
}

func (f fixture) wantError(got, want error) {
	f.Helper()
	if !errors.Is(got, want) {
		f.Errorf("got error %v, want %v", got, want)
	}
}

func (f fixture) state() string { return strings.Join(f.mustStep(write()).lines, " ") }

// wantState checks the live state, and then the one that is loaded from the log.
func (f fixture) wantState(want string) {
	f.Helper()
	live := f.state()
	f.lead(false)
	f.lead(true)
	if loaded := f.state(); live != want || loaded != want {
		f.Errorf("live %q, loaded %q, want %q", live, loaded, want)
	}
}

func write(keys ...string) func(*machine.Step) {
	return func(s *machine.Step) {
		for _, key := range keys {
			s.Write(machine.Record{Key: []byte(key), Value: []byte{}})
		}
	}
}

func TestPartitionForIsKafkas(t *testing.T) {
	// The Java hash codes are 99162322, -2147483648, 1772899 and -505841268.
	for key, want := range map[string]int32{"hello": 22, "polygenelubricants": 0, "😀": 49, "Hello, World": 18} {
		if got := machine.PartitionFor(key, 50); got != want {
			t.Errorf("%q: got %d, want %d", key, got, want)
		}
	}
}

func TestALoadThatMeetsDamageHasTheLogChecked(t *testing.T) {
	f := start(t)
	f.mustStep(write("a"))
	f.lead(false)
	found := f.Damage()
	f.lead(true)
	select {
	case <-found:
	case <-time.After(time.Minute):
		t.Error("the log does not know of its damage")
	}
}

func TestAStepIsOneBatchThatCommitsBeforeItsEffects(t *testing.T) {
	f := start(t)
	committed := 0
	f.mustStep(func(s *machine.Step) {
		write("a", "b")(s)
		s.Then(func(err error) {
			f.wantError(err, nil)
			committed = len(f.Batches())
		})
	})
	if committed != 1 {
		t.Errorf("the effect saw %d batches", committed)
	}
	f.wantState("0:a/-1 1:b/-1")
}

func TestConcurrentStepsApplyInTheOrderOfTheLog(t *testing.T) {
	f := start(t)
	var writers sync.WaitGroup
	for i := range 50 {
		writers.Go(func() { f.mustStep(write(fmt.Sprint(i), "x")) })
	}
	writers.Wait()
	f.wantState(f.state())
}

func TestALongStepIsCutWhereItAllows(t *testing.T) {
	f := start(t)
	f.mustStep(func(s *machine.Step) {
		for range 6 {
			s.Write(machine.Record{Key: []byte("k"), Value: make([]byte, 100<<10)})
			s.MayCut()
		}
	})
	if batches := len(f.Batches()); batches != 2 {
		t.Errorf("got %d batches, want 2", batches)
	}
	f.wantState("0:k/-1 1:k/-1 2:k/-1 3:k/-1 4:k/-1 5:k/-1")
}

func TestAFailedStepIsUndoneByLoadingAgain(t *testing.T) {
	for name, fail := range map[string]func(*machine.Step){"error": write("bad"), "panic": func(*machine.Step) { panic("a bug") }} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			old := f.mustStep(write("kept"))
			var told error
			_, err := f.step(func(s *machine.Step) {
				write("lost")(s)
				s.Then(func(err error) { told = err })
				s.Go(func(context.Context) { t.Error("the work of a failed step ran") })
				fail(s)
			})
			f.wantError(err, kerr.NotCoordinator)
			f.wantError(told, kerr.NotCoordinator)
			<-old.dropped
			f.wantState("0:kept/-1")
		})
	}
}

func TestADeposedShardWritesNothingAndEndsItsWork(t *testing.T) {
	f := start(t)
	ended := make(chan error)
	old := f.mustStep(func(s *machine.Step) {
		write("early")(s)
		s.Go(func(ctx context.Context) {
			ended <- ctx.Err()
			<-ctx.Done()
			ended <- ctx.Err()
		})
	})
	f.wantError(<-ended, nil)
	f.Lead(false) // of which the runtime has yet to hear
	for range 2 {
		_, err := f.step(write("late"))
		f.wantError(err, kerr.NotCoordinator)
	}
	f.wantError(<-ended, context.Canceled)
	<-old.dropped
	f.lead(true)
	f.wantState("0:early/-1")
}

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

func TestTransactionsAreGuardedAndFenced(t *testing.T) {
	f := start(t)
	guard, _, err := f.Replicas()[0].Guard(7, 1)
	f.wantError(err, nil)
	join := func(epoch int16, want error) {
		t.Helper()
		f.mustStep(func(s *machine.Step) {
			err := s.Join(machine.Writer{ProducerID: 7, Epoch: epoch, Guard: guard})
			if f.wantError(err, want); err == nil {
				write("in")(s)
			}
		})
	}
	join(1, nil)
	join(1, nil)
	join(0, kerr.InvalidProducerEpoch)
	f.wantError(f.runtime.WriteMarker(t.Context(), 0, record.Marker{ProducerID: 7, ProducerEpoch: 1, Commit: true, CoordinatorEpoch: 5}), nil)
	join(1, kerr.InvalidTxnState)
	f.wantError(f.runtime.WriteMarker(t.Context(), 0, record.Marker{ProducerID: 7, ProducerEpoch: 1, CoordinatorEpoch: 4}), kerr.TransactionCoordinatorFenced)
	f.wantError(f.runtime.WriteMarker(t.Context(), 1, record.Marker{ProducerID: 7}), kerr.NotCoordinator)
	f.wantState("0:in/7 1:in/7 2:true/7")
}

// startOnLoop runs a handler as an event loop would, once the shard lets it.
func (f fixture) startOnLoop(handle func(*machine.Step) error) (taken bool, done <-chan error) {
	f.mustStep(write())
	result := make(chan error, 1)
	for ran := false; !ran; {
		taken = machine.Start(machine.Caller{}, f.runtime, "key", func(_ *journal, s *machine.Step) error {
			ran = true
			return handle(s)
		}, func(err error) { result <- err })
	}
	return taken, result
}

func TestStepsOnAnEventLoopCommitBeforeTheyAreDone(t *testing.T) {
	f := start(t)
	for i, key := range []string{"the log has no segment yet", "now it has"} {
		_, done := f.startOnLoop(func(s *machine.Step) error {
			write(key)(s)
			return kerr.PolicyViolation
		})
		if f.wantError(<-done, kerr.PolicyViolation); len(f.Batches()) != i+1 {
			t.Errorf("%s: the step was done before its commit", key)
		}
	}
	f.wantState("0:the log has no segment yet/-1 1:now it has/-1")
}

func TestAnEventLoopIsSparedLongWorkAndABusyShard(t *testing.T) {
	f := start(t)
	if taken, done := f.startOnLoop(func(*machine.Step) error { return machine.ErrWouldBlock }); taken || len(done) > 0 {
		t.Error("a step that declined was answered")
	}
	f.mustStep(func(*machine.Step) {
		if machine.Start(machine.Caller{}, f.runtime, "key", func(*journal, *machine.Step) error { return nil }, func(error) {}) {
			t.Error("a step ran beside another")
		}
	})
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
