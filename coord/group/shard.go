package group

import (
	"github.com/weir-mq/weir/coord/machine"
)

// A shard holds the groups of one partition of __consumer_offsets.
type shard struct {
	*Coordinator
	groups map[string]*group
	// transactions has, for each producer, the ids of the groups in which it has pending offsets.
	transactions map[int64]map[string]bool
	loaded       bool
	scale        scale
	lastKey      key // that was applied
}

// A group speaks the consumer or the share protocol if consumer is set, and classic is then empty. One
// that only stores offsets is a classic group that never had a member.
type group struct {
	id       string
	classic  *classicGroup
	consumer *consumerGroup
	offsets  offsets
	pending  map[int64]offsets // by producer, until its transaction ends
}

func newShard(c *Coordinator) *shard {
	return &shard{Coordinator: c, groups: map[string]*group{}, transactions: map[int64]map[string]bool{}}
}

// ensure returns a group, which it makes if need be.
func (sh *shard) ensure(id string) *group {
	g := sh.groups[id]
	if g == nil {
		g = &group{id: id, classic: newClassicGroup(sh.Coordinator, id), offsets: offsets{}, pending: map[int64]offsets{}}
		sh.groups[id] = g
	}
	return g
}

// forget follows the tombstone of a group's own record. Its offsets outlive a change of protocol.
func (sh *shard) forget(g *group) {
	if g.consumer == nil && len(g.offsets) == 0 && len(g.pending) == 0 {
		delete(sh.groups, g.id)
	}
}

func (g *group) empty() bool {
	if g.consumer != nil {
		return len(g.consumer.members) == 0
	}
	return g.classic.state == stateEmpty
}

// subscribesTo says whether a member may be reading the topic.
func (g *group) subscribesTo(topic string) bool {
	if g.consumer != nil {
		return g.consumer.subscribesTo(topic)
	}
	return g.classic.subscribesTo(topic)
}

// dissolve writes the tombstones of an empty group's own records.
func (g *group) dissolve(s *machine.Step) {
	if g.consumer != nil {
		s.Write(g.consumer.key(kindTargetEpoch, "").tombstone(), g.consumer.key(kindGroupEpoch, "").tombstone())
	} else {
		s.Write(key{kind: kindClassicGroup, group: g.id}.tombstone())
	}
}

// Apply implements machine.State.
func (sh *shard) Apply(r machine.Record, at machine.Origin) error {
	sh.scale.written += offsetBytes + len(r.Key) + len(r.Value)
	k, known, err := parseKey(r.Key, sh.lastKey)
	sh.lastKey = k
	if err != nil || !known || r.Value == nil && sh.groups[k.group] == nil {
		return err
	}
	switch g := sh.ensure(k.group); k.kind {
	case kindOffset:
		return sh.applyOffset(g, k.topicPartition, r.Value, at)
	case kindClassicGroup:
		return sh.applyClassic(g, r.Value)
	default:
		return sh.applyConsumer(g, k, r.Value)
	}
}

// Loaded implements machine.State. Every member gets a whole session in which to find its new
// coordinator.
func (sh *shard) Loaded(s *machine.Step) {
	sh.loaded = true
	for _, g := range sh.groups {
		g.classic.resume(s)
		if g.consumer != nil {
			g.consumer.resume(s)
		}
	}
	sh.dropOrphans(s)
	s.After(sh.settings.OffsetsRetentionCheckInterval, sh.expire)
}

// Dropped implements machine.State.
func (sh *shard) Dropped() {
	for _, g := range sh.groups {
		for _, m := range g.classic.members {
			m.joining.abandon()
			m.syncing.abandon()
		}
	}
}
