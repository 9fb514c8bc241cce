package machine_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/wire/record"
)

func TestPartitionForIsKafkas(t *testing.T) {
	// The Java hash codes are 99162322, -2147483648, 1772899 and -505841268.
	for key, want := range map[string]int32{"hello": 22, "polygenelubricants": 0, "😀": 49, "Hello, World": 18} {
		if got := machine.PartitionFor(key, 50); got != want {
			t.Errorf("%q: got %d, want %d", key, got, want)
		}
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
