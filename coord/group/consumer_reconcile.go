package group

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir-mq/weir/coord/group/assign"
	"github.com/weir-mq/weir/coord/machine"
)

var assignors = map[string]func([]assign.Member) [][]assign.Partition{
	"uniform": assign.Uniform, "range": assign.Range, shareAssignor: assign.Shared,
}

// assignor returns the name that most members ask for. Ties go by the order of the setting.
func (g *consumerGroup) assignor() string {
	if g.protocol == shareProtocol {
		return shareAssignor
	}
	votes := map[string]int{}
	for _, m := range g.members {
		votes[m.assignor]++
	}
	return slices.MaxFunc(g.settings.Assignors, func(a, b string) int { return cmp.Compare(votes[a], votes[b]) })
}

// topicsChanged says whether a subscribed topic has come, gone or grown since the epoch was raised.
func (g *consumerGroup) topicsChanged() bool {
	if g.hashedAt == g.catalog.Load().shape {
		return false
	}
	r := g.resolve()
	g.hashedAt = r.shape
	return r.hash() != g.topicsHash
}

func (g *consumerGroup) raiseEpoch(s *machine.Step) {
	s.Write(g.protocol.epochRecord(g.id, g.epoch+1, g.resolve().hash()))
}

// retarget computes the target for the group's epoch, and records the parts that have changed.
func (g *consumerGroup) retarget(s *machine.Step) {
	// Static members come first and by instance id, so that a restart does not move their ranges.
	members := slices.SortedFunc(maps.Values(g.members), func(a, b *consumerMember) int {
		if a.instance == "" || b.instance == "" {
			return cmp.Or(cmp.Compare(b.instance, a.instance), cmp.Compare(a.id, b.id))
		}
		return cmp.Compare(a.instance, b.instance)
	})
	resolved, input := g.resolve(), make([]assign.Member, len(members))
	if resolved.hash() != g.topicsHash { // the topics have changed during this step
		s.Write(g.protocol.epochRecord(g.id, g.epoch+1, resolved.hash()))
	}
	for i, m := range members {
		input[i] = assign.Member{Subscription: resolved.subscriptions[m.subscription], Previous: g.targets[m.id]}
	}
	for i, target := range assignors[g.assignor()](input) {
		if !slices.Equal(target, input[i].Previous) {
			s.Write(g.key(kindTarget, members[i].id).with(encodeTarget(target)))
			s.MayCut() // until its epoch is recorded, a successor computes the target again
		}
	}
	s.Write(g.protocol.targetEpochRecord(g.id, g.epoch))
	g.assignedAt = s.Now
	g.log.Debug("a group has a new assignment", "group", g.id, "epoch", g.epoch, "members", len(members))
}

// reconcile moves a member one step toward its target, and says whether its partitions have changed.
func (g *consumerGroup) reconcile(s *machine.Step, m *consumerMember, hb *heartbeat) bool {
	old, next := m.holding, g.nextHolding(m, hb)
	moved := !maps.Equal(next.assigned, old.assigned)
	// As in Kafka, a member that waits for partitions gives up its previous epoch by using the present one.
	confirmed := next.progress == unreleased && next.previousEpoch != old.previousEpoch
	if moved || confirmed || next.epoch != old.epoch || next.progress != old.progress || !maps.Equal(next.revoking, old.revoking) {
		s.Write(g.key(kindHolding, m.id).with(next.encode(g.protocol)))
		g.watchRevocation(s, m)
	}
	return moved
}

// nextHolding first takes from a member what is no longer its own. Only when it has confirmed that
// does its epoch rise, and does it get those of its new partitions that no other member holds.
func (g *consumerGroup) nextHolding(m *consumerMember, hb *heartbeat) holding {
	subscribed, target := g.resolve().subscriptions[m.subscription].Topics, g.targets[m.id]
	next := holding{epoch: m.epoch, previousEpoch: m.epoch, progress: unrevoked, assigned: grants{}, revoking: grants{}}
	// While it is busy giving partitions up, it is asked for no more than those it has unsubscribed from.
	busy := hb.mayOwn(m.revoking)
	if busy {
		maps.Copy(next.revoking, m.revoking)
	}
	for p, since := range m.assigned {
		_, wanted := slices.BinarySearchFunc(target, p, assign.Partition.Compare)
		if subscribed[p.Topic] > 0 && (wanted || busy) {
			next.assigned[p] = since
		} else {
			next.revoking[p] = since
		}
	}
	if hb.mayOwn(next.revoking) {
		return next
	}
	next.epoch, next.progress, next.revoking = g.targetEpoch, settled, nil
	for _, p := range target {
		_, kept := next.assigned[p]
		_, released := m.revoking[p]
		switch {
		case kept || subscribed[p.Topic] == 0:
		case g.holders[p] > 0 && !released && g.protocol != shareProtocol:
			next.progress = unreleased
		default:
			next.assigned[p] = next.epoch
		}
	}
	return next
}

// mayOwn says whether the member may still be reading one of the partitions.
func (hb *heartbeat) mayOwn(partitions grants) bool {
	if hb.Topics == nil {
		return len(partitions) > 0
	}
	return hb.ownsAny(func(p assign.Partition) bool {
		_, found := partitions[p]
		return found
	})
}

// ownsOnly says whether the member is known to read nothing but the partitions.
func (hb *heartbeat) ownsOnly(partitions grants) bool {
	return hb.Topics != nil && !hb.ownsAny(func(p assign.Partition) bool {
		_, found := partitions[p]
		return !found
	})
}

func (hb *heartbeat) ownsAny(test func(assign.Partition) bool) bool {
	for _, t := range hb.Topics {
		for _, index := range t.Partitions {
			if test(assign.Partition{Topic: t.TopicID, Index: index}) {
				return true
			}
		}
	}
	return false
}
