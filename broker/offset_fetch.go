package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/group"
)

// offsetFetch answers OffsetFetch v0-10. Before v8 a request is about one group.
func (b *Broker) offsetFetch(r *request, req *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchResponse {
	resp := &kmsg.OffsetFetchResponse{Version: req.Version}
	if req.Version >= 8 {
		resp.Groups = b.groups.FetchOffsets(r.ctx, req.Groups, req.Version >= 10, req.RequireStable)
		return resp
	}
	asked := kmsg.OffsetFetchRequestGroup{Group: req.Group, MemberEpoch: -1}
	if req.Topics != nil || req.Version < 2 { // null asks for all
		asked.Topics = []kmsg.OffsetFetchRequestGroupTopic{}
	}
	for _, t := range req.Topics {
		asked.Topics = append(asked.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: t.Topic, Partitions: t.Partitions})
	}
	found := b.groups.FetchOffsets(r.ctx, []kmsg.OffsetFetchRequestGroup{asked}, false, req.RequireStable)[0]
	if resp.ErrorCode = found.ErrorCode; found.ErrorCode != 0 && req.Version < 2 { // only partitions have a code
		for _, t := range req.Topics {
			refused := kmsg.OffsetFetchResponseGroupTopic{Topic: t.Topic}
			for _, index := range t.Partitions {
				refused.Partitions = append(refused.Partitions, group.NoOffset(index, found.ErrorCode))
			}
			found.Topics = append(found.Topics, refused)
		}
	}
	for _, t := range found.Topics {
		topic := kmsg.OffsetFetchResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseTopicPartition(p))
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
