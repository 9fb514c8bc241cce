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

// doClassic runs a handler for a request from a member of a classic group.
func (c *Coordinator) doClassic(ctx context.Context, id string, handle func(*shard, *classicGroup, *machine.Step) error) error {
	if !validID(id) {
		return kerr.InvalidGroupID
	}
	return c.do(ctx, id, func(sh *shard, s *machine.Step) error {
		if g := sh.groups[id]; g != nil {
			return handle(sh, g.classic, s)
		}
		return handle(sh, newClassicGroup(c, id), s) // it knows no member
	})
}

// Sync takes in a SyncGroup. The function that it returns waits for the leader's assignment, and
// does not use req.
func (c *Coordinator) Sync(ctx context.Context, req *kmsg.SyncGroupRequest) func() *kmsg.SyncGroupResponse {
	w, version := newWaiter[kmsg.SyncGroupResponse](), req.Version
	err := error(kerr.InconsistentGroupProtocol)
	if version < 5 || req.ProtocolType != nil && req.Protocol != nil { // from v5 on, both must be named
		err = c.doClassic(ctx, req.Group, func(sh *shard, g *classicGroup, s *machine.Step) error {
			if g.state == stateCompleting && req.MemberID == g.leader { // it brings the assignment
				if err := sh.allowGrowth(s, sh.groups[g.id]); err != nil {
					return err
				}
			}
			return g.sync(s, req, w)
		})
	}
	if errors.Is(err, kerr.CoordinatorLoadInProgress) { // which clients do not expect here
		err = kerr.RebalanceInProgress
	}
	return func() *kmsg.SyncGroupResponse {
		resp, err := w.wait(ctx, err)
		if err != nil {
			resp = kmsg.SyncGroupResponse{ErrorCode: refusal.Code(err)}
		}
		resp.Version = version
		return &resp
	}
}

func (g *classicGroup) sync(s *machine.Step, req *kmsg.SyncGroupRequest, w waiter[kmsg.SyncGroupResponse]) error {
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
		if m.syncing != nil {
			g.handOut(s, m)
		}
	}
}

func (g *classicGroup) handOut(s *machine.Step, m *classicMember) {
	m.syncing.answer(s, kmsg.SyncGroupResponse{ProtocolType: new(g.protocolType), Protocol: new(g.protocol), MemberAssignment: m.assignment}, nil)
	g.keepAlive(s, m)
}

// Heartbeat takes in a classic member's heartbeat.
func (c *Coordinator) Heartbeat(ctx context.Context, req *kmsg.HeartbeatRequest) error {
	err := c.doClassic(ctx, req.Group, func(_ *shard, g *classicGroup, s *machine.Step) error {
		m, err := g.current(req.MemberID, req.InstanceID, req.Generation)
		if err != nil {
			return err
		}
		if g.keepAlive(s, m); g.state == statePreparing {
			return kerr.RebalanceInProgress
		}
		return nil
	})
	if errors.Is(err, kerr.CoordinatorLoadInProgress) { // its session starts when the load ends
		return nil
	}
	return err
}

// Leave removes members from a classic group, and answers for each.
func (c *Coordinator) Leave(ctx context.Context, id string, members []kmsg.LeaveGroupRequestMember) ([]kmsg.LeaveGroupResponseMember, error) {
	var results []kmsg.LeaveGroupResponseMember
	err := c.doClassic(ctx, id, func(_ *shard, g *classicGroup, s *machine.Step) error {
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
