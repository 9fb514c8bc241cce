package broker_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestFindCoordinator(t *testing.T) {
	b := start(t, quickGroups()...)
	c := dial(t, b)
	atEveryVersion(t, kmsg.FindCoordinator, func(t *testing.T, v int16) {
		answers := map[int8]*kerr.Error{0: nil, 1: nil, 2: kerr.InvalidRequest, 9: kerr.InvalidRequest}
		if v == 0 { // it has no field for the type, and so always asks about a group
			answers = map[int8]*kerr.Error{9: nil}
		} else if v >= 6 {
			answers[2] = kerr.CoordinatorNotAvailable
		}
		for kind, want := range answers {
			req := &kmsg.FindCoordinatorRequest{Version: v, CoordinatorType: kind, CoordinatorKey: "b", CoordinatorKeys: []string{"a", "b"}}
			resp := call[*kmsg.FindCoordinatorResponse](c, req)
			got := kmsg.FindCoordinatorResponseCoordinator{Key: "b", NodeID: resp.NodeID, Host: resp.Host, Port: resp.Port, ErrorCode: resp.ErrorCode}
			if v >= 4 {
				got = resp.Coordinators[1]
			}
			wantAnswer(t, kind, got.ErrorCode, want)
			found := "b 1 " + b.Addr()
			if want != nil {
				found = "b -1 :-1"
			}
			wantEqual(t, "coordinator", fmt.Sprintf("%s %d %s:%d", got.Key, got.NodeID, got.Host, got.Port), found)
		}
	})
}

func TestGroupRequestsNeedACoordinator(t *testing.T) {
	g := newGroup(t, start(t))
	tp := newTopic(g.client, 1)
	g.wantCommit(g.commitOf(tp, 1), kerr.NotCoordinator)
	g.joiner().wantJoin(kerr.NotCoordinator)
	wantEqual(t, "offsets", g.offsets(false), "NOT_COORDINATOR")
	wantAnswer(t, "describe", g.describe().ErrorCode, kerr.NotCoordinator)
	old := &kmsg.OffsetFetchRequest{Version: 1, Group: g.id, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: tp.name, Partitions: []int32{0}}}}
	wantAnswer(t, "old fetch", call[*kmsg.OffsetFetchResponse](g.client, old).Topics[0].Partitions[0].ErrorCode, kerr.NotCoordinator)
}
