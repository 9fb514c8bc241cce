package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestJoinGroupAtEveryVersion(t *testing.T) {
	b := startCoordinator(t)
	atEveryVersion(t, kmsg.JoinGroup, func(t *testing.T, v int16) {
		m := newGroup(t, b).joiner()
		if m.join.Version = v; v >= 4 {
			m.wantJoin(kerr.MemberIDRequired)
		}
		resp := m.wantJoin(nil)
		if !strings.HasPrefix(resp.MemberID, "test-") || resp.LeaderID != resp.MemberID || v >= 7 && *resp.ProtocolType != "connect" {
			t.Errorf("got %+v", resp)
		}
		wantEqual(t, "reply", fmt.Sprintf("%d %s %s", resp.Generation, *resp.Protocol, resp.Members[0].ProtocolMetadata), "1 default about default")
	})
}

func TestJoinGroupRefusals(t *testing.T) {
	g := newGroup(t, startCoordinator(t, "group.max.size=2"))
	first := g.joiner()
	g.form(first)
	for want, edits := range map[*kerr.Error][]func(*kmsg.JoinGroupRequest){
		kerr.InvalidGroupID: {func(r *kmsg.JoinGroupRequest) { r.Group = "" }},
		kerr.InvalidSessionTimeout: {
			func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 0 },
			func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 1800001 },
		},
		kerr.UnknownMemberID: {
			func(r *kmsg.JoinGroupRequest) { r.MemberID = "stranger" },
			func(r *kmsg.JoinGroupRequest) { r.Group, r.MemberID = "unknown", "stranger" },
		},
		kerr.InconsistentGroupProtocol: {
			func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "other" },
			func(r *kmsg.JoinGroupRequest) { r.Protocols[0].Name = "other" },
			func(r *kmsg.JoinGroupRequest) { r.Group, r.Protocols = "new", nil },
		},
	} {
		for _, edit := range edits {
			m := g.joiner()
			edit(m.join)
			wantEqual(t, "generation", m.wantJoin(want).Generation, -1)
		}
	}
	first.wantHeartbeat(nil)

	full := newGroup(t, g.b)
	full.form(full.joiner(), full.joiner())
	full.joiner().wantJoin(kerr.GroupMaxSizeReached)
}

func TestMembersVoteForTheProtocol(t *testing.T) {
	g := newGroup(t, startCoordinator(t))
	g.form(g.joiner("alone", "a", "b"), g.joiner("b", "a"), g.joiner("b", "b", "a"))
	wantEqual(t, "protocol", g.describe().Protocol, "b")
}

func TestJoiningAgainRebalancesOnlyForTheLeaderOrNewMetadata(t *testing.T) {
	g := newGroup(t, startCoordinator(t))
	leader, follower := g.joiner(), g.joiner()
	g.form(leader, follower)
	wantEqual(t, "generation", follower.wantJoin(nil).Generation, 2)
	leader.wantHeartbeat(nil)

	// A cooperative member joins again with what it now owns.
	follower.join.Protocols[0].Metadata = []byte("fewer")
	for i, order := range [][]*joiner{{follower, leader}, {leader, follower}} {
		order[0].send(order[0].join)
		g.await("PreparingRebalance", 2)
		order[1].wantHeartbeat(kerr.RebalanceInProgress)
		order[1].send(order[1].join)
		wantEqual(t, "members for the leader", len(leader.joined(nil).Members), 2)
		wantEqual(t, "members for the follower", len(follower.joined(nil).Members), 0)
		wantEqual(t, "generation", leader.generation, int32(3+i))
		leader.wantSync(leader.syncOf(), nil)
	}
}

func TestTheInitialDelayHoldsMembersBackUntilItEnds(t *testing.T) {
	g := newGroup(t, startCoordinator(t, "group.initial.rebalance.delay.ms=600000"))
	first, second := g.joiner(), g.joiner()
	first.send(first.join)
	second.send(second.join)
	g.await("PreparingRebalance", 2)

	m := newGroup(t, startCoordinator(t, "group.initial.rebalance.delay.ms=20")).joiner()
	wantEqual(t, "generation", m.wantJoin(nil).Generation, 1)
}

func TestARebalanceGoesOnWithoutThoseWhoAreLate(t *testing.T) {
	b := startCoordinator(t)
	t.Run("to join", func(t *testing.T) {
		g := newGroup(t, b)
		late, prompt := g.joiner(), g.joiner()
		late.join.RebalanceTimeoutMillis, prompt.join.RebalanceTimeoutMillis = soonMs, soonMs
		late.wantJoin(nil)
		resp := prompt.wantJoin(nil)
		wantEqual(t, "leader", resp.LeaderID, resp.MemberID)
		late.wantHeartbeat(kerr.UnknownMemberID)
	})
	t.Run("to sync", func(t *testing.T) {
		g := newGroup(t, b)
		late := g.joiner()
		late.join.RebalanceTimeoutMillis = soonMs
		late.wantJoin(nil)
		g.await("Empty", 0)
	})
	t.Run("to use their id", func(t *testing.T) {
		g := newGroup(t, b)
		late, leader := g.joiner(), g.joiner()
		g.form(leader)
		late.join.Version, late.join.SessionTimeoutMillis = 4, soonMs
		late.wantJoin(kerr.MemberIDRequired)
		wantEqual(t, "members", len(leader.wantJoin(nil).Members), 1)
		late.wantJoin(kerr.UnknownMemberID)
	})
}

func TestAStaticMemberRestartsWithoutARebalance(t *testing.T) {
	g := newGroup(t, startCoordinator(t))
	leader, follower := g.staticJoiner("a"), g.staticJoiner("b")
	g.form(leader, follower)
	assignment := leader.join.MemberID
	for _, v := range []int16{9, 5} {
		successor := g.staticJoiner("a")
		successor.join.Version = v
		resp := successor.wantJoin(nil)
		if resp.Generation != 2 || resp.SkipAssignment != (v == 9) || (resp.LeaderID == resp.MemberID) != (v == 9) {
			t.Errorf("v%d: got %+v", v, resp)
		}
		wantEqual(t, "assignment", successor.wantSync(successor.syncOf(), nil), assignment)
		leader.wantHeartbeat(kerr.FencedInstanceID)
		follower.wantHeartbeat(nil)
	}
}

func TestLargeJoinsWaitTogetherUpToTheGroupsBound(t *testing.T) {
	g := newGroup(t, startCoordinator(t))
	g.form(g.joiner())
	for i := range 5 {
		m := g.joiner()
		if m.join.Protocols[0].Metadata = make([]byte, 7<<20); i < 4 {
			m.send(m.join)
			g.await("PreparingRebalance", 2+i)
		} else {
			m.wantJoin(kerr.GroupMaxSizeReached)
		}
	}
}
