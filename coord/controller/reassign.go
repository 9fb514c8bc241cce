package controller

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/replication/rules"
)

// Reassign starts to move a partition to the target brokers, in place of any move under
// way. A nil target cancels that move. The leader completes it once the new replicas are in sync.
func Reassign(d *meta.Draft, id rules.ID, target []int32) error {
	p, exists := d.Partition(id)
	switch {
	case !exists:
		return kerr.UnknownTopicOrPartition
	case target == nil && !p.Reassigning():
		return kerr.NoReassignmentInProgress
	case target == nil:
		target = p.Voters()
	}
	if err := checkReplicas(&d.Image, int(id.Partition), target, p.Voters()); err != nil {
		return err
	}
	resized := len(target) != len(p.Target())
	if !retarget(&d.Image, &p, target) {
		return refusal.New(kerr.InvalidReplicaAssignment,
			"the replicas that would be dropped may be the only ones with every record: wait until another is in sync")
	}
	d.PutPartition(id, p)
	if t := *d.TopicByID(id.Topic); resized && t.AutoReplicas {
		t.AutoReplicas = false
		d.PutTopic(&t)
	}
	return nil
}

// retarget sets where a partition is to end up. The replicas in place stay until the move is
// complete, but those still being added go at once if they are not wanted. It changes
// nothing, and returns false, if that could lose records.
func retarget(im *meta.Image, p *meta.Partition, target []int32) bool {
	voters, dropped := p.Voters(), rules.Without(p.Adding, target...)
	if len(dropped) > 0 && !canSpare(p, dropped) {
		return false
	}
	p.Adding, p.Removing = rules.Without(target, voters...), rules.Without(voters, target...)
	p.Replicas, p.Leaving = slices.Concat(target, p.Removing), rules.Without(p.Leaving, target...)
	expel(im, p, dropped...)
	dismiss(p, dropped)
	return true
}

// canSpare says whether the other replicas are known to have every committed record.
func canSpare(p *meta.Partition, ids []int32) bool {
	if p.Majority {
		return p.Leader != meta.NoLeader && !slices.Contains(ids, p.Leader) || speakForMajority(p, rules.Without(p.Replicas, ids...))
	}
	return len(rules.Without(rules.With(p.ISR, p.Eligible...), ids...)) > 0
}

// Maintain does what the controller does unasked: it moves leaders that are in the way,
// replaces the replicas of brokers that are gone, adds replicas as brokers join, and with
// balanceLeaders hands partitions back to their preferred leaders.
func Maintain(d *meta.Draft, settings *config.Broker, balanceLeaders bool, now time.Time) {
	if len(d.Brokers) < 2 {
		return
	}
	delay := settings.Cluster.RebuildDelay
	load := replenish(d, func(b *meta.Broker) bool {
		return b.Decommissioned || b.Fenced && delay > 0 && now.Sub(time.UnixMilli(b.FencedAtMs)) >= delay
	})
	changePartitions(d, func(_ rules.ID, p *meta.Partition) bool { return askHandOver(&d.Image, p, balanceLeaders) })
	for id, b := range d.Brokers {
		if b.Decommissioned && b.Fenced && load[id] == 0 {
			forget(d, id)
		}
	}
}

// replenish moves replicas off the brokers that are gone, and raises the replication factors
// that nobody chose, as far as there are spare brokers. It returns each broker's replica count.
func replenish(d *meta.Draft, gone func(*meta.Broker) bool) map[int32]int {
	spares := brokerRing(&d.Image, func(b *meta.Broker) bool { return d.Available(b.ID) && !b.Decommissioned })
	isGone := func(id int32) bool { return gone(d.Brokers[id]) }
	load := map[int32]int{}
	var needy []*meta.Topic
	for t := range d.Topics() {
		needs := false
		for i := range t.Partitions {
			p := &t.Partitions[i]
			for _, id := range p.Replicas {
				load[id]++
			}
			needs = needs || slices.ContainsFunc(p.Replicas, isGone) || len(p.Replicas)-len(p.Removing) < wantedReplicas(&d.Image, t)
		}
		if needs {
			needy = append(needy, t)
		}
	}

	slices.SortFunc(needy, func(a, b *meta.Topic) int { return strings.Compare(a.Name, b.Name) })
	for _, t := range needy {
		changeTopic(d, t, func(_ rules.ID, p *meta.Partition) bool {
			target := slices.Clone(p.Target())
			for place := range max(len(target), wantedReplicas(&d.Image, t)) {
				if place < len(target) && !isGone(target[place]) {
					continue
				}
				spare := pickSpare(&d.Image, spares, slices.DeleteFunc(slices.Clone(target), isGone), load)
				if spare == nil {
					break
				}
				load[spare.ID]++
				target = slices.Replace(target, place, min(place+1, len(target)), spare.ID)
			}
			// With no leader there is nothing to copy from.
			return p.Leader != meta.NoLeader && !slices.Equal(target, p.Target()) && retarget(&d.Image, p, target)
		})
	}
	return load
}

func wantedReplicas(im *meta.Image, t *meta.Topic) int {
	if !t.AutoReplicas {
		return 0
	}
	return config.DefaultReplicas(im.BrokerCount())
}

// pickSpare returns the broker that best joins the given replicas, or nil: one in the rack
// that they use least, and then the one with the fewest replicas.
func pickSpare(im *meta.Image, spares []*meta.Broker, replicas []int32, load map[int32]int) *meta.Broker {
	inRack := map[string]int{}
	for _, id := range replicas {
		inRack[im.Brokers[id].Rack]++
	}
	spares = slices.DeleteFunc(slices.Clone(spares), func(b *meta.Broker) bool { return slices.Contains(replicas, b.ID) })
	if len(spares) == 0 {
		return nil
	}
	return slices.MinFunc(spares, func(a, b *meta.Broker) int {
		return cmp.Or(cmp.Compare(inRack[a.Rack], inRack[b.Rack]), cmp.Compare(load[a.ID], load[b.ID]))
	})
}
