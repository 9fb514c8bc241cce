package broker_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestConsumerGroupDescribeAtEveryVersion(t *testing.T) {
	g := newGroup(t, startCoordinator(t))
	tp, classic := newTopic(g.client, 2), newGroup(t, g.b)
	classic.form(classic.joiner())
	a, b := g.beater("a", tp), g.beater("b", tp)
	a.want(a.beatOf(), "2 [0 1]")
	b.want(b.beatOf(), "3 []")
	a.want(a.beatOf(), "2 [0]")
	atEveryVersion(t, kmsg.ConsumerGroupDescribe, func(t *testing.T, v int16) {
		groups := call[*kmsg.ConsumerGroupDescribeResponse](g.client, &kmsg.ConsumerGroupDescribeRequest{Version: v, Groups: []string{g.id, classic.id, "unknown", ""}}).Groups
		for i, want := range []*kerr.Error{nil, kerr.GroupIDNotFound, kerr.GroupIDNotFound, kerr.InvalidGroupID} {
			wantAnswer(t, i, groups[i].ErrorCode, want)
		}
		d, m := groups[0], groups[0].Members[0]
		wantEqual(t, "group", fmt.Sprintln(d.State, d.Epoch, d.AssignmentEpoch, d.AssignorName, len(d.Members)), "Reconciling 3 3 uniform 2\n")
		wantEqual(t, "member", fmt.Sprintln(m.MemberID, m.MemberEpoch, m.Assignment.TopicPartitions[0].Partitions, m.TargetAssignment.TopicPartitions[0].Partitions), "a 2 [0 1] [0]\n")
		wantEqual(t, "topic", m.Assignment.TopicPartitions[0].Topic, m.SubscribedTopics[0])
	})
}
