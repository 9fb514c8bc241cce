package group

import (
	"cmp"
	"context"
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
	unwatch  func() bool // set while it waits in a group, under the shard's lock
}

func newWaiter[Reply any](receive func(Reply, error)) waiter[Reply] {
	return waiter[Reply]{&recipient[Reply]{receive: receive}}
}

func (r *recipient[Reply]) send(reply Reply, err error) {
	if !r.answered.Swap(true) {
		if r.unwatch != nil {
			r.unwatch()
		}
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

// listens says that a request waits, and that its client is still there.
func (w *waiter[Reply]) listens() bool { return w.waits() && !w.answered.Load() }

// watch lets a member's request go, if it is still waiting when its client hangs up. The group
// goes on counting it, so that the others need not wait for the member's session to end.
func (w *waiter[Reply]) watch(client context.Context, g *classicGroup, m *classicMember) {
	r := w.recipient
	if r == nil {
		return
	}
	r.unwatch = context.AfterFunc(client, func() {
		// An error means that the shard was dropped, which lets every request go.
		_ = g.do(client, g.id, func(sh *shard, s *machine.Step) error {
			if sh.classic(g.id) == g && w.recipient == r {
				w.abandon()
				g.hearHangUp(s, m)
			}
			return nil
		})
	})
}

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
