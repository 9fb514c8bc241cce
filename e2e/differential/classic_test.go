//go:build e2e

package differential

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A classicGroup has at most two members. With more, Kafka's choice of a new leader follows the
// hashes of their random ids.
type classicGroup struct {
	*group
	protocolType string
}

// playClassicGroup takes a group through its states, and in each sends requests that do not move it on.
func playClassicGroup(s *sequence) {
	classicGroup{newGroup(s), pick(s, "consumer", "consumer", "connect")}.play(4)
}

// play starts and ends with no members.
func (g classicGroup) play(rounds int) {
	for range rounds {
		g.pester(false)
		leader := g.newMember("a")
		g.join(leader)()
		g.pester(true)
		g.sync(leader, leader)()
		g.pester(true)

		second := g.newMember("b")
		joined := g.join(second)
		g.awaitRebalance()
		g.pester(true)
		if g.oneIn(4) {
			g.leave(*leader)
			joined()
			g.sync(second, second)()
		} else {
			g.join(leader)()
			joined()
			g.syncBoth(leader, second)
			g.rejoin(leader, second)
			g.leave(*leader)
		}
		g.pester(true)
		g.leave(*second)
	}
}

func (g classicGroup) newMember(instance string) *member {
	m := &member{}
	if g.oneIn(3) {
		m.instance = &instance
	}
	return m
}

func (g classicGroup) joinRequest(m member) *kmsg.JoinGroupRequest {
	req := deal[kmsg.JoinGroupRequest](g.sequence)
	if m.instance != nil {
		req.Version = max(req.Version, 5)
	}
	req.Group, req.MemberID, req.InstanceID, req.ProtocolType = g.id, m.id, m.instance, g.protocolType
	req.SessionTimeoutMillis, req.RebalanceTimeoutMillis = longMs, longMs
	subscription := (&kmsg.ConsumerMemberMetadata{Topics: []string{g.topics[0].name}}).AppendTo(nil)
	req.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription}, {Name: "sticky", Metadata: subscription}}
	return req
}

// join starts a member's JoinGroup. The function that it returns waits for the answer.
func (g classicGroup) join(m *member) (finish func()) {
	req := g.joinRequest(*m)
	if m.id == "" && m.instance == nil && req.Version >= 4 {
		resp := send[*kmsg.JoinGroupResponse](g.sequence, req)
		if resp.ErrorCode != kerr.MemberIDRequired.Code {
			g.t.Fatalf("a new member got %s", show(resp))
		}
		req.MemberID = resp.MemberID
	}
	answer := start[*kmsg.JoinGroupResponse](g.sequence, req)
	return func() {
		resp := answer()
		check(g.t, kerr.ErrorForCode(resp.ErrorCode))
		if m.id != resp.MemberID {
			g.members = append(g.members, m)
		}
		m.id, m.generation = resp.MemberID, resp.Generation
	}
}

// rejoin has the members of a stable group come back in some of the ways that clients do.
func (g classicGroup) rejoin(leader, follower *member) {
	for _, m := range []*member{leader, follower} {
		if m.instance != nil { // a restart, which fences the old id and needs no rebalance
			g.members = append(g.members, new(*m))
			m.id = ""
			g.join(m)()
			g.sync(m)()
			g.pester(true)
		}
	}
	if g.oneIn(2) { // a follower that has not changed gets the same generation
		g.join(follower)()
	}
	if g.oneIn(2) { // the leader's word is enough for a new one
		joined := g.join(leader)
		g.awaitRebalance()
		g.join(follower)()
		joined()
		g.syncBoth(leader, follower)
	}
}

func (g classicGroup) awaitRebalance() {
	g.awaitBoth("the group rebalances", func(c *conn) bool {
		return ask[*kmsg.DescribeGroupsResponse](c, &kmsg.DescribeGroupsRequest{Groups: []string{g.id}}).Groups[0].State == "PreparingRebalance"
	})
}

func (g classicGroup) syncRequest(m member) *kmsg.SyncGroupRequest {
	req := deal[kmsg.SyncGroupRequest](g.sequence)
	req.Group, req.MemberID, req.InstanceID, req.Generation = g.id, m.id, m.instance, m.generation
	req.ProtocolType, req.Protocol = &g.protocolType, new("range")
	return req
}

// sync starts a member's SyncGroup, with assignments for some.
func (g classicGroup) sync(m *member, assigned ...*member) func() *kmsg.SyncGroupResponse {
	req := g.syncRequest(*m)
	for i, to := range assigned {
		assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: g.topics[0].name, Partitions: []int32{int32(i)}}}}
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{
			MemberID: mostly(g.sequence, to.id, "stranger"), MemberAssignment: assignment.AppendTo(nil),
		})
	}
	return start[*kmsg.SyncGroupResponse](g.sequence, req)
}

func (g classicGroup) syncBoth(leader, follower *member) {
	synced := g.sync(follower)
	g.pester(true)
	g.sync(leader, leader, follower)()
	synced()
	g.pester(true)
}

func (g classicGroup) leave(m member) {
	req := deal[kmsg.LeaveGroupRequest](g.sequence)
	req.Group, req.MemberID = g.id, m.id
	if m.instance != nil && g.oneIn(2) {
		m.id = "" // as an operator removes a static member
	}
	req.Members = []kmsg.LeaveGroupRequestMember{{MemberID: m.id, InstanceID: m.instance}}
	if g.oneIn(4) {
		req.Members = append(req.Members, kmsg.LeaveGroupRequestMember{MemberID: "another stranger"})
	}
	g.probe(req)
}

// pester sends requests that are answered at once and change no membership.
func (g classicGroup) pester(hasMembers bool) {
	g.run(8, g.heartbeat, g.heartbeat, g.commitOffsets, g.commitOffsets, g.fetchOffsets, g.deleteOffsets, g.describe, g.describe, g.list, g.delete,
		g.describeConsumers, g.badSync, func() { g.badJoin(hasMembers) }, func() { g.leave(member{id: "stranger", instance: pick(g.sequence, nil, new("stranger"))}) })
}

func (g classicGroup) heartbeat() {
	req, m := deal[kmsg.HeartbeatRequest](g.sequence), g.anyMember()
	req.Group, req.MemberID, req.InstanceID, req.Generation = mostly(g.sequence, g.anyID(), ""), m.id, m.instance, m.generation
	g.probe(req)
}

func (g classicGroup) badSync() {
	req := g.syncRequest(g.anyMember())
	switch fault := g.IntN(4); {
	case fault == 0:
		req.Group = pick(g.sequence, "", g.name("unknown"))
	case fault == 1:
		req.MemberID = "stranger"
	case fault == 2 && req.Version >= 5:
		req.Protocol = pick(g.sequence, nil, new("other"))
	default:
		req.Generation += 100
	}
	g.probe(req)
}

func (g classicGroup) badJoin(hasMembers bool) {
	req := g.joinRequest(member{})
	switch fault := g.IntN(6); {
	case fault == 0:
		req.Group = ""
	case fault == 1:
		req.SessionTimeoutMillis = pick[int32](g.sequence, 5999, 1_800_001, -1)
	case fault == 2 && hasMembers:
		req.ProtocolType = pick(g.sequence, "", "other")
	case fault == 3 && hasMembers:
		req.Protocols = pick(g.sequence, nil, []kmsg.JoinGroupRequestProtocol{{Name: "other"}})
	default:
		req.Group, req.MemberID, req.InstanceID = g.anyID(), "stranger", pick(g.sequence, nil, nil, new("a"), new("stranger"))
		if !hasMembers { // Kafka would drop an empty consumer group before it refused
			req.Group = g.name("unknown")
		}
	}
	g.probe(req)
}
