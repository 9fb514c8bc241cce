package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestLeaveGroupAtEveryVersion(t *testing.T) {
	b := startCoordinator(t)
	atEveryVersion(t, kmsg.LeaveGroup, func(t *testing.T, v int16) {
		g := newGroup(t, b)
		leader, follower := g.joiner(), g.joiner()
		g.form(leader, follower)
		id := leader.join.MemberID
		for _, want := range []*kerr.Error{nil, kerr.UnknownMemberID} {
			resp := call[*kmsg.LeaveGroupResponse](g.client, &kmsg.LeaveGroupRequest{Version: v, Group: g.id, MemberID: id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: id}}})
			if v >= 3 {
				wantAnswer(t, "request", resp.ErrorCode, nil)
				resp.ErrorCode = resp.Members[0].ErrorCode
			}
			wantAnswer(t, "member", resp.ErrorCode, want)
		}
		follower.wantHeartbeat(kerr.RebalanceInProgress)
		wantEqual(t, "leader", follower.wantJoin(nil).LeaderID, follower.join.MemberID)
	})
}

func TestAStaticMemberIsRemovedByItsInstanceID(t *testing.T) {
	g := newGroup(t, startCoordinator(t))
	g.form(g.staticJoiner("a"))
	resp := call[*kmsg.LeaveGroupResponse](g.client, &kmsg.LeaveGroupRequest{Version: 5, Group: g.id, Members: []kmsg.LeaveGroupRequestMember{
		{MemberID: "other", InstanceID: new("a")}, {InstanceID: new("b")}, {InstanceID: new("a")},
	}})
	for i, want := range []*kerr.Error{kerr.FencedInstanceID, kerr.UnknownMemberID, nil} {
		wantAnswer(t, i, resp.Members[i].ErrorCode, want)
	}
	wantEqual(t, "state", g.describe().State, "Empty")
}
