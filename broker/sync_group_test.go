package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestSyncGroupWaitsForTheLeader(t *testing.T) {
	b := startCoordinator(t)
	atEveryVersion(t, kmsg.SyncGroup, func(t *testing.T, v int16) {
		g := newGroup(t, b)
		leader, follower := g.joiner(), g.joiner()
		g.gather(leader, follower)
		req := follower.syncOf(leader)
		req.Version = v
		follower.send(req)
		wantEqual(t, "what the leader left out", leader.wantSync(leader.syncOf(follower), nil), "")
		resp := receive[*kmsg.SyncGroupResponse](follower.client, req)
		if string(resp.MemberAssignment) != follower.join.MemberID || v >= 5 && (*resp.ProtocolType != "connect" || *resp.Protocol != "default") {
			t.Errorf("got %+v", resp)
		}
	})
}

func TestSyncGroupRefusals(t *testing.T) {
	g := newGroup(t, startCoordinator(t))
	leader, follower := g.joiner(), g.joiner()
	g.gather(leader, follower)
	for want, edit := range map[*kerr.Error]func(*kmsg.SyncGroupRequest){
		kerr.InvalidGroupID:            func(r *kmsg.SyncGroupRequest) { r.Group = "" },
		kerr.UnknownMemberID:           func(r *kmsg.SyncGroupRequest) { r.Group = "unknown" },
		kerr.IllegalGeneration:         func(r *kmsg.SyncGroupRequest) { r.Generation-- },
		kerr.InconsistentGroupProtocol: func(r *kmsg.SyncGroupRequest) { r.Protocol = new("other") },
	} {
		req := leader.syncOf()
		edit(req)
		leader.wantSync(req, want)
	}
	follower.send(follower.syncOf())
	newcomer := g.joiner()
	newcomer.send(newcomer.join)
	wantAnswer(t, "a waiting sync", receive[*kmsg.SyncGroupResponse](follower.client, follower.syncOf()).ErrorCode, kerr.RebalanceInProgress)
	leader.wantSync(leader.syncOf(), kerr.RebalanceInProgress)
}
