//go:build e2e

package differential

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

// playShareOffsets sets, reads and deletes the start offsets of a share group, which has a member now and then.
func playShareOffsets(s *sequence) {
	g := newGroup(s)
	for _, t := range s.topics {
		for p := range t.partitions {
			s.require(s.produceTo(t, p, s.records(record.BuildOptions{})))
		}
	}
	s.require(joinAsConsumer(1, s.name("other"), []string{s.topics[0].name}))
	steps := []func(){g.describeShareOffsets, g.describeShareOffsets, g.alterShareOffsets, g.deleteShareOffsets}
	for round := range 2 {
		s.run(40, steps...)
		s.startShareGroup(g.id, s.topics...)
		member := fmt.Sprint("member-", round)
		s.probe(&kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: g.id, MemberID: member, SubscribedTopicNames: []string{s.topics[0].name}})
		s.run(10, steps...)
		s.probe(&kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: g.id, MemberID: member, MemberEpoch: -1})
		s.probe(&kmsg.DeleteGroupsRequest{Version: 2, Groups: []string{g.id}})
	}
	s.run(4, g.describeShareOffsets)
}

func (g *group) describeShareOffsets() {
	req, asked := deal[kmsg.DescribeShareGroupOffsetsRequest](g.sequence), kmsg.DescribeShareGroupOffsetsRequestGroup{GroupID: g.anyID()}
	for _, t := range pick(g.sequence, nil, g.anyTopics()) {
		asked.Topics = append(asked.Topics, kmsg.DescribeShareGroupOffsetsRequestGroupTopic{Topic: t.name, Partitions: []int32{g.Int32N(t.partitions)}})
	}
	req.Groups = append(req.Groups, asked)
	g.probe(req)
}

func (g *group) alterShareOffsets() {
	req := deal[kmsg.AlterShareGroupOffsetsRequest](g.sequence)
	req.GroupID = mostly(g.sequence, g.id, g.name("other"), "")
	for _, t := range g.anyTopics() {
		altered := kmsg.AlterShareGroupOffsetsRequestTopic{Topic: t.name}
		for _, p := range slices.Compact(some(g.sequence, 2, func() int32 { return g.Int32N(t.partitions + 1) })) { // Kafka fails on a negative one
			offset := g.Int64N(max(0, endOffset(g.kafka, t, p)) + 1)
			altered.Partitions = append(altered.Partitions, kmsg.AlterShareGroupOffsetsRequestTopicPartition{Partition: p, StartOffset: offset})
		}
		req.Topics = append(req.Topics, altered)
	}
	g.probe(req)
}

func (g *group) deleteShareOffsets() {
	req := deal[kmsg.DeleteShareGroupOffsetsRequest](g.sequence)
	req.GroupID = mostly(g.sequence, g.anyID(), "")
	for _, t := range g.anyTopics() {
		req.Topics = append(req.Topics, kmsg.DeleteShareGroupOffsetsRequestTopic{Topic: t.name})
	}
	g.probe(req)
}
