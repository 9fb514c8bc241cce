package simulation

import (
	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/replication/rules"
)

// A fault is something that goes wrong, or that an operator does. b is a broker drawn at random.
type fault func(w *world, b *broker)

// faultKinds has each fault with the percentage of runs that it takes part in.
var faultKinds = []struct {
	chance int
	inject fault
}{
	{40, func(_ *world, b *broker) { b.kill() }},
	{40, cutPower},
	{40, atLeader(cutPower)},
	{15, blackOut},
	{20, func(_ *world, b *broker) { b.wipe() }},
	{10, damage},
	{20, func(w *world, b *broker) { pick(w, b.replicas...).disk.flawed = true }},
	{30, atLeader(func(_ *world, b *broker) { b.stop() })},
	{40, atLeader((*world).fenceLive)},
	{30, (*world).fenceLive},
	{50, blockLink},
	{30, isolate},
	{30, atLeader(isolate)},
	{20, replaceController},
	{30, electPreferred},
	{3, electUnclean},
	{40, reassign},
	{30, alterSettings},
	{30, retain},
}

func (w *world) leaderOr(b *broker) *broker {
	if id := pick(w, w.histories...).state().Leader; id != rules.NoLeader {
		return w.broker(id)
	}
	return b
}

func atLeader(inject fault) fault { return func(w *world, b *broker) { inject(w, w.leaderOr(b)) } }

func cutPower(_ *world, b *broker) { b.cutPower() }

func blackOut(w *world, _ *broker) {
	if w.relaxed {
		w.seen["all brokers down under a relaxed policy"]++
	}
	for _, b := range w.brokers {
		pick(w, b.kill, b.cutPower)()
	}
}

func damage(w *world, b *broker) {
	b.kill()
	b.lose(pick(w, b.replicas...), true)
}

func (w *world) fenceLive(b *broker) { w.fence(w.image.Brokers[b.id].Peer()) }

func blockLink(w *world, _ *broker) {
	ends := len(w.brokers) + 1
	w.links[w.rand.IntN(ends)][w.rand.IntN(ends)].blockedUntil = w.tick + w.rand.IntN(maxDelay)
}

// isolate cuts a broker off from the other brokers, or from the controller's images.
func isolate(w *world, b *broker) {
	until := w.tick + w.rand.IntN(maxDelay)
	if w.chance(30) {
		w.links[hub][b.id].blockedUntil = until
		return
	}
	for _, other := range w.brokers {
		w.links[b.id][other.id].blockedUntil = until
	}
}

func replaceController(w *world, _ *broker) {
	clear(w.ballots)
	w.apply(func(d *meta.Draft) { controller.ApplyCommitSettings(d, w.settings) })
}

func electPreferred(w *world, _ *broker) {
	w.control(func(d *meta.Draft) error {
		return controller.ElectPreferred(d, partitionID(pick(w, w.histories...).index))
	})
}

func electUnclean(w *world, _ *broker) {
	h := pick(w, w.histories...)
	w.control(func(d *meta.Draft) error {
		err := controller.ElectUnclean(d, w.ballots, partitionID(h.index), w.now)
		if err == nil {
			w.seen["an unclean election"]++
			h.excused = 0
		}
		return err
	})
}

func reassign(w *world, _ *broker) {
	h := pick(w, w.histories...)
	target, situation := w.someBrokers(1+w.rand.IntN(5)), "a reassignment retargeted"
	moving := h.state().Reassigning()
	if moving && w.chance(40) {
		target, situation = nil, "a reassignment cancelled"
	}
	if w.control(func(d *meta.Draft) error { return controller.Reassign(d, partitionID(h.index), target) }) && moving {
		w.seen[situation]++
	}
}

func alterSettings(w *world, _ *broker) {
	w.apply(func(d *meta.Draft) {
		w.must(controller.AlterTopicSettings(d, w.settings, topicName, func(config.Values) (config.Values, error) {
			return w.commitSettings(), nil
		}))
	})
}

// retain has each replica of one broker, most often a leader, delete some of what is committed.
func retain(w *world, b *broker) {
	for _, r := range pick(w, b, w.leaderOr(b), w.leaderOr(b)).replicas {
		if d := r.disk; r.up && d.committed > d.start {
			d.trim(d.committed - w.rand.Int64N(min(d.committed-d.start, 3)))
			r.history.trimmed = max(r.history.trimmed, d.start)
		}
	}
}

// failTwiceThenBlackOut gives a broker that is cut off the chance to lead for a moment, and so to write what no
// other has. Soon after the next leader has taken over, all go down.
func failTwiceThenBlackOut(w *world, b *broker) {
	for _, other := range w.brokers {
		w.links[other.id][b.id].blockedUntil = w.tick + maxDelay
	}
	w.after(5, func() { w.fenceLive(w.leaderOr(b)) })
	w.after(10, func() { w.fenceLive(b) })
	w.after(12+w.rand.IntN(15), func() { blackOut(w, b) })
}
