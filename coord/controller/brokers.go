package controller

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/replication/rules"
)

// Losses names the replicas in which a broker may have less than it once reported.
type Losses struct {
	All        bool           `json:"all,omitempty"`
	Topics     []meta.TopicID `json:"topics,omitempty"`
	Partitions []rules.ID     `json:"partitions,omitempty"`
}

// Register records b under a new broker epoch, which it returns. The broker starts out of
// every ISR and with no role, so that nothing it did before can be taken for what it does
// now. Where it has losses it is not trusted to lead or to vote until it has caught up.
func Register(d *meta.Draft, b meta.Broker, losses Losses) (epoch int64, err error) {
	if b.ID < 0 {
		return 0, refusal.New(kerr.InvalidRequest, "broker id %d is negative", b.ID)
	}
	// The revision keeps epochs rising even if the broker's record is deleted and made again.
	b.Epoch = d.Revision + 1
	if old := d.Brokers[b.ID]; old != nil {
		b.Epoch = max(b.Epoch, old.Epoch+1)
		b.Decommissioned = old.Decommissioned && old.FolderID == b.FolderID
		losses.All = losses.All || old.FolderID != b.FolderID
	}
	if d.Brokers[b.ID] = &b; b.Proof {
		d.EnsureSecret()
	}

	lost := map[rules.ID]bool{}
	for _, id := range losses.Partitions {
		lost[id] = true
	}
	changePartitions(d, func(id rules.ID, p *meta.Partition) bool {
		if !slices.Contains(p.Replicas, b.ID) {
			return false
		}
		if len(p.Replicas) == 1 { // there is nobody to lose an election to
			setISR(p, p.Replicas)
			lead(p, b.ID)
			return true
		}
		changed := slices.Contains(p.ISR, b.ID)
		expel(&d.Image, p, b.ID)
		if losses.All || lost[id] || slices.Contains(losses.Topics, id.Topic) {
			p.Eligible, p.Doubtful = rules.Without(p.Eligible, b.ID), rules.With(p.Doubtful, b.ID)
			setISR(p, p.ISR)
			changed = true
		}
		return changed
	})
	return b.Epoch, nil
}

// Fence counts brokers as dead, unless they have registered again since. It is safe whether
// or not they are.
func Fence(d *meta.Draft, now time.Time, brokers ...rules.Peer) {
	var ids []int32
	for _, peer := range brokers {
		if d.Current(peer) {
			b := *d.Brokers[peer.ID]
			b.Fenced, b.FencedAtMs, b.Stopping = true, now.UnixMilli(), false
			d.Brokers[b.ID], ids = &b, append(ids, b.ID)
		}
	}
	changePartitions(d, func(_ rules.ID, p *meta.Partition) bool {
		before := len(p.ISR)
		if before > len(rules.Without(p.ISR, ids...)) {
			expel(&d.Image, p, ids...)
		}
		return len(p.ISR) < before
	})
}

// Stop has a broker's partitions handed over, and keeps it from joining any ISR.
func Stop(d *meta.Draft, peer rules.Peer) {
	if d.Current(peer) {
		b := *d.Brokers[peer.ID]
		b.Stopping = true
		d.Brokers[b.ID] = &b
		changePartitions(d, func(_ rules.ID, p *meta.Partition) bool { return askHandOver(&d.Image, p, false) })
	}
}

// CanHandOver says whether a broker leads a partition that another could take from it.
func CanHandOver(im *meta.Image, broker int32) bool {
	for t := range im.Topics() {
		for i := range t.Partitions {
			if p := &t.Partitions[i]; p.Leader == broker && slices.ContainsFunc(successors(im, p), im.Available) {
				return true
			}
		}
	}
	return false
}

// Decommission starts to move every replica off a broker, live or dead. [Maintain] forgets
// the broker once it has none and has stopped.
func Decommission(d *meta.Draft, id int32) error {
	old := d.Brokers[id]
	if old == nil {
		return refusal.New(kerr.BrokerIDNotRegistered, "broker %d is not registered", id)
	}
	left := d.BrokerCount()
	if !old.Decommissioned {
		left--
	}
	if left == 0 {
		return refusal.New(kerr.InvalidRequest, "broker %d is the last one", id)
	}
	for t := range d.Topics() {
		for i := range t.Partitions {
			if target := t.Partitions[i].Target(); len(target) > left && slices.Contains(target, id) {
				return refusal.New(kerr.InvalidReplicationFactor,
					"topic %s has %d replicas, and only %d brokers would be left: add a broker, or lower its replication factor",
					t.Name, len(target), left)
			}
		}
	}
	b := *old
	b.Decommissioned = true
	d.Brokers[id] = &b
	replenish(d, func(b *meta.Broker) bool { return b.Decommissioned })
	return nil
}

// forget drops a broker that holds no replica. Should it come back, what it was yet to
// delete is left whole and reported.
func forget(d *meta.Draft, id int32) {
	changePartitions(d, func(_ rules.ID, p *meta.Partition) bool {
		before := len(p.Leaving)
		p.Leaving = rules.Without(p.Leaving, id)
		return len(p.Leaving) < before
	})
	for topic := range d.Removals {
		ConfirmRemovals(d, id, []meta.TopicID{topic})
	}
	delete(d.Settings, id)
	delete(d.Brokers, id)
}
