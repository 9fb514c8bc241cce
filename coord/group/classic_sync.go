package group

import (
	"bytes"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/internal/refusal"
)

// classic returns the group that a classic member names, or one that knows no member.
func (sh *shard) classic(id string) *classicGroup {
	if g := sh.groups[id]; g != nil {
		return g.classic
	}
	return newClassicGroup(sh.Coordinator, id)
}

// Sync takes in a SyncGroup, and answers it once the leader's assignment is there.
func (c *Coordinator) Sync(caller machine.Caller, req *kmsg.SyncGroupRequest, answer func(kmsg.Response)) bool {
	version := req.Version
	w := newWaiter(func(resp kmsg.SyncGroupResponse, err error) {
		if errors.Is(err, kerr.CoordinatorLoadInProgress) { // which clients do not expect here
			err = kerr.RebalanceInProgress
		}
		if err != nil {
			resp = kmsg.SyncGroupResponse{ErrorCode: refusal.Code(err)}
		}
		resp.Version = version
		answer(&resp)
	})
	switch {
	case version >= 5 && (req.ProtocolType == nil || req.Protocol == nil):
		w.fail(kerr.InconsistentGroupProtocol)
		return true
	case !validID(req.Group):
		w.fail(kerr.InvalidGroupID)
		return true
	}
	return machine.Start(caller, c.runtime, req.Group, func(sh *shard, s *machine.Step) error {
		g := sh.classic(req.Group)
		if g.state == stateCompleting && req.MemberID == g.leader { // it brings the assignment
			if !s.MayBlock && g.large() {
				return machine.ErrWouldBlock
			}
			if err := sh.allowGrowth(s, sh.groups[g.id]); err != nil {
				return err
			}
		}
		return g.sync(caller.Context, s, req, w)
	}, w.fail)
}

func (g *classicGroup) sync(client context.Context, s *machine.Step, req *kmsg.SyncGroupRequest, w waiter[kmsg.SyncGroupResponse]) error {
	m, err := g.current(req.MemberID, req.InstanceID, req.Generation)
	switch {
	case err != nil:
		return err
	case req.ProtocolType != nil && *req.ProtocolType != g.protocolType, req.Protocol != nil && *req.Protocol != g.protocol:
		return kerr.InconsistentGroupProtocol
	case g.state == statePreparing:
		return kerr.RebalanceInProgress
	}
	m.syncing.refuse(s, kerr.RebalanceInProgress)
	m.syncing, m.owesSync = w, false
	if g.state == stateStable {
		g.handOut(s, m)
	} else if m.id == g.leader {
		g.settle(s, req.GroupAssignment)
	}
	m.syncing.watch(client, g, m)
	return nil
}

// settle makes the group stable with the leader's assignment.
func (g *classicGroup) settle(s *machine.Step, assignments []kmsg.SyncGroupRequestGroupAssignment) {
	for _, m := range g.members {
		m.assignment = nil
	}
	for _, a := range assignments {
		if m := g.members[a.MemberID]; m != nil {
			m.assignment = bytes.Clone(a.MemberAssignment)
		}
	}
	g.enter(s, stateStable)
	g.save(s)
	g.log.Info("a group has rebalanced", "group", g.id, "generation", g.generation, "members", len(g.members))
	for _, m := range g.members {
		if m.syncing.waits() {
			g.handOut(s, m)
		}
	}
}

func (g *classicGroup) handOut(s *machine.Step, m *classicMember) {
	m.syncing.answer(s, kmsg.SyncGroupResponse{ProtocolType: new(g.protocolType), Protocol: new(g.protocol), MemberAssignment: m.assignment}, nil)
	g.keepAlive(s, m)
}

// Heartbeat answers a classic member's heartbeat.
func (c *Coordinator) Heartbeat(caller machine.Caller, req *kmsg.HeartbeatRequest, answer func(kmsg.Response)) bool {
	done := func(err error) {
		if errors.Is(err, kerr.CoordinatorLoadInProgress) { // its session starts when the load ends
			err = nil
		}
		answer(&kmsg.HeartbeatResponse{Version: req.Version, ErrorCode: refusal.Code(err)})
	}
	if !validID(req.Group) {
		done(kerr.InvalidGroupID)
		return true
	}
	return machine.Start(caller, c.runtime, req.Group, func(sh *shard, s *machine.Step) error {
		g := sh.classic(req.Group)
		m, err := g.current(req.MemberID, req.InstanceID, req.Generation)
		if err != nil {
			return err
		}
		if g.keepAlive(s, m); g.state == statePreparing {
			return kerr.RebalanceInProgress
		}
		return nil
	}, done)
}

// Leave removes members from a classic group, and answers for each.
func (c *Coordinator) Leave(ctx context.Context, id string, members []kmsg.LeaveGroupRequestMember) ([]kmsg.LeaveGroupResponseMember, error) {
	if !validID(id) {
		return nil, kerr.InvalidGroupID
	}
	var results []kmsg.LeaveGroupResponseMember
	err := c.do(ctx, id, func(sh *shard, s *machine.Step) error {
		g := sh.classic(id)
		before := len(g.members)
		for _, m := range members {
			results = append(results, kmsg.LeaveGroupResponseMember{
				MemberID: m.MemberID, InstanceID: m.InstanceID, ErrorCode: refusal.Code(g.leave(s, m.MemberID, m.InstanceID)),
			})
		}
		if len(g.members) < before {
			g.rebalance(s, "a member has left")
		}
		g.tryCompleteJoin(s)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

func (g *classicGroup) leave(s *machine.Step, id string, instance *string) error {
	if g.uninvite(id) {
		return nil
	}
	if id == "" && instance != nil && g.static[*instance] != nil { // an operator knows only the instance id
		id = g.static[*instance].id
	}
	m, err := g.member(id, instance)
	if err == nil {
		g.take(s, m, kerr.UnknownMemberID)
	}
	return err
}
