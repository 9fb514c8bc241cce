//go:build e2e

package differential

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A shareGroup has several members only on a topic of one partition, since an assignor may choose any even spread.
type shareGroup struct {
	*group
	subscriptions [][]string
}

// playShareGroup has members come, go and change their topics, beside clients that take the group for another kind.
func playShareGroup(s *sequence) {
	g := shareGroup{newGroup(s), nil}
	single := s.createTopic(1).name
	g.members, g.subscriptions = []*member{{id: "a"}}, [][]string{{single}, {single, s.name("unknown")}}
	if s.seed%2 == 0 {
		g.members = append(g.members, &member{id: "b"}, &member{id: "c"})
	} else {
		g.subscriptions = append(g.subscriptions, []string{s.topics[0].name}, []string{s.topics[1].name, single})
	}
	g.configure("share.heartbeat.interval.ms", "7000")
	s.startShareGroup(g.id, s.topics...)
	consumers := consumerGroup{group: g.group, consumers: []*consumer{{member: &member{id: "consumer"}}}}
	s.run(120, g.heartbeat, g.heartbeat, g.heartbeat, g.heartbeat, g.heartbeat, g.badHeartbeat, g.describeShare, g.describeShare, func() {
		pick(s, g.list, g.describe, g.describeConsumers, g.commitOffsets, g.fetchOffsets, g.deleteOffsets, consumers.heartbeat, g.joinAsClassic)()
	})
	for _, m := range g.members {
		s.probe(&kmsg.DeleteGroupsRequest{Version: 2, Groups: []string{g.id}})
		s.probe(&kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: g.id, MemberID: m.id, MemberEpoch: -1})
	}
	s.run(10, g.describeShare, g.list, g.delete)

	// Another kind of group is not taken over, even while it is empty.
	s.probe(joinAsConsumer(1, s.name("consumers"), []string{single}))
	s.probe(&kmsg.ConsumerGroupHeartbeatRequest{Version: 1, Group: s.name("consumers"), MemberID: "member", MemberEpoch: -1})
	s.probe(joinShareGroup(s.name("consumers"), single))
	s.probe(joinShareGroup(s.name("unstarted"), single))
	s.probe(&kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: s.name("unstarted"), MemberID: "member", MemberEpoch: -1})
}

func joinShareGroup(group string, topics ...string) kmsg.Request {
	return &kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: group, MemberID: "member", SubscribedTopicNames: topics}
}

// startShareGroup makes a group that starts at offset 0. Kafka assigns a topic at once only to a group that has offsets in it.
func (s *sequence) startShareGroup(group string, topics ...*topic) {
	s.require(startOf(group, topics...))
}

func startOf(group string, topics ...*topic) kmsg.Request {
	req := &kmsg.AlterShareGroupOffsetsRequest{GroupID: group}
	for _, t := range topics {
		started := kmsg.AlterShareGroupOffsetsRequestTopic{Topic: t.name}
		for p := range t.partitions {
			started.Partitions = append(started.Partitions, kmsg.AlterShareGroupOffsetsRequestTopicPartition{Partition: p})
		}
		req.Topics = append(req.Topics, started)
	}
	return req
}

func (g shareGroup) heartbeat() {
	m, req := pick(g.sequence, g.members...), deal[kmsg.ShareGroupHeartbeatRequest](g.sequence)
	req.GroupID, req.MemberID, req.MemberEpoch = g.id, m.id, m.generation
	switch choice := g.IntN(15); {
	case m.generation == 0 || choice == 0:
		req.MemberEpoch, req.RackID, req.SubscribedTopicNames = 0, pick(g.sequence, nil, new("rack")), pick(g.sequence, g.subscriptions...)
	case choice <= 2:
		req.SubscribedTopicNames = pick(g.sequence, g.subscriptions...)
	case choice == 3:
		req.MemberEpoch = -1
	case choice == 4:
		req.MemberEpoch = max(1, m.generation+pick[int32](g.sequence, -1, 1))
	}
	switch resp := send[*kmsg.ShareGroupHeartbeatResponse](g.sequence, req); resp.ErrorCode {
	case 0, kerr.FencedMemberEpoch.Code, kerr.UnknownMemberID.Code:
		m.generation = max(resp.MemberEpoch, 0)
	}
}

// badHeartbeat is a stranger's first, with one fault.
func (g shareGroup) badHeartbeat() {
	req := deal[kmsg.ShareGroupHeartbeatRequest](g.sequence)
	req.GroupID, req.MemberID, req.SubscribedTopicNames = g.id, "stranger", g.subscriptions[0]
	pick(g.sequence,
		func() { req.GroupID = pick(g.sequence, "", " ") },
		func() { req.MemberID = "" },
		func() { req.RackID = new("") },
		func() { req.MemberEpoch = pick[int32](g.sequence, 1, -1, -2) },
		func() { req.GroupID, req.MemberEpoch = g.name("unknown"), pick[int32](g.sequence, 1, -1) },
		func() { req.SubscribedTopicNames = pick(g.sequence, nil, []string{}) },
	)()
	g.probe(req)
}

func (g shareGroup) joinAsClassic() {
	g.probe(&kmsg.JoinGroupRequest{
		Version: 5, Group: g.id, SessionTimeoutMillis: longMs, ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range"}},
	})
	g.probe(&kmsg.HeartbeatRequest{Group: g.id, MemberID: "a"})
	g.probe(&kmsg.SyncGroupRequest{Group: g.id, MemberID: "a"})
	g.probe(&kmsg.LeaveGroupRequest{Group: g.id, MemberID: "a"})
}
