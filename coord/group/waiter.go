package group

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/machine"
)

// A waiter is a JoinGroup or SyncGroup that waits for other members. It is answered once.
type waiter[Reply any] chan outcome[Reply]

type outcome[Reply any] struct {
	reply Reply
	err   error
}

func newWaiter[Reply any]() waiter[Reply] { return make(waiter[Reply], 1) }

// answer sends the reply or the refusal once the step has committed, and sets the waiter to nil.
// It does nothing to one that is nil.
func (w *waiter[Reply]) answer(s *machine.Step, reply Reply, refused error) {
	if ch := *w; ch != nil {
		*w = nil
		s.Then(func(err error) { ch <- outcome[Reply]{reply, cmp.Or(err, refused)} })
	}
}

func (w *waiter[Reply]) refuse(s *machine.Step, err error) {
	var none Reply
	w.answer(s, none, err)
}

// abandon sends the client, if there is one, to look for its coordinator.
func (w waiter[Reply]) abandon() {
	if w != nil {
		w <- outcome[Reply]{err: kerr.NotCoordinator}
	}
}

// wait returns the answer, unless the step that was to take the waiter in ended with an error.
func (w waiter[Reply]) wait(ctx context.Context, stepErr error) (none Reply, err error) {
	if stepErr != nil {
		return none, stepErr
	}
	select {
	case o := <-w:
		return o.reply, o.err
	case <-ctx.Done():
		return none, kerr.NotCoordinator
	}
}
