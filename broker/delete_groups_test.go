package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestDeleteGroupsAtEveryVersion(t *testing.T) {
	b := startCoordinator(t)
	tp := newTopic(dial(t, b), 1)
	atEveryVersion(t, kmsg.DeleteGroups, func(t *testing.T, v int16) {
		simple, emptied, busy := newGroup(t, b), newGroup(t, b), newGroup(t, b)
		simple.wantCommit(simple.commitOf(tp, 1), nil)
		m := emptied.beater("m", tp)
		m.want(m.beatOf(), "2 [0]")
		m.want(m.leaveOf(-1), "-1 [0]")
		busy.form(busy.joiner())
		resp := call[*kmsg.DeleteGroupsResponse](simple.client, &kmsg.DeleteGroupsRequest{Version: v, Groups: []string{simple.id, emptied.id, busy.id, "unknown"}})
		for i, want := range []*kerr.Error{nil, nil, kerr.NonEmptyGroup, kerr.GroupIDNotFound} {
			wantAnswer(t, i, resp.Groups[i].ErrorCode, want)
		}
		wantEqual(t, "what is left", simple.offsets(false)+simple.describe().State, "Dead")
		wantAnswer(t, "the emptied group", emptied.describeConsumer().ErrorCode, kerr.GroupIDNotFound)
	})
}
