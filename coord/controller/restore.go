package controller

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/replication/rules"
)

// epochLeap is how far a restore puts leader epochs past those in any log. Clients and transaction
// markers may know later ones than a log does, from leaders that wrote nothing.
const epochLeap = 100_000

// Inventories are what each broker has reported to a pending restore.
type Inventories map[int32]meta.Inventory

// Missing returns the brokers that a restore has yet to hear from: those of the newest metadata that
// anybody has seen, since any of them may have the only copy of a record. It says whether there are
// none, and somebody knows that.
func (all Inventories) Missing(im *meta.Image) (ids []int32, complete bool) {
	newest, brokers := im.Restore.From, slices.Collect(maps.Keys(im.Brokers))
	for _, inventory := range all {
		if inventory.Revision > newest {
			newest, brokers = inventory.Revision, inventory.Brokers
		}
	}
	for _, inventory := range all {
		if len(inventory.Topics) > 0 {
			brokers = rules.With(brokers, inventory.BrokerID)
		}
	}
	ids = slices.Sorted(slices.Values(rules.Without(brokers, slices.Collect(maps.Keys(all))...)))
	return ids, len(ids) == 0 && len(brokers) > 0
}

// EndRestore brings restored metadata in line with what the brokers hold, and returns the names of the topics
// whose settings nobody knows, and of the users whose passwords nobody does. It may be repeated after only a part
// of it was stored.
//
// Nothing that the metadata says of a partition's replicas is trusted. Each gets the brokers that have
// a log of it, and a leader once all of them have voted.
func EndRestore(d *meta.Draft, settings *config.Broker, all Inventories, now time.Time) (unset, lostUsers []string) {
	traces, newest := all.traces(max(settings.MaxPartitions, d.PartitionCount()))
	unset = restoreTopics(d, settings, traces, newest)
	if newest.Revision > d.Restore.From {
		lostUsers = d.RestoreSecurity(newest)
	}
	restoreBrokers(d, all, now)

	var epoch int32
	for _, inventory := range all {
		epoch = max(epoch, inventory.LeaderEpoch)
	}
	spares, load := brokerRing(&d.Image, func(b *meta.Broker) bool { return !b.Decommissioned }), map[int32]int{}
	if len(spares) == 0 {
		spares = brokerRing(&d.Image, func(*meta.Broker) bool { return true })
	}
	for _, t := range slices.SortedFunc(d.Topics(), func(a, b *meta.Topic) int { return cmp.Compare(a.Name, b.Name) }) {
		known := cmp.Or(traces[t.ID], new(trace))
		// A partition that the metadata lacked is to be like the first.
		factor := cmp.Or(len(t.Partitions[0].Target()), known.factor())
		changeTopic(d, t, func(id rules.ID, p *meta.Partition) bool {
			replicas := restoreReplicas(&d.Image, p.Target(), known.holders[id.Partition], cmp.Or(len(p.Target()), factor), spares, load)
			*p = meta.Partition{
				Replicas: replicas, ISR: []int32{}, Doubtful: replicas, Leader: meta.NoLeader, LeaderEpoch: max(epoch, p.LeaderEpoch) + epochLeap,
				MinISR: p.MinISR, Majority: p.Majority, WantMajority: p.WantMajority,
			}
			return true
		})
	}
	d.Restore.Pending = false
	return unset, lostUsers
}

// restoreBrokers leaves a fenced record of each broker that has reported, and of no other.
func restoreBrokers(d *meta.Draft, all Inventories, now time.Time) {
	for id := range d.Brokers {
		if _, reported := all[id]; !reported {
			forget(d, id)
		}
	}
	for id, inventory := range all {
		b := *cmp.Or(d.Brokers[id], &meta.Broker{ID: id})
		b.Decommissioned = b.Decommissioned && b.FolderID == inventory.FolderID
		b.FolderID, b.Fenced, b.FencedAtMs, b.Stopping = inventory.FolderID, true, now.UnixMilli(), false
		d.Brokers[id] = &b
	}
}

// restoreReplicas returns a partition's holders, made up to factor with its former replicas and then
// with spares. The former replicas keep their order.
func restoreReplicas(im *meta.Image, former, holders []int32, factor int, spares []*meta.Broker, load map[int32]int) []int32 {
	replicas := holders
	for _, id := range former {
		if im.Brokers[id] != nil && len(replicas) < factor {
			replicas = rules.With(replicas, id)
		}
	}
	for len(replicas) < factor {
		spare := pickSpare(im, spares, replicas, load)
		if spare == nil {
			break
		}
		replicas = rules.With(replicas, spare.ID)
	}
	for _, id := range replicas {
		load[id]++
	}
	return rules.With(rules.Without(former, rules.Without(former, replicas...)...), replicas...)
}
