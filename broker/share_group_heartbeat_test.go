package broker_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestMembersOfAShareGroupWaitForNobody(t *testing.T) {
	g := newGroup(t, startCoordinator(t))
	tp := newTopic(g.client, 2)
	g.wantShareBeat(g.shareBeatOf("a", 0, tp), "2 [0 1]")
	g.wantShareBeat(g.shareBeatOf("b", 0, tp), "3 [1]")
	g.wantShareBeat(g.shareBeatOf("c", 0, tp), "4 [0]")
	g.wantShareBeat(g.shareBeatOf("a", 2), "4 [0]")
	g.wantShareBeat(g.shareBeatOf("a", 4), "4")
	g.wantShareBeat(g.shareBeatOf("a", 2, tp), "4 [0]") // as after a lost reply

	d := g.describeShare()
	wantEqual(t, "group", fmt.Sprintln(d.GroupState, d.GroupEpoch, d.AssignmentEpoch, d.Assignor, len(d.Members)), "Stable 4 4 simple 3\n")
	m := d.Members[1]
	wantEqual(t, "member", fmt.Sprintln(m.MemberID, m.MemberEpoch, m.Assignment.TopicPartitions[0].Partitions), "b 3 [1]\n")
	wantEqual(t, "topic", m.Assignment.TopicPartitions[0].Topic, m.SubscribedTopicNames[0])

	g.wantShareBeat(g.shareBeatOf("b", -1), "-1")
	g.wantShareBeat(g.shareBeatOf("c", 4), "5 [1]")
	listed := call[*kmsg.ListGroupsResponse](g.client, &kmsg.ListGroupsRequest{Version: 5, TypesFilter: []string{"Share"}}).Groups[0]
	wantEqual(t, "listed", fmt.Sprintln(listed.ProtocolType, listed.GroupType, listed.GroupState), "share share Stable\n")
}

func TestShareGroupHeartbeatRefusals(t *testing.T) {
	g := newGroup(t, startCoordinator(t, "group.share.max.size=1"))
	tp := newTopic(g.client, 1)
	g.wantShareBeat(g.shareBeatOf("a", 1), "GROUP_ID_NOT_FOUND")
	g.wantShareBeat(g.shareBeatOf("a", 0), "INVALID_REQUEST")
	g.wantShareBeat(g.shareBeatOf("", 0, tp), "INVALID_REQUEST")
	g.wantShareBeat(g.shareBeatOf("a", 0, tp), "2 [0]")
	g.wantShareBeat(g.shareBeatOf("a", -2), "INVALID_REQUEST")
	g.wantShareBeat(g.shareBeatOf("a", 1), "FENCED_MEMBER_EPOCH")
	g.wantShareBeat(g.shareBeatOf("a", 3), "FENCED_MEMBER_EPOCH")
	g.wantShareBeat(g.shareBeatOf("b", 2), "UNKNOWN_MEMBER_ID")
	g.wantShareBeat(g.shareBeatOf("b", 0, tp), "GROUP_MAX_SIZE_REACHED")
}

func TestAShareGroupKeepsItsTypeUntilItIsDeleted(t *testing.T) {
	g := newGroup(t, startCoordinator(t))
	tp := newTopic(g.client, 1)
	g.wantShareBeat(g.shareBeatOf("a", 0, tp), "2 [0]")
	g.wantDeletion(kerr.NonEmptyGroup)
	g.wantShareBeat(g.shareBeatOf("a", -1), "-1")

	consumer := g.beater("m", tp)
	consumer.want(consumer.beatOf(), "GROUP_ID_NOT_FOUND")
	g.joiner().wantJoin(kerr.InconsistentGroupProtocol)
	g.wantCommit(g.commitOf(tp, 7), kerr.GroupIDNotFound)
	g.wantOffsetDelete(tp, kerr.GroupIDNotFound)
	wantAnswer(t, "as a consumer group", g.describeConsumer().ErrorCode, kerr.GroupIDNotFound)

	g.wantDeletion(nil)
	g.wantCommit(g.commitOf(tp, 7), nil)
	g.wantShareBeat(g.shareBeatOf("a", 0, tp), "GROUP_ID_NOT_FOUND")
	wantAnswer(t, "as a share group", g.describeShare().ErrorCode, kerr.GroupIDNotFound)
}

func TestASilentMemberOfAShareGroupIsRemoved(t *testing.T) {
	g := newGroup(t, startCoordinator(t, fmt.Sprint("group.share.session.timeout.ms=", soonMs)))
	g.wantShareBeat(g.shareBeatOf("a", 0, newTopic(g.client, 1)), "2 [0]")
	eventually(t, "the session to end", func() bool { return g.describeShare().GroupState == "Empty" })
	g.wantShareBeat(g.shareBeatOf("a", 2), "UNKNOWN_MEMBER_ID")
}
