package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestFindCoordinatorSaysThereIsNone(t *testing.T) {
	c := dial(t, start(t))
	atEveryVersion(t, kmsg.FindCoordinator, func(t *testing.T, v int16) {
		// Version 0 has no field for the type, and so always asks about a group.
		for kind, known := range map[int8]bool{0: true, 1: true, 2: v == 0 || v >= 6, 9: v == 0} {
			req := &kmsg.FindCoordinatorRequest{Version: v, CoordinatorType: kind, CoordinatorKey: "b", CoordinatorKeys: []string{"a", "b"}}
			resp := call[*kmsg.FindCoordinatorResponse](c, req)
			got := kmsg.FindCoordinatorResponseCoordinator{Key: "b", NodeID: resp.NodeID, ErrorCode: resp.ErrorCode, ErrorMessage: resp.ErrorMessage}
			if v >= 4 {
				got = resp.Coordinators[1]
			}
			want := kerr.InvalidRequest
			if known {
				want = kerr.CoordinatorNotAvailable
			}
			wantAnswer(t, kind, got.ErrorCode, want)
			if got.Key != "b" || got.NodeID != -1 || v >= 1 && got.ErrorMessage == nil {
				t.Errorf("got %+v", got)
			}
		}
	})
}
