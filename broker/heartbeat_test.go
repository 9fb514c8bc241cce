package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestHeartbeatAtEveryVersion(t *testing.T) {
	g := newGroup(t, startCoordinator(t))
	m := g.joiner()
	g.form(m)
	atEveryVersion(t, kmsg.Heartbeat, func(t *testing.T, v int16) {
		for want, req := range map[*kerr.Error]*kmsg.HeartbeatRequest{
			nil:                    {Group: g.id, MemberID: m.join.MemberID, Generation: 1},
			kerr.IllegalGeneration: {Group: g.id, MemberID: m.join.MemberID, Generation: 2},
			kerr.UnknownMemberID:   {Group: g.id, MemberID: "stranger", Generation: 1},
			kerr.InvalidGroupID:    {},
		} {
			req.Version = v
			wantAnswer(t, req, call[*kmsg.HeartbeatResponse](g.client, req).ErrorCode, want)
		}
	})
}

func TestASessionEndsWithoutHeartbeatsButNotDuringAJoin(t *testing.T) {
	g := newGroup(t, startCoordinator(t))
	leader, silent := g.joiner(), g.joiner()
	g.form(leader, silent)
	silent.join.SessionTimeoutMillis, silent.join.Protocols[0].Metadata = 1, nil
	silent.send(silent.join)
	g.await("PreparingRebalance", 2)
	// Another group's longer session serves as the clock.
	clock := newGroup(t, g.b).joiner()
	clock.join.SessionTimeoutMillis = soonMs
	clock.wantJoin(nil)
	clock.await("Empty", 0)

	wantEqual(t, "members", len(leader.wantJoin(nil).Members), 2)
	silent.joined(nil)
	g.await("PreparingRebalance", 1)
	silent.wantHeartbeat(kerr.UnknownMemberID)
}
