package broker_test

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/share"
)

// shareBeatOf is a heartbeat of a member of a share group. It subscribes to the topics, if there are any.
func (g testGroup) shareBeatOf(member string, epoch int32, topics ...topic) *kmsg.ShareGroupHeartbeatRequest {
	req := &kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: g.id, MemberID: member, MemberEpoch: epoch}
	for _, tp := range topics {
		req.SubscribedTopicNames = append(req.SubscribedTopicNames, tp.name)
	}
	return req
}

// wantShareBeat compares the error, or else the epoch and the partitions, if the reply has any.
func (g testGroup) wantShareBeat(req *kmsg.ShareGroupHeartbeatRequest, want string) {
	g.t.Helper()
	resp := call[*kmsg.ShareGroupHeartbeatResponse](g.client, req)
	got := fmt.Sprint(resp.MemberEpoch)
	if resp.ErrorCode != 0 {
		got = outcomesOf(resp)
	} else if resp.Assignment != nil {
		var partitions []int32
		for _, t := range resp.Assignment.TopicPartitions {
			partitions = append(partitions, t.Partitions...)
		}
		got = fmt.Sprint(resp.MemberEpoch, partitions)
	}
	wantEqual(g.t, "heartbeat of "+req.MemberID, got, want)
}

func (g testGroup) describeShare() kmsg.ShareGroupDescribeResponseGroup {
	return call[*kmsg.ShareGroupDescribeResponse](g.client, &kmsg.ShareGroupDescribeRequest{Version: 1, GroupIDs: []string{g.id}}).Groups[0]
}

// shareOffsets gives the start offset, the lag and the counts of each partition that the group has started on.
func (g testGroup) shareOffsets() string {
	resp := call[*kmsg.DescribeShareGroupOffsetsResponse](g.client, &kmsg.DescribeShareGroupOffsetsRequest{
		Version: 1, Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: g.id}},
	})
	wantEqual(g.t, "description", outcomesOf(resp), "OK")
	var all []string
	for _, t := range resp.Groups[0].Topics {
		for _, p := range t.Partitions {
			counts, _ := share.CountsIn(&p.UnknownTags)
			all = append(all, fmt.Sprint(p.StartOffset, p.Lag, counts))
		}
	}
	return strings.Join(all, ", ")
}

func (g testGroup) wantShareSeek(want string, tp topic, partition int32, offset int64) {
	g.t.Helper()
	wantEqual(g.t, "seek", outcomesOf(call[kmsg.Response](g.client, &kmsg.AlterShareGroupOffsetsRequest{GroupID: g.id, Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{{
		Topic: tp.name, Partitions: []kmsg.AlterShareGroupOffsetsRequestTopicPartition{{Partition: partition, StartOffset: offset}},
	}}})), want)
}
