package broker_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestOffsetFetchAtEveryVersion(t *testing.T) {
	g := newGroup(t, startCoordinator(t))
	tp := newTopic(g.client, 2)
	commit := g.commitOf(tp, 7)
	commit.Topics[0].Partitions[0].LeaderEpoch, commit.Topics[0].Partitions[0].Metadata = 3, new("note")
	g.wantCommit(commit, nil)
	atEveryVersion(t, kmsg.OffsetFetch, func(t *testing.T, v int16) {
		asked := []int32{0, 1, 0}
		resp := call[*kmsg.OffsetFetchResponse](g.client, &kmsg.OffsetFetchRequest{
			Version: v, Group: g.id, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: tp.name, Partitions: asked}},
			Groups: []kmsg.OffsetFetchRequestGroup{{Group: g.id, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: tp.name, TopicID: tp.id, Partitions: asked}}}},
		})
		var partitions []kmsg.OffsetFetchResponseTopicPartition
		if v < 8 {
			partitions = resp.Topics[0].Partitions
		} else {
			for _, p := range resp.Groups[0].Topics[0].Partitions {
				partitions = append(partitions, kmsg.OffsetFetchResponseTopicPartition(p))
			}
		}
		got, epoch := "", map[bool]int{false: -1, true: 3}[v >= 5]
		for _, p := range partitions {
			got += fmt.Sprintf("%d %d %q %d;", p.Offset, p.LeaderEpoch, *p.Metadata, p.ErrorCode)
		}
		wantEqual(t, "offsets", got, fmt.Sprintf(`7 %d "note" 0;-1 -1 "" 0;`, epoch))
	})
}

func TestOffsetFetchAnswersEachGroupOfABatch(t *testing.T) {
	b := startCoordinator(t, "offsets.topic.num.partitions=3")
	simple, stale, strange := newGroup(t, b), newGroup(t, b), newGroup(t, b)
	tp := newTopic(simple.client, 1)
	simple.wantCommit(simple.commitOf(tp, 7), nil)
	for _, m := range []*beater{stale.beater("m", tp), strange.beater("m", tp)} {
		m.want(m.beatOf(), "2 [0]")
	}
	groups := call[*kmsg.OffsetFetchResponse](simple.client, &kmsg.OffsetFetchRequest{Version: 10, Groups: []kmsg.OffsetFetchRequestGroup{
		{Group: simple.id},
		{Group: "unknown", Topics: []kmsg.OffsetFetchRequestGroupTopic{{TopicID: [16]byte{1}, Partitions: []int32{0}}}},
		{Group: stale.id, MemberID: new("m"), MemberEpoch: 1},
		{Group: strange.id, MemberID: new("stranger"), MemberEpoch: 2},
	}}).Groups
	for i, want := range []*kerr.Error{nil, nil, kerr.StaleMemberEpoch, kerr.UnknownMemberID} {
		wantAnswer(t, i, groups[i].ErrorCode, want)
	}
	wantEqual(t, "topic", groups[0].Topics[0].TopicID, tp.id)
	wantEqual(t, "offset", groups[0].Topics[0].Partitions[0].Offset, 7)
	wantAnswer(t, "unknown id", groups[1].Topics[0].Partitions[0].ErrorCode, kerr.UnknownTopicID)
}
