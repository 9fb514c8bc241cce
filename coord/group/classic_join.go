package group

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/internal/refusal"
)

const (
	// maxClassicBytes bounds what a group's members say of themselves, which goes into one
	// record and into the leader's reply.
	maxClassicBytes = 32 << 20
	// maxInvited bounds the ids that a group has handed out and not yet seen again.
	maxInvited = 10000
	// maxIDPrefixRunes bounds the part of a member's id that the client chooses.
	maxIDPrefixRunes = 1024
)

// A join is a JoinGroup.
type join struct {
	*classicMember // as it would be; its id is empty if it has none yet
	version        int16
	protocolType   string
	waiter         waiter[kmsg.JoinGroupResponse]
}

// Join takes in a JoinGroup, and answers it when the rebalance lets it.
func (c *Coordinator) Join(caller machine.Caller, client Client, req *kmsg.JoinGroupRequest, answer func(kmsg.Response)) bool {
	version, claimedID := req.Version, req.MemberID
	j, err := c.newJoin(client, req)
	w := newWaiter(func(resp kmsg.JoinGroupResponse, err error) {
		if err != nil {
			resp = kmsg.JoinGroupResponse{ErrorCode: refusal.Code(err), Generation: -1, MemberID: claimedID}
			switch {
			case errors.Is(err, kerr.MemberIDRequired):
				resp.MemberID = j.id
			case errors.Is(err, kerr.GroupMaxSizeReached):
				resp.MemberID = ""
			}
			if version < 7 { // it cannot be null
				resp.Protocol = new("")
			}
		}
		resp.Version = version
		answer(&resp)
	})
	if err != nil {
		w.fail(err)
		return true
	}
	j.waiter = w
	return machine.Start(caller, c.runtime, req.Group, func(sh *shard, s *machine.Step) error {
		err := sh.join(s, req.Group, j)
		if err == nil {
			j.joining.watch(caller.Context, sh.classic(req.Group), j.classicMember)
		}
		return err
	}, w.fail)
}

func (c *Coordinator) newJoin(client Client, req *kmsg.JoinGroupRequest) (*join, error) {
	switch session := millis(req.SessionTimeoutMillis); {
	case !validID(req.Group):
		return nil, kerr.InvalidGroupID
	case session < c.settings.MinSessionTimeout || session > c.settings.MaxSessionTimeout:
		return nil, kerr.InvalidSessionTimeout
	case tooLong(text(req.InstanceID), req.ProtocolType):
		return nil, kerr.InvalidRequest
	}
	m := &classicMember{
		id: req.MemberID, instance: req.InstanceID, client: client,
		sessionTimeoutMs: req.SessionTimeoutMillis, rebalanceTimeoutMs: req.RebalanceTimeoutMillis,
	}
	if req.Version == 0 {
		m.rebalanceTimeoutMs = m.sessionTimeoutMs
	}
	seen := map[string]bool{}
	for _, p := range req.Protocols {
		if tooLong(p.Name) {
			return nil, kerr.InvalidRequest
		}
		if !seen[p.Name] {
			seen[p.Name], m.protocols = true, append(m.protocols, protocol{p.Name, bytes.Clone(p.Metadata)})
		}
	}
	return &join{classicMember: m, version: req.Version, protocolType: req.ProtocolType}, nil
}

// join refuses the request, or sees to it that its waiter is answered.
func (sh *shard) join(s *machine.Step, id string, j *join) error {
	if g := sh.groups[id]; !s.MayBlock && (g == nil || g.consumer != nil || g.classic.large()) {
		return machine.ErrWouldBlock
	}
	if err := sh.allowGrowth(s, sh.groups[id]); err != nil {
		return err
	}
	sh.scale.written += memberBytes + j.size()
	switch g := sh.groups[id]; {
	case g != nil && g.consumer == nil:
		return g.classic.join(s, j)
	case g.shares(), g != nil && !g.empty():
		return kerr.InconsistentGroupProtocol
	case j.id != "":
		return kerr.UnknownMemberID
	case g != nil:
		g.dissolve(s)
	}
	g := sh.ensure(id).classic
	g.enter(s, stateEmpty)
	g.save(s)
	return g.join(s, j)
}

func (g *classicGroup) join(s *machine.Step, j *join) error {
	old := g.members[j.id]
	if j.id == "" && j.instance != nil {
		old = g.static[*j.instance]
	}
	switch {
	case !g.hasRoom(j, old):
		// One that the rebalance has no room for must not hold it up.
		if g.uninvite(j.id); old != nil && g.state == statePreparing {
			g.take(s, old, kerr.GroupMaxSizeReached)
		}
		g.tryCompleteJoin(s)
		return kerr.GroupMaxSizeReached
	case !g.supports(j):
		return kerr.InconsistentGroupProtocol
	case j.id == "":
		return g.joinWithoutID(s, j, old)
	case j.instance == nil && g.uninvite(j.id):
		g.admit(s, j)
		return nil
	}
	if _, err := g.member(j.id, j.instance); err != nil {
		return err
	}
	// A member that asks again for the same has lost its reply. But the leader of a stable group
	// joins to have the assignment made again, as when a topic has grown.
	if old.sameProtocols(j.classicMember) && (g.state == stateCompleting || g.state == stateStable && old.id != g.leader) {
		j.waiter.answer(s, g.joinReply(old), nil)
		return nil
	}
	g.replace(s, old, j, kerr.RebalanceInProgress)
	g.await(j)
	g.rebalance(s, "a member has joined again")
	return nil
}

// hasRoom says whether the group can take a member, which replaces old unless that is nil.
func (g *classicGroup) hasRoom(j *join, old *classicMember) bool {
	size, count, counted := g.bytes+j.size(), len(g.members), old != nil
	if old != nil {
		size -= old.size()
	}
	if g.state == statePreparing { // those who do not come back will be dropped
		count, counted = g.joined, old != nil && old.joining.waits()
	}
	return size <= maxClassicBytes && (counted || count < g.settings.MaxClassicMembers)
}

// supports says whether the member has a protocol in common with all the others.
func (g *classicGroup) supports(j *join) bool {
	if g.state == stateEmpty {
		return j.protocolType != "" && len(j.protocols) > 0
	}
	return j.protocolType == g.protocolType && slices.ContainsFunc(j.protocols, func(p protocol) bool { return g.support[p.name] == len(g.members) })
}

// joinWithoutID gives a member its id. If it is a static one that has restarted, old is its past self.
func (g *classicGroup) joinWithoutID(s *machine.Step, j *join, old *classicMember) error {
	j.id = newMemberID(j.classicMember)
	switch {
	case old != nil:
		g.restart(s, j, old)
	case j.instance != nil || j.version < 4:
		g.admit(s, j)
	case len(g.invited) >= maxInvited:
		return kerr.CoordinatorNotAvailable
	default:
		id := j.id
		g.invited[id] = s.After(millis(j.sessionTimeoutMs), func(s *machine.Step) {
			g.uninvite(id)
			g.tryCompleteJoin(s)
		})
		return kerr.MemberIDRequired
	}
	return nil
}

// newMemberID follows Kafka's form, by which clients tell a static leader from its id.
func newMemberID(m *classicMember) string {
	prefix := m.client.ID
	if m.instance != nil {
		prefix = *m.instance
	}
	var b [16]byte
	_, _ = rand.Read(b[:]) // it never fails
	return fmt.Sprintf("%.*s-%x-%x-%x-%x-%x", maxIDPrefixRunes, prefix, b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// uninvite withdraws an id, and says whether it had been handed out.
func (g *classicGroup) uninvite(id string) bool {
	timer, invited := g.invited[id]
	timer.Stop()
	delete(g.invited, id)
	return invited
}

// admit adds a new member.
func (g *classicGroup) admit(s *machine.Step, j *join) {
	if len(g.members) == 0 {
		g.protocolType, g.leader = j.protocolType, j.id
	}
	j.newcomer, g.grew = true, g.gathering
	g.put(j.classicMember)
	g.await(j)
	g.keepAlive(s, j.classicMember)
	g.rebalance(s, "a member has joined")
}

// replace puts a member in the place of its past self, whose waiting requests it refuses.
func (g *classicGroup) replace(s *machine.Step, old *classicMember, j *join, why error) {
	j.instance, j.assignment, j.newcomer, j.owesSync = old.instance, old.assignment, old.newcomer, old.owesSync
	if g.leader == old.id {
		g.leader = j.id
	}
	g.take(s, old, why)
	g.put(j.classicMember)
	g.keepAlive(s, j.classicMember)
}

// await has the request answered when the join phase ends.
func (g *classicGroup) await(j *join) {
	j.joining = j.waiter
	g.joined++
}

// restart gives a static member its place back, without a rebalance if the group is stable.
func (g *classicGroup) restart(s *machine.Step, j *join, old *classicMember) {
	oldLeader := g.leader
	g.replace(s, old, j, kerr.FencedInstanceID)
	if g.state != stateStable || g.vote() != g.protocol {
		g.await(j)
		g.rebalance(s, "a static member has restarted")
		return
	}
	g.save(s)
	// A stable group takes no new assignment. A leader that cannot be told so is not told that it leads.
	reply := g.joinReply(j.classicMember)
	if j.version >= 9 {
		reply.SkipAssignment = g.leader == j.id
	} else {
		reply.LeaderID, reply.Members = oldLeader, nil
	}
	j.waiter.answer(s, reply, nil)
}

func (g *classicGroup) joinReply(to *classicMember) kmsg.JoinGroupResponse {
	reply := kmsg.JoinGroupResponse{
		Generation: g.generation, ProtocolType: new(g.protocolType), Protocol: new(g.protocol), LeaderID: g.leader, MemberID: to.id,
	}
	if to.id == g.leader {
		for _, m := range g.sortedMembers() {
			reply.Members = append(reply.Members, kmsg.JoinGroupResponseMember{MemberID: m.id, InstanceID: m.instance, ProtocolMetadata: m.metadata(g.protocol)})
		}
	}
	return reply
}
