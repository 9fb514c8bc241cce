package broker

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/group"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/coord/share"
	"github.com/weir-mq/weir/internal/refusal"
)

type (
	shareOffsetsOfGroup     = kmsg.DescribeShareGroupOffsetsResponseGroup
	shareOffsetsOfTopic     = kmsg.DescribeShareGroupOffsetsResponseGroupTopic
	shareOffsetsOfPartition = kmsg.DescribeShareGroupOffsetsResponseGroupTopicPartition
)

// describeShareGroupOffsets answers DescribeShareGroupOffsets v0-1. A group that is named twice is
// answered once. Each partition also has Weir's counts and bookmarks, in tagged fields.
func (b *Broker) describeShareGroupOffsets(r *request, req *kmsg.DescribeShareGroupOffsetsRequest) *kmsg.DescribeShareGroupOffsetsResponse {
	resp := req.ResponseKind().(*kmsg.DescribeShareGroupOffsetsResponse)
	asked, _ := distinctBy(req.Groups, func(g kmsg.DescribeShareGroupOffsetsRequestGroup) string { return g.GroupID })
	for _, g := range asked {
		topics, err := b.shareOffsets(r.ctx, g)
		resp.Groups = append(resp.Groups, shareOffsetsOfGroup{GroupID: g.GroupID, Topics: topics, ErrorCode: errorCode(err), ErrorMessage: errorMessage(err)})
	}
	return resp
}

func (b *Broker) shareOffsets(ctx context.Context, asked kmsg.DescribeShareGroupOffsetsRequestGroup) (topics []shareOffsetsOfTopic, _ error) {
	summaries, err := b.shares.Describe(ctx, asked.GroupID)
	if err != nil {
		return nil, err
	}
	im, started := b.image(), map[share.Partition]share.Summary{}
	for _, s := range summaries {
		started[s.Partition] = s
	}
	if asked.Topics == nil {
		asked.Topics = startedTopics(im, summaries)
	}
	for _, t := range asked.Topics {
		out := shareOffsetsOfTopic{Topic: t.Topic}
		if found := im.Topic(t.Topic); found != nil {
			out.TopicID = found.ID
		}
		for _, index := range t.Partitions {
			p := shareOffsetsOfPartition{Partition: index, StartOffset: -1, Lag: -1}
			if s, ok := started[share.Partition{Topic: out.TopicID, Index: index}]; ok {
				p.StartOffset, p.Lag = s.StartOffset, s.Lag
				s.AddTo(&p.UnknownTags)
				s.Bookmarks.AddTo(&p.UnknownTags)
			}
			out.Partitions = append(out.Partitions, p)
		}
		topics = append(topics, out)
	}
	return topics, nil
}

// startedTopics lists the partitions of summaries, which are in the order of their topics.
func startedTopics(im *meta.Image, summaries []share.Summary) (topics []kmsg.DescribeShareGroupOffsetsRequestGroupTopic) {
	for i, s := range summaries {
		t := im.TopicByID(s.Topic)
		if t == nil {
			continue
		}
		if i == 0 || summaries[i-1].Topic != s.Topic {
			topics = append(topics, kmsg.DescribeShareGroupOffsetsRequestGroupTopic{Topic: t.Name})
		}
		topics[len(topics)-1].Partitions = append(topics[len(topics)-1].Partitions, s.Index)
	}
	return topics
}

// alterShareGroupOffsets answers AlterShareGroupOffsets v0. Setting an offset makes the group if there is none.
func (b *Broker) alterShareGroupOffsets(r *request, req *kmsg.AlterShareGroupOffsetsRequest) *kmsg.AlterShareGroupOffsetsResponse {
	resp := req.ResponseKind().(*kmsg.AlterShareGroupOffsetsResponse)
	im, starts := b.image(), map[share.Partition]int64{}
	known := false
	for _, t := range req.Topics {
		found := cmp.Or(im.Topic(t.Topic), new(meta.Topic))
		known = known || len(found.Partitions) > 0
		out := kmsg.AlterShareGroupOffsetsResponseTopic{Topic: t.Topic, TopicID: found.ID}
		for _, p := range t.Partitions {
			var err error
			switch {
			case p.Partition < 0 || int(p.Partition) >= len(found.Partitions):
				err = kerr.UnknownTopicOrPartition
			case p.StartOffset < 0:
				err = refusal.New(kerr.InvalidRequest, "a start offset cannot be negative")
			default:
				starts[share.Partition{Topic: found.ID, Index: p.Partition}] = p.StartOffset
			}
			out.Partitions = append(out.Partitions, kmsg.AlterShareGroupOffsetsResponseTopicPartition{
				Partition: p.Partition, ErrorCode: errorCode(err), ErrorMessage: errorMessage(err),
			})
		}
		resp.Topics = append(resp.Topics, out)
	}
	upkeep := group.Upkeep{Create: true}
	if len(starts) > 0 {
		upkeep.Work = func() error { return b.shares.SetStart(r.ctx, req.GroupID, starts) }
	} else if known { // as in Kafka, a topic that exists is enough to make the group
		upkeep.Work = func() error { return nil }
	}
	if err := b.groups.Maintain(r.ctx, req.GroupID, upkeep); err != nil {
		resp.ErrorCode, resp.ErrorMessage, resp.Topics = errorCode(err), errorMessage(err), nil
	}
	return resp
}

// deleteShareGroupOffsets answers DeleteShareGroupOffsets v0.
func (b *Broker) deleteShareGroupOffsets(r *request, req *kmsg.DeleteShareGroupOffsetsRequest) *kmsg.DeleteShareGroupOffsetsResponse {
	resp := req.ResponseKind().(*kmsg.DeleteShareGroupOffsetsResponse)
	if err := b.groups.Maintain(r.ctx, req.GroupID, group.Upkeep{Work: func() (err error) {
		resp.Topics, err = b.forgetShareTopics(r.ctx, req)
		return err
	}}); err != nil {
		resp.ErrorCode, resp.ErrorMessage, resp.Topics = errorCode(err), errorMessage(err), nil
	}
	return resp
}

func (b *Broker) forgetShareTopics(ctx context.Context, req *kmsg.DeleteShareGroupOffsetsRequest) (results []kmsg.DeleteShareGroupOffsetsResponseTopic, _ error) {
	summaries, err := b.shares.Describe(ctx, req.GroupID)
	if err != nil {
		return nil, err
	}
	_, started := distinctBy(summaries, func(s share.Summary) meta.TopicID { return s.Topic })
	var doomed []meta.TopicID
	for _, t := range req.Topics {
		result := kmsg.DeleteShareGroupOffsetsResponseTopic{Topic: t.Topic}
		if found := b.image().Topic(t.Topic); found != nil && started[found.ID] > 0 {
			result.TopicID, doomed = found.ID, append(doomed, found.ID)
		} else {
			result.ErrorCode, result.ErrorMessage = kerr.UnknownTopicOrPartition.Code, new("the group has no offsets in such a topic")
		}
		results = append(results, result)
	}
	if doomed == nil { // which to Delete means all
		return results, nil
	}
	return results, b.shares.Delete(ctx, req.GroupID, doomed...)
}
