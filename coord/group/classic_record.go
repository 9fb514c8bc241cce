package group

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/machine"
)

// classicVersion is the version of a classic group's record that Kafka writes.
const classicVersion = 3

// save records a group that is empty or stable.
func (g *classicGroup) save(s *machine.Step) {
	v := kmsg.GroupMetadataValue{Version: classicVersion, ProtocolType: g.protocolType, Generation: g.generation, CurrentStateTimestamp: g.changedMs}
	if len(g.members) > 0 {
		v.Protocol, v.Leader = &g.protocol, &g.leader
	}
	for _, m := range g.sortedMembers() {
		v.Members = append(v.Members, kmsg.GroupMetadataValueMember{
			MemberID: m.id, InstanceID: m.instance, ClientID: m.client.ID, ClientHost: m.client.Host,
			RebalanceTimeoutMillis: m.rebalanceTimeoutMs, SessionTimeoutMillis: m.sessionTimeoutMs,
			Subscription: m.metadata(g.protocol), Assignment: m.assignment,
		})
	}
	s.Write(key{kind: kindClassicGroup, group: g.id}.with(v.AppendTo(nil)))
}

func (sh *shard) applyClassic(g *group, value []byte) error {
	switch {
	case value == nil:
		for _, timer := range g.classic.invited {
			timer.Stop()
		}
		g.classic = newClassicGroup(sh.Coordinator, g.id)
		sh.forget(g)
		return nil
	case sh.loaded: // the record was made from the group in memory
		return nil
	}
	var v kmsg.GroupMetadataValue
	if err := v.ReadFrom(bytes.Clone(value)); err != nil {
		return err
	}
	c := newClassicGroup(sh.Coordinator, g.id)
	c.protocolType, c.protocol, c.leader = v.ProtocolType, text(v.Protocol), text(v.Leader)
	c.generation, c.changedMs = v.Generation, v.CurrentStateTimestamp
	for _, m := range v.Members {
		c.state = stateStable
		c.put(&classicMember{
			id: m.MemberID, instance: m.InstanceID, client: Client{ID: m.ClientID, Host: m.ClientHost},
			rebalanceTimeoutMs: m.RebalanceTimeoutMillis, sessionTimeoutMs: m.SessionTimeoutMillis,
			protocols: []protocol{{c.protocol, m.Subscription}}, assignment: m.Assignment,
		})
	}
	c.readTopics()
	g.classic = c
	return nil
}

// resume takes up a group that has been loaded.
func (g *classicGroup) resume(s *machine.Step) {
	for _, m := range g.members {
		g.keepAlive(s, m)
	}
	if len(g.members) > g.settings.MaxClassicMembers {
		g.rebalance(s, "the group is larger than group.max.size")
	}
}
