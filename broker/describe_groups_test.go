package broker_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestDescribeGroupsAtEveryVersion(t *testing.T) {
	g := newGroup(t, startCoordinator(t))
	m := g.staticJoiner("a")
	g.form(m)
	atEveryVersion(t, kmsg.DescribeGroups, func(t *testing.T, v int16) {
		req := &kmsg.DescribeGroupsRequest{Version: v, Groups: []string{g.id, "unknown", g.id}, IncludeAuthorizedOperations: true}
		groups := call[*kmsg.DescribeGroupsResponse](g.client, req).Groups
		d, member := groups[0], groups[0].Members[0]
		wantEqual(t, "group",
			fmt.Sprintf("%s %s %s %s %s %s %s", d.State, d.ProtocolType, d.Protocol, member.ClientID, member.ClientHost, member.ProtocolMetadata, member.MemberAssignment),
			"Stable connect default test /127.0.0.1 about default "+m.join.MemberID)
		if len(groups) != 2 || groups[1].State != "Dead" || v >= 3 && d.AuthorizedOperations != 3400 || v >= 4 && *member.InstanceID != "a" {
			t.Errorf("got %+v", groups)
		}
		wantAnswer(t, "unknown", groups[1].ErrorCode, map[bool]*kerr.Error{true: kerr.GroupIDNotFound}[v >= 6])
	})
}
