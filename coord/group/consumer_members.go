package group

import (
	"github.com/weir-mq/weir/coord/machine"
)

// resume takes up a group that has been loaded.
func (g *consumerGroup) resume(s *machine.Step) {
	for _, m := range g.members {
		g.keepAlive(s, m)
		g.watchRevocation(s, m)
	}
}

func (g *consumerGroup) keepAlive(s *machine.Step, m *consumerMember) {
	if timeout := g.timing().SessionTimeout; !m.session.Postpone(s.Now.Add(timeout)) {
		m.session.Stop()
		m.session = s.After(timeout, g.expel(m, "its session has ended"))
	}
}

// watchRevocation gives a member that must give partitions up its rebalance timeout to do so.
func (g *consumerGroup) watchRevocation(s *machine.Step, m *consumerMember) {
	if m.revocation.Stop(); m.progress == unrevoked {
		m.revocation = s.After(millis(m.rebalanceTimeoutMs), g.expel(m, "it did not give up its partitions in time"))
	}
}

func (g *consumerGroup) expel(m *consumerMember, reason string) func(*machine.Step) {
	return func(s *machine.Step) {
		g.log.Info("removing a member from its group", "group", g.id, "member", m.id, "reason", reason)
		g.remove(s, m)
	}
}

// remove frees a member's partitions for the others.
func (g *consumerGroup) remove(s *machine.Step, m *consumerMember) {
	g.erase(s, m)
	if g.raiseEpoch(s); len(g.members) == 0 {
		s.Write(g.protocol.targetEpochRecord(g.id, g.epoch))
	}
}

func (g *consumerGroup) erase(s *machine.Step, m *consumerMember) {
	s.Write(g.key(kindHolding, m.id).tombstone(), g.key(kindTarget, m.id).tombstone(), g.key(kindMember, m.id).tombstone())
}

// suspend keeps a static member's partitions for it until its session ends. Its successor starts
// from epoch 0, so they count as assigned then.
func (g *consumerGroup) suspend(s *machine.Step, m *consumerMember) {
	h := holding{epoch: epochAway, previousEpoch: m.previousEpoch, assigned: grants{}}
	for p := range m.assigned {
		h.assigned[p] = epochJoin
	}
	s.Write(g.key(kindHolding, m.id).with(h.encode(g.protocol)))
	g.watchRevocation(s, m)
}

// succeed gives all that a suspended member has to the one that comes back under the given id.
func (g *consumerGroup) succeed(s *machine.Step, old *consumerMember, id string) *consumerMember {
	if namesake := g.members[id]; namesake != nil && namesake != old {
		g.remove(s, namesake)
	}
	records := []machine.Record{
		g.key(kindMember, id).with(old.profile.encode(g.protocol)),
		g.key(kindTarget, id).with(encodeTarget(g.targets[old.id])),
		g.key(kindHolding, id).with(holding{assigned: old.assigned}.encode(g.protocol)),
	}
	g.erase(s, old)
	s.Write(records...)
	return g.members[id]
}
