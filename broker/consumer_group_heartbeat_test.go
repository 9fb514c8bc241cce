package broker_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type groupBeat = kmsg.ConsumerGroupHeartbeatRequest

func TestAPartitionIsRevokedBeforeItIsAssigned(t *testing.T) {
	g := newGroup(t, startCoordinator(t))
	tp := newTopic(g.client, 3)
	a, b, c := g.beater("a", tp), g.beater("b", tp), g.beater("c", tp)
	a.want(a.beatOf(), "2 [0 1 2]")
	b.want(b.beatOf(), "3 []")
	a.want(a.beatOf(), "2 [0 1]")
	a.want(a.beatOf(), "2 [0 1]")
	b.want(b.beatOf(), "3 []")
	ack := a.ackOf()
	a.want(ack, "3 [0 1]")
	a.want(ack, "3 [0 1]") // as after a lost reply
	b.want(b.beatOf(), "3 [2]")
	wantEqual(t, "state", g.describeConsumer().State, "Stable")

	// b is left alone, and waits for nobody.
	c.want(c.beatOf(), "4 []")
	b.want(b.beatOf(), "4 [2]")
	a.want(a.leaveOf(-1), "-1 [0 1]")
	wantEqual(t, "state", g.describeConsumer().State, "Assigning")
	c.beat(c.beatOf())
	b.beat(b.beatOf())
	if len(b.assigned)+len(c.assigned) != 3 || !slices.Contains(b.assigned, 2) {
		t.Errorf("b has %v and c has %v", b.assigned, c.assigned)
	}
}

func TestConsumerGroupHeartbeatRefusals(t *testing.T) {
	g := newGroup(t, startCoordinator(t, "group.consumer.max.size=1", "message.max.bytes=2000"))
	tp := newTopic(g.client, 1)
	m := g.beater("", tp)
	old := m.beatOf()
	old.Version = 0 // the coordinator chooses the id
	m.want(old, "2 [0]")
	for want, edits := range map[*kerr.Error][]func(*groupBeat){
		kerr.InvalidRequest: {
			func(r *groupBeat) { r.MemberID = "" },
			func(r *groupBeat) { r.Group = " " },
			func(r *groupBeat) { r.MemberEpoch = -3 },
			func(r *groupBeat) { r.MemberEpoch = -2 },
			func(r *groupBeat) { r.RebalanceTimeoutMillis = -1 },
			func(r *groupBeat) { r.Topics = nil },
			func(r *groupBeat) { r.SubscribedTopicNames = nil },
			func(r *groupBeat) { r.SubscribedTopicNames = []string{strings.Repeat("t", 2000)} },
		},
		kerr.InvalidRegularExpression: {
			func(r *groupBeat) { r.SubscribedTopicRegex = new("[") },
			func(r *groupBeat) { r.SubscribedTopicRegex = new(strings.Repeat(".{1000}", 100)) },
		},
		kerr.UnsupportedAssignor: {func(r *groupBeat) { r.ServerAssignor = new("other") }},
		kerr.GroupMaxSizeReached: {func(*groupBeat) {}},
		kerr.GroupIDNotFound:     {func(r *groupBeat) { r.Group, r.MemberEpoch = "unknown", 1 }},
		kerr.UnknownMemberID:     {func(r *groupBeat) { r.MemberEpoch = 2 }},
		kerr.FencedMemberEpoch: {
			func(r *groupBeat) { r.MemberID, r.MemberEpoch = m.member, 1 },
			func(r *groupBeat) { r.MemberID, r.MemberEpoch = m.member, 3 },
		},
	} {
		for _, edit := range edits {
			req := g.beater("other", tp).beatOf()
			edit(req)
			m.want(req, want.Message)
		}
	}
	m.want(m.beatOf(), "2 [0]")
}

func TestAChangeOfTopicsRebalances(t *testing.T) {
	g := newGroup(t, startCoordinator(t))
	m := g.beater("m", topic{})
	join := m.beatOf()
	join.SubscribedTopicNames, join.SubscribedTopicRegex = nil, new("a|ab")
	m.want(join, "2 []")
	createTopic(g.client, "abc", 1) // only a part of it matches
	m.want(m.beatOf(), "2 []")
	m.topic = namedTopic(g.client, "ab", 1)
	m.want(m.beatOf(), "3 [0]")
	g.wantDone(&kmsg.CreatePartitionsRequest{TimeoutMillis: longPoll, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "ab", Count: 2}}})
	m.want(m.beatOf(), "4 [0 1]")
	m.topic.delete()
	m.want(m.beatOf(), "4 []")
	m.want(m.ackOf(), "5 []")
	subscribe := m.beatOf()
	subscribe.SubscribedTopicNames = []string{"abc"}
	m.want(subscribe, "6 [0]")
}

func TestMembersChooseTheAssignor(t *testing.T) {
	g := newGroup(t, startCoordinator(t))
	tp := newTopic(g.client, 3)
	a, b := g.beater("a", tp), g.beater("b", tp)
	b.want(b.beatOf(), "2 [0 1 2]")
	join := a.beatOf()
	join.ServerAssignor = new("range")
	a.want(join, "3 []")
	b.want(b.beatOf(), "2 [2]")
	wantEqual(t, "assignor", g.describeConsumer().AssignorName, "range")
}

func TestAssignmentsKeepTheirInterval(t *testing.T) {
	g := newGroup(t, startCoordinator(t, "group.consumer.assignment.interval.ms=600000"))
	tp := newTopic(g.client, 2)
	a, b := g.beater("a", tp), g.beater("b", tp)
	a.want(a.beatOf(), "2 [0 1]")
	b.want(b.beatOf(), "2 []")
	wantEqual(t, "state", g.describeConsumer().State, "Assigning")
}

func TestAStaticConsumerKeepsItsPartitionsWhileAway(t *testing.T) {
	g := newGroup(t, startCoordinator(t))
	tp := newTopic(g.client, 1)
	old, successor, other := g.beater("old", tp), g.beater("successor", tp), g.beater("other", tp)
	old.instance, successor.instance = new("i"), new("i")
	old.want(old.beatOf(), "2 [0]")
	successor.want(successor.beatOf(), "UNRELEASED_INSTANCE_ID")
	late := old.beatOf()
	old.want(old.leaveOf(-2), "-2 [0]")
	other.want(other.beatOf(), "3 []")
	successor.want(successor.beatOf(), "3 [0]")
	old.want(late, "FENCED_INSTANCE_ID")
}

func TestAConsumerThatIsLateIsRemoved(t *testing.T) {
	t.Run("with a heartbeat", func(t *testing.T) {
		g := newGroup(t, startCoordinator(t, fmt.Sprint("group.consumer.session.timeout.ms=", soonMs)))
		m := g.beater("m", newTopic(g.client, 1))
		m.want(m.beatOf(), "2 [0]")
		eventually(t, "the session to end", func() bool { return g.describeConsumer().State == "Empty" })
		m.want(m.beatOf(), "UNKNOWN_MEMBER_ID")
	})
	t.Run("to revoke", func(t *testing.T) {
		g := newGroup(t, startCoordinator(t))
		tp := newTopic(g.client, 2)
		a, b := g.beater("a", tp), g.beater("b", tp)
		join := a.beatOf()
		join.RebalanceTimeoutMillis = soonMs
		a.want(join, "2 [0 1]")
		waiting := call[*kmsg.ConsumerGroupHeartbeatResponse](g.client, b.beatOf())
		wantEqual(t, "the interval of one that waits", waiting.HeartbeatIntervalMillis, 250)
		eventually(t, "the removal", func() bool { return a.beat(a.beatOf()) == "UNKNOWN_MEMBER_ID" })
		b.want(b.beatOf(), "4 [0 1]")
	})
}

func TestOnlyAnEmptyGroupChangesProtocol(t *testing.T) {
	g := newGroup(t, startCoordinator(t))
	tp := newTopic(g.client, 1)
	g.wantCommit(g.commitOf(tp, 7), nil)
	m := g.beater("m", tp)
	m.want(m.beatOf(), "2 [0]")
	g.joiner().wantJoin(kerr.InconsistentGroupProtocol)
	m.want(m.leaveOf(-1), "-1 [0]")
	g.form(g.joiner())
	m.want(g.beater("m", tp).beatOf(), "GROUP_ID_NOT_FOUND")
	wantEqual(t, "offsets", g.offsets(false), "7")
}
