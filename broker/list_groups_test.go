package broker_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestListGroups(t *testing.T) {
	g := newGroup(t, startCoordinator(t, "offsets.topic.num.partitions=3"))
	tp := newTopic(g.client, 1)
	g.id = "a"
	g.wantCommit(g.commitOf(tp, 1), nil)
	g.id = "b"
	g.form(g.joiner())
	g.id = "c"
	m := g.beater("m", tp)
	m.want(m.beatOf(), "2 [0]")
	list := func(req kmsg.ListGroupsRequest) string {
		var found []string
		for _, listed := range call[*kmsg.ListGroupsResponse](g.client, &req).Groups {
			found = append(found, strings.TrimRight(fmt.Sprintf("%s/%s/%s/%s", listed.Group, listed.ProtocolType, listed.GroupState, listed.GroupType), "/"))
		}
		slices.Sort(found)
		return strings.Join(found, " ")
	}
	for v := range int16(4) {
		wantEqual(t, "all", list(kmsg.ListGroupsRequest{Version: v}), "a b/connect c/consumer")
	}
	wantEqual(t, "by state", list(kmsg.ListGroupsRequest{Version: 4, StatesFilter: []string{"STABLE"}}), "b/connect/Stable c/consumer/Stable")
	wantEqual(t, "by type", list(kmsg.ListGroupsRequest{Version: 5, TypesFilter: []string{"Classic", "other"}}), "a//Empty/classic b/connect/Stable/classic")
}
