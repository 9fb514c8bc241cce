package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	joinGroupVersion = 5
	syncGroupVersion = 3
	sessionTimeoutMs = 45_000 // that of Kafka's consumer
)

// Rebalance forms a classic group with a member on each connection, and rebalances it over and
// over: all members join with a changed subscription, the leader deals out the partitions anew, and
// all fetch their shares. The result counts rebalances as records.
func Rebalance(ctx context.Context, load Load) (Result, error) {
	return withTopic(ctx, load, func(ctx context.Context, t *topic) (Result, error) {
		g, err := t.formGroup(ctx)
		if err != nil {
			return Result{}, err
		}
		result, err := t.measureCalls(func(m *meter) error { return repeat(m, []*group{g}, (*group).rebalance) })
		if err != nil {
			return Result{}, err
		}
		return result, g.leave(ctx)
	})
}

// A group has its topic's name. Its fields change only between rebalances.
type group struct {
	*topic
	members    []*member
	generation int32
}

type member struct {
	conn *conn
	id   string
}

// formGroup lets one member settle first, so that the wait which a new group has for more members
// does not decide who is in.
func (t *topic) formGroup(ctx context.Context) (*group, error) {
	addr, err := t.groupCoordinator(ctx, t.name)
	if err != nil {
		return nil, err
	}
	g := &group{topic: t}
	for len(g.members) < t.load.Connections {
		m := new(member)
		if m.conn, err = t.load.dial(ctx, addr); err != nil {
			return nil, err
		}
		resp, err := call[*kmsg.JoinGroupResponse](m.conn, g.joinRequest(m, g.subscription()))
		if err != nil || resp.ErrorCode != kerr.MemberIDRequired.Code {
			return nil, errors.Join(errors.New("a new member was not asked to come back with an id"), err)
		}
		m.id, g.members = strings.Clone(resp.MemberID), append(g.members, m)
		if len(g.members) == 1 || len(g.members) == t.load.Connections {
			if err := g.rebalance(); err != nil {
				return nil, err
			}
		}
	}
	return g, nil
}

// rebalance fails unless it takes one generation, and gives each member what the leader dealt it.
func (g *group) rebalance() error {
	g.generation++
	shares := make(map[string][]int32, len(g.members))
	for partition := range g.load.Partitions {
		id := g.members[(partition+int(g.generation))%len(g.members)].id
		shares[id] = append(shares[id], int32(partition))
	}
	// One goroutine plays all members, at a fraction of the cost of one for each.
	subscription := g.subscription()
	for _, m := range g.members {
		if err := m.conn.send(g.joinRequest(m, subscription)); err != nil {
			return err
		}
	}
	for _, m := range g.members {
		if err := g.sync(m, shares); err != nil {
			return err
		}
	}
	for _, m := range g.members {
		share, err := m.awaitShare()
		if err != nil {
			return fmt.Errorf("sync the group: %w", err)
		}
		if !slices.Equal(share, shares[m.id]) {
			return fmt.Errorf("a member got partitions %v in place of %v", share, shares[m.id])
		}
	}
	return nil
}

// subscription differs in each generation, as a sticky assignor's does. A member that came back
// with the same one would be told of the current generation, and start no rebalance.
func (g *group) subscription() []byte {
	return (&kmsg.ConsumerMemberMetadata{Topics: []string{g.name}, UserData: []byte(strconv.Itoa(int(g.generation)))}).AppendTo(nil)
}

func (g *group) joinRequest(m *member, subscription []byte) *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Version: joinGroupVersion, Group: g.name, MemberID: m.id, SessionTimeoutMillis: sessionTimeoutMs, RebalanceTimeoutMillis: sessionTimeoutMs,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "weir-bench", Metadata: subscription}},
	}
}

// assign is the leader's part.
func (g *group) assign(joined []kmsg.JoinGroupResponseMember, shares map[string][]int32) (all []kmsg.SyncGroupRequestGroupAssignment, _ error) {
	if len(joined) != len(g.members) {
		return nil, fmt.Errorf("the leader was told of %d members of %d", len(joined), len(g.members))
	}
	subscription := g.subscription()
	for _, m := range joined {
		if !slices.Equal(m.ProtocolMetadata, subscription) {
			return nil, errors.New("the leader was told of a subscription that is not the newest")
		}
		share := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: g.name, Partitions: shares[m.MemberID]}}}
		all = append(all, kmsg.SyncGroupRequestGroupAssignment{MemberID: m.MemberID, MemberAssignment: share.AppendTo(nil)})
	}
	return all, nil
}

// sync takes the answer to a member's JoinGroup, and sends its SyncGroup.
func (g *group) sync(m *member, shares map[string][]int32) error {
	joined := kmsg.JoinGroupResponse{Version: joinGroupVersion}
	err := m.conn.receive(&joined)
	if err = cmp.Or(err, kerr.ErrorForCode(joined.ErrorCode)); err != nil {
		return fmt.Errorf("join the group: %w", err)
	}
	if joined.Generation != g.generation {
		return fmt.Errorf("a member joined generation %d in place of %d", joined.Generation, g.generation)
	}
	req := &kmsg.SyncGroupRequest{Version: syncGroupVersion, Group: g.name, Generation: g.generation, MemberID: m.id}
	if joined.LeaderID == m.id {
		if req.GroupAssignment, err = g.assign(joined.Members, shares); err != nil {
			return err
		}
	}
	return m.conn.send(req)
}

func (m *member) awaitShare() ([]int32, error) {
	resp := kmsg.SyncGroupResponse{Version: syncGroupVersion}
	if err := m.conn.receive(&resp); err != nil {
		return nil, err
	}
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return nil, err
	}
	var share kmsg.ConsumerMemberAssignment
	if err := share.ReadFrom(resp.MemberAssignment); err != nil || len(share.Topics) != 1 {
		return nil, errors.New("the assignment is not one that the leader sent")
	}
	return share.Topics[0].Partitions, nil
}

// leave empties the group, so that no session runs out during a later run.
func (g *group) leave(ctx context.Context) error {
	req := kmsg.LeaveGroupRequest{Group: g.name}
	for _, m := range g.members {
		req.Members = append(req.Members, kmsg.LeaveGroupRequestMember{MemberID: m.id})
	}
	resp, err := req.RequestWith(ctx, g.client)
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("leave the group: %w", err)
	}
	return nil
}
