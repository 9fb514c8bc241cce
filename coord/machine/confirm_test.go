package machine_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/machine"
)

func TestConfirmCostsALoneReplicaNothing(t *testing.T) {
	f := start(t)
	f.mustStep(func(s *machine.Step) { f.wantError(s.Confirm(), nil) })
	if batches := f.Batches(); len(batches) > 0 {
		t.Errorf("it wrote %d batches", len(batches))
	}
}

func TestConfirmKeepsAReplacedLeaderFromAnswering(t *testing.T) {
	f := start(t)
	f.mustStep(write("a"))
	f.LoseTouch(true)
	read, answer := make(chan struct{}), make(chan error)
	go func() {
		_, err := f.step(func(s *machine.Step) {
			f.wantError(s.Confirm(), nil)
			f.wantError(s.Confirm(), nil)
			close(read)
		})
		answer <- err
	}()
	<-read
	f.lead(false)
	f.wantError(<-answer, kerr.NotCoordinator)

	// The one empty batch has taken an offset, and changed nothing.
	f.lead(true)
	f.mustStep(write("b"))
	f.wantState("0:a/-1 2:b/-1")
}

func TestConfirmRefusesAndKeepsTheStateWhileTooFewAreInSync(t *testing.T) {
	f := start(t)
	before := f.mustStep(write("a"))
	f.LoseTouch(false)
	f.mustStep(func(s *machine.Step) { f.wantError(s.Confirm(), kerr.CoordinatorNotAvailable) })
	if f.mustStep(write()) != before {
		t.Error("the state was loaded again")
	}
}
