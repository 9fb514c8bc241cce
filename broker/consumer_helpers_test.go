package broker_test

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A beater is a member of a consumer-protocol group.
type beater struct {
	testGroup
	member   string
	instance *string
	topic    topic
	epoch    int32
	assigned []int32 // of any topic
}

func (g testGroup) beater(member string, tp topic) *beater {
	return &beater{testGroup: g, member: member, topic: tp}
}

// beatOf is the member's next heartbeat, which says no more than it must.
func (m *beater) beatOf() *kmsg.ConsumerGroupHeartbeatRequest {
	req := &kmsg.ConsumerGroupHeartbeatRequest{Version: 1, Group: m.id, MemberID: m.member, InstanceID: m.instance, MemberEpoch: m.epoch, RebalanceTimeoutMillis: -1}
	if m.epoch == 0 {
		req.RebalanceTimeoutMillis, req.SubscribedTopicNames, req.Topics = longPoll, []string{m.topic.name}, []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	}
	return req
}

// ackOf is a heartbeat that confirms the assignment.
func (m *beater) ackOf() *kmsg.ConsumerGroupHeartbeatRequest {
	req := m.beatOf()
	req.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{{TopicID: m.topic.id, Partitions: m.assigned}}
	return req
}

// beat returns the member's epoch and partitions after a heartbeat, or its error.
func (m *beater) beat(req *kmsg.ConsumerGroupHeartbeatRequest) string {
	resp := call[*kmsg.ConsumerGroupHeartbeatResponse](m.client, req)
	if resp.ErrorCode != 0 {
		return kerr.TypedErrorForCode(resp.ErrorCode).Message
	}
	if m.member, m.epoch = *resp.MemberID, resp.MemberEpoch; resp.Assignment != nil {
		m.assigned = nil
		for _, t := range resp.Assignment.Topics {
			m.assigned = append(m.assigned, t.Partitions...)
		}
	}
	return fmt.Sprint(m.epoch, m.assigned)
}

func (m *beater) want(req *kmsg.ConsumerGroupHeartbeatRequest, want string) {
	m.t.Helper()
	wantEqual(m.t, "heartbeat of "+m.member, m.beat(req), want)
}

func (m *beater) leaveOf(epoch int32) *kmsg.ConsumerGroupHeartbeatRequest {
	req := m.beatOf()
	req.MemberEpoch = epoch
	return req
}

func (g testGroup) describeConsumer() kmsg.ConsumerGroupDescribeResponseGroup {
	return call[*kmsg.ConsumerGroupDescribeResponse](g.client, &kmsg.ConsumerGroupDescribeRequest{Version: 1, Groups: []string{g.id}}).Groups[0]
}
