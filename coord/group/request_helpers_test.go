package group

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/engine"
)

// ask serves a request as a session does: on the event loop if it can be, and else off it.
func ask[Resp kmsg.Response](f *fixture, serve func(machine.Caller, func(kmsg.Response)) bool) Resp {
	answers := make(chan kmsg.Response, 1)
	answer := func(resp kmsg.Response) { answers <- resp }
	if !serve(machine.Caller{Context: f.t.Context()}, answer) {
		serve(machine.Caller{Context: f.t.Context(), MayBlock: true}, answer)
	}
	return (<-answers).(Resp)
}

func (f *fixture) join(client Client, req *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	return ask[*kmsg.JoinGroupResponse](f, func(c machine.Caller, answer func(kmsg.Response)) bool { return f.Join(c, client, req, answer) })
}

func (f *fixture) sync(req *kmsg.SyncGroupRequest) {
	ask[*kmsg.SyncGroupResponse](f, func(c machine.Caller, answer func(kmsg.Response)) bool { return f.Sync(c, req, answer) })
}

func (f *fixture) heartbeat(client Client, req *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	return ask[*kmsg.ConsumerGroupHeartbeatResponse](f, func(c machine.Caller, answer func(kmsg.Response)) bool {
		return f.ConsumerHeartbeat(c, client, req, answer)
	})
}

// heartbeatOf is that of a member of a consumer-protocol group who reads no partition yet.
func heartbeatOf(group, member string, epoch int32, topics ...string) *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: group, MemberID: member, MemberEpoch: epoch, SubscribedTopicNames: topics, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
}

func (f *fixture) shareBeat(group, member string, epoch int32, topics ...string) int16 {
	req := &kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: group, MemberID: member, MemberEpoch: epoch, RackID: new("rack"), SubscribedTopicNames: topics}
	return ask[*kmsg.ShareGroupHeartbeatResponse](f, func(c machine.Caller, answer func(kmsg.Response)) bool {
		return f.ShareHeartbeat(c, Client{ID: member, Host: "/host"}, req, answer)
	}).ErrorCode
}

func (f *fixture) commitOffsets(req *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	return ask[*kmsg.OffsetCommitResponse](f, func(c machine.Caller, answer func(kmsg.Response)) bool { return f.CommitOffsets(c, req, answer) })
}

// commit stores an offset for partition 0, and returns the error code.
func (f *fixture) commit(group, member string, generation int32, topic string, position, retentionMs int64) int16 {
	return f.commitOffsets(&kmsg.OffsetCommitRequest{
		Version: 9, Group: group, MemberID: member, Generation: generation, RetentionTimeMillis: retentionMs,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: position}}}},
	}).Topics[0].Partitions[0].ErrorCode
}

func (f *fixture) commitInTransaction(group string, producer int64, topic string, position int64) {
	resp := f.CommitOffsetsInTransaction(f.t.Context(), &kmsg.TxnOffsetCommitRequest{
		Group: group, ProducerID: producer, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: position}}}},
	}, func(int32) (engine.Guard, error) {
		guard, _, err := f.log.Replicas()[0].Guard(producer, 0)
		return guard, err
	})
	if code := resp.Topics[0].Partitions[0].ErrorCode; code != 0 {
		f.t.Fatal(kerr.ErrorForCode(code))
	}
}

// joinAlone makes a stable classic group of one, and returns the member's id if the group let it in.
func (f *fixture) joinAlone(group, topic string) string {
	subscription := (&kmsg.ConsumerMemberMetadata{Topics: []string{topic}}).AppendTo(nil)
	joined := f.join(Client{ID: "client", Host: "/host"}, &kmsg.JoinGroupRequest{
		Version: 3, Group: group, SessionTimeoutMillis: 600000, RebalanceTimeoutMillis: 600000,
		ProtocolType: consumerProtocolType, Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription}},
	})
	f.sync(&kmsg.SyncGroupRequest{
		Group: group, MemberID: joined.MemberID, Generation: joined.Generation,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: []byte(topic)}},
	})
	return joined.MemberID
}

func (f *fixture) leave(group, member string) {
	if _, err := f.Leave(f.t.Context(), group, []kmsg.LeaveGroupRequestMember{{MemberID: member}}); err != nil {
		f.t.Fatal(err)
	}
}

// nothingToForget stands in for the deletion of a share group's delivery state.
func nothingToForget(string) error { return nil }
