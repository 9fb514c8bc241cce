package simulation

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/replication/rules"
)

// startCluster registers some brokers, and creates one topic.
func (w *world) startCluster() {
	d := w.image.Draft()
	for id := range pick[int32](w, 3, 3, 4, 5, maxBrokers) {
		b := &broker{world: w, id: id + 1, up: true}
		epoch, err := controller.Register(d, b.record(), controller.Losses{})
		w.must(err)
		b.epoch, w.brokers = epoch, append(w.brokers, b)
	}
	spec := controller.TopicSpec{
		Name: topicName, Partitions: controller.UseDefault, ReplicationFactor: controller.UseDefault, Settings: w.commitSettings(),
	}
	factor := pick(w, 1, 2, 3, 3, 3, 3, 4, 5)
	for index := range pick(w, 1, 1, 1, 2) {
		spec.Assignment = append(spec.Assignment, w.someBrokers(factor))
		w.histories = append(w.histories, newHistory(w, index))
		for _, b := range w.brokers {
			b.replicas = append(b.replicas, &replica{broker: b, history: w.histories[index], disk: w.newDisk()})
		}
	}
	_, err := controller.CreateTopic(d, w.settings, spec)
	w.must(err)
	w.publish(d)
}

func (w *world) must(err error) {
	if err != nil {
		w.failf("%v", err)
	}
}

func (w *world) someBrokers(count int) (ids []int32) {
	for _, i := range w.rand.Perm(len(w.brokers))[:min(count, len(w.brokers))] {
		ids = append(ids, w.brokers[i].id)
	}
	return ids
}

func (w *world) commitSettings() config.Values {
	values := config.Values{"commit.quorum": pick(w, "isr", "majority")}
	if w.chance(50) {
		values["min.insync.replicas"] = strconv.Itoa(pick(w, 1, 1, 2, 3, 4))
	}
	return values
}

// control runs a rule of the controller, and says whether all that it changed was stored.
func (w *world) control(rule func(*meta.Draft) error) bool {
	d := w.image.Draft()
	if rule(d) != nil {
		return false
	}
	before, after := w.image.Topic(topicName), d.Topic(topicName)
	if before == after && maps.Equal(d.Brokers, w.image.Brokers) {
		return true
	}
	whole := w.healing || !w.chance(5)
	if !whole {
		w.seen["a change cut short"]++
		topic, stored := *before, w.rand.IntN(len(before.Partitions)+1)
		topic.Partitions = slices.Concat(after.Partitions[:stored], before.Partitions[stored:])
		d = w.image.Draft()
		d.PutTopic(&topic)
	}
	w.publish(d)
	for i, h := range w.histories {
		h.decided(&before.Partitions[i], &states(w.image)[i])
	}
	return whole
}

// apply is control for a rule that cannot fail.
func (w *world) apply(rule func(*meta.Draft)) {
	w.control(func(d *meta.Draft) error {
		rule(d)
		return nil
	})
}

func (w *world) publish(d *meta.Draft) {
	d.Revision++
	w.image = d.Finish()
	if w.trace != nil {
		text, err := json.Marshal(states(w.image))
		w.must(err)
		w.logf("image %d: %s", w.image.Revision, text)
	}
}

func (w *world) fence(peer rules.Peer) {
	w.apply(func(d *meta.Draft) { controller.Fence(d, w.now, peer) })
}

func (w *world) maintain() {
	w.apply(func(d *meta.Draft) {
		controller.Elect(d, w.settings, w.ballots, w.now)
		controller.Maintain(d, w.settings, false, w.now)
	})
}

func (w *world) hear(from rules.Peer, note rules.Note) {
	before := states(w.image)[note.Partition]
	w.apply(func(d *meta.Draft) {
		controller.Hear(d, w.ballots, from, []rules.Note{note}, w.now)
		controller.Elect(d, w.settings, w.ballots, w.now)
	})
	after := states(w.image)[note.Partition]
	if note.Proposal == nil || before.Leader == rules.NoLeader || after.Version == before.Version {
		return
	}
	switch {
	case after.Leader != before.Leader:
		w.histories[note.Partition].handedOver(before.LeaderEpoch)
	case note.Proposal.Decline:
		w.seen["a hand-over declined"]++
	case before.Reassigning() && !after.Reassigning():
		w.seen["a reassignment completed"]++
	case len(after.ISR) < len(before.ISR):
		w.seen["a lagging follower dropped"]++
	case len(note.Proposal.ISR) != len(after.ISR):
		w.seen["a proposal refused"]++
	}
}
