package group

import (
	"cmp"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/machine"
)

// A waiter is a JoinGroup or SyncGroup that waits for other members.
type waiter[Reply any] struct{ *recipient[Reply] }

// A recipient gets the first answer only: a failed write is reported both to the request's own
// step and to those who wait.
type recipient[Reply any] struct {
	answered atomic.Bool
	receive  func(Reply, error)
}

func newWaiter[Reply any](receive func(Reply, error)) waiter[Reply] {
	return waiter[Reply]{&recipient[Reply]{receive: receive}}
}

func (r *recipient[Reply]) send(reply Reply, err error) {
	if !r.answered.Swap(true) {
		r.receive(reply, err)
	}
}

// fail answers at once, if there is an error.
func (r *recipient[Reply]) fail(err error) {
	var none Reply
	if err != nil {
		r.send(none, err)
	}
}

func (w *waiter[Reply]) waits() bool { return w.recipient != nil }

// answer sends the reply or the refusal once the step has committed, and the waiter then no
// longer waits. It does nothing to one that does not.
func (w *waiter[Reply]) answer(s *machine.Step, reply Reply, refused error) {
	if r := w.recipient; r != nil {
		w.recipient = nil
		s.Then(func(err error) { r.send(reply, cmp.Or(err, refused)) })
	}
}

func (w *waiter[Reply]) refuse(s *machine.Step, err error) {
	var none Reply
	w.answer(s, none, err)
}

// abandon sends the client, if there is one, to look for its coordinator.
func (w *waiter[Reply]) abandon() {
	if w.waits() {
		w.fail(kerr.NotCoordinator)
	}
}
