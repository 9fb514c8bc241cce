package group

import (
	"fmt"
	"slices"
	"unique"

	"github.com/twmb/franz-go/pkg/kbin"
)

// applyConsumer takes the records in any order, since compaction keeps only the last of each key.
func (sh *shard) applyConsumer(owner *group, k key, value []byte) error {
	if value == nil {
		if owner.consumer != nil && k.kind == kindGroupEpoch {
			owner.consumer = nil
			sh.forget(owner)
		} else if owner.consumer != nil {
			owner.consumer.applyTombstone(k)
		}
		return nil
	}
	if owner.consumer == nil {
		owner.consumer = newConsumerGroup(sh.Coordinator, owner.id, k.protocol())
	}
	g, r := owner.consumer, &kbin.Reader{Src: value}
	if version := r.Int16(); version != 0 {
		return fmt.Errorf("a record of kind %d has the unknown version %d", k.kind, version)
	}
	switch k.kind {
	case kindGroupEpoch:
		g.epoch, g.topicsHash = g.protocol.readEpoch(r)
	case kindTargetEpoch:
		g.targetEpoch = r.Int32()
	case kindTarget:
		g.targets[k.member] = readPartitions(r).sorted()
	case kindMember:
		g.setProfile(g.ensure(k.member), readProfile(r, g.protocol))
	case kindHolding:
		g.setHolding(g.ensure(k.member), readHolding(r, g.protocol))
	}
	return r.Complete()
}

func (g *consumerGroup) applyTombstone(k key) {
	switch m := g.members[k.member]; {
	case k.kind == kindTargetEpoch:
		g.targetEpoch = 0
	case k.kind == kindTarget:
		delete(g.targets, k.member)
	case m == nil:
	case k.kind == kindHolding:
		g.setHolding(m, holding{})
	case k.kind == kindMember:
		g.setHolding(m, holding{})
		g.setProfile(m, profile{})
		m.session.Stop()
		m.revocation.Stop()
		delete(g.members, m.id)
	}
}

func (g *consumerGroup) ensure(id string) *consumerMember {
	if g.members[id] == nil {
		g.members[id] = &consumerMember{id: id}
		g.setProfile(g.members[id], profile{})
	}
	return g.members[id]
}

func (g *consumerGroup) setProfile(m *consumerMember, p profile) {
	if g.static[m.instance] == m {
		delete(g.static, m.instance)
	}
	if p.instance != "" {
		g.static[p.instance] = m
	}
	wanted := []string{p.regex, "", ""}
	if p.client.Principal != "" { // what an expression comes to depends on who asks
		wanted[1], wanted[2] = p.client.Principal, p.client.Host
	}
	m.profile, m.subscription = p, unique.Make(fmt.Sprintf("%q", slices.Concat(p.topics, wanted)))
	g.resolved.topics = nil
}

func (g *consumerGroup) setHolding(m *consumerMember, h holding) {
	count := func(partitions grants, change int) {
		for p := range partitions {
			if g.holders[p] += change; g.holders[p] == 0 {
				delete(g.holders, p)
			}
		}
	}
	count(m.assigned, -1)
	count(m.revoking, -1)
	m.holding = h
	count(m.assigned, 1)
	count(m.revoking, 1)
}
