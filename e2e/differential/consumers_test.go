//go:build e2e

package differential

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A consumer is a member of a group that the broker assigns.
type consumer struct {
	*member
	assigned []kmsg.ConsumerGroupHeartbeatRequestTopic
}

type consumerGroup struct {
	*group
	assignor  *string
	consumers []*consumer
}

// playConsumerGroup has consumers come, go, change their topics, and keep up or lag behind.
//
// Several share partitions only under the range assignor, since the uniform one may choose any even split.
func playConsumerGroup(s *sequence) {
	g := consumerGroup{group: newGroup(s), assignor: pick(s, nil, new("range"), new("range"), new("range"))}
	for i := range 3 {
		if c := (&consumer{member: &member{}}); i == 0 || g.assignor != nil {
			c.instance = pick(s, nil, nil, new(fmt.Sprint("instance-", i)))
			g.consumers = append(g.consumers, c)
		}
	}
	for range 2 {
		s.run(120, g.heartbeat, g.heartbeat, g.heartbeat, g.heartbeat, g.heartbeat, g.heartbeat, g.badHeartbeat, g.describeConsumers, g.describeConsumers,
			g.commitOffsets, g.fetchOffsets, pick(s, g.deleteOffsets, g.delete), pick(s, g.describe, g.list))
		s.createPartitions()
	}
}

// playBothProtocols hands one group, with its offsets, from one protocol to the other and back.
func playBothProtocols(s *sequence) {
	classic := classicGroup{newGroup(s), "consumer"}
	for range 2 {
		classic.play(1)
		c := &consumer{member: &member{}}
		g := consumerGroup{group: classic.group, consumers: []*consumer{c}}
		s.run(40, g.heartbeat, g.heartbeat, g.describeConsumers, g.describe, g.list, g.commitOffsets, g.fetchOffsets, classic.heartbeat)
		if c.id != "" {
			s.probe(&kmsg.ConsumerGroupHeartbeatRequest{Group: g.id, MemberID: c.id, MemberEpoch: -1, RebalanceTimeoutMillis: -1})
		}
	}
}

func joinAsConsumer(version int16, group string, topics []string) kmsg.Request {
	return &kmsg.ConsumerGroupHeartbeatRequest{
		Version: version, Group: group, MemberID: "member", RebalanceTimeoutMillis: longMs,
		SubscribedTopicNames: topics, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
}

func (g consumerGroup) subscription() []string {
	return pick(g.sequence, []string{g.topics[0].name}, []string{g.topics[0].name, g.topics[1].name}, []string{g.topics[1].name, g.name("unknown")})
}

func (g consumerGroup) request(c *consumer) *kmsg.ConsumerGroupHeartbeatRequest {
	req := deal[kmsg.ConsumerGroupHeartbeatRequest](g.sequence)
	req.Group, req.MemberID, req.MemberEpoch = g.id, c.id, c.generation
	if c.generation == 0 {
		// The range assignor sorts by id, so the broker chooses one only where that does not matter.
		if req.MemberID = cmp.Or(c.id, fmt.Sprint("consumer-", len(g.members))); req.Version == 0 && g.assignor == nil {
			req.MemberID = c.id
		}
		req.InstanceID, req.RackID, req.ServerAssignor = c.instance, pick(g.sequence, nil, new("rack")), g.assignor
		req.RebalanceTimeoutMillis, req.SubscribedTopicNames, req.Topics = longMs, g.subscription(), []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	}
	return req
}

func (g consumerGroup) heartbeat() {
	c := pick(g.sequence, g.consumers...)
	req := g.request(c)
	if c.generation > 0 {
		req.Topics = pick(g.sequence, c.assigned, c.assigned, nil)
		switch g.IntN(20) {
		case 0, 1:
			req.SubscribedTopicNames = g.subscription()
		case 2:
			req.MemberEpoch = -1
		case 3:
			req.MemberEpoch, req.InstanceID = -2, c.instance
		case 4:
			req.MemberEpoch = max(1, c.generation+pick[int32](g.sequence, -1, 1))
		case 5:
			req.RebalanceTimeoutMillis, req.SubscribedTopicNames = longMs, g.subscription()
		}
	}
	resp := send[*kmsg.ConsumerGroupHeartbeatResponse](g.sequence, req)
	switch {
	case resp.ErrorCode == kerr.FencedMemberEpoch.Code:
		c.generation, c.assigned = 0, nil
	case resp.ErrorCode == kerr.UnknownMemberID.Code || resp.MemberEpoch < 0:
		c.member, c.assigned = &member{instance: c.instance}, nil
	case resp.ErrorCode == 0:
		if c.id == "" {
			g.members = append(g.members, c.member)
		}
		c.id, c.generation = *resp.MemberID, resp.MemberEpoch
	}
	if resp.Assignment != nil && c.generation > 0 {
		c.assigned = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		for _, t := range resp.Assignment.Topics {
			c.assigned = append(c.assigned, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: t.TopicID, Partitions: slices.Clone(t.Partitions)})
		}
	}
}

// badHeartbeat is a stranger's first, with one fault.
func (g consumerGroup) badHeartbeat() {
	req := g.request(&consumer{member: &member{id: "stranger"}})
	pick(g.sequence,
		func() { req.Group = "" },
		func() { req.MemberEpoch = pick[int32](g.sequence, 1, -1, -2, -3) },
		func() { req.Group, req.MemberEpoch = g.name("unknown"), pick[int32](g.sequence, 1, -1) },
		func() { req.RebalanceTimeoutMillis = -1 },
		func() { req.SubscribedTopicNames = nil },
		func() {
			req.Topics = pick(g.sequence, nil, []kmsg.ConsumerGroupHeartbeatRequestTopic{{TopicID: g.topics[0].id, Partitions: []int32{0}}})
		},
		func() { req.InstanceID = new("") },
		func() { req.RackID = new("") },
		func() { req.ServerAssignor = new("unheard of") },
		func() { req.Version, req.MemberID = 1, "" },
		func() { req.Version, req.SubscribedTopicRegex = 1, new("(") },
	)()
	g.probe(req)
}
