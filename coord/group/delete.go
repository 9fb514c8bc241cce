package group

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/internal/refusal"
)

// Delete deletes groups that are empty, with their offsets. forget deletes a share group's delivery state.
func (c *Coordinator) Delete(ctx context.Context, ids []string, forget func(id string) error) []kmsg.DeleteGroupsResponseGroup {
	result := func(id string, err error) kmsg.DeleteGroupsResponseGroup {
		return kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: refusal.Code(err)}
	}
	shares := map[string]bool{}
	results := doEach(ctx, c, ids, func(sh *shard, s *machine.Step, id string) (kmsg.DeleteGroupsResponseGroup, error) {
		if shares[id] = sh.groups[id].shares(); shares[id] {
			return result(id, nil), nil
		}
		return result(id, nil), sh.deleteGroup(s, id)
	}, result)
	for i, r := range results {
		if shares[r.Group] {
			results[i] = result(r.Group, c.Maintain(ctx, r.Group, Upkeep{Work: func() error { return forget(r.Group) }, Delete: true}))
		}
	}
	return results
}

func (sh *shard) deleteGroup(s *machine.Step, id string) error {
	g := sh.groups[id]
	switch {
	case g == nil:
		return kerr.GroupIDNotFound
	case !g.empty():
		return kerr.NonEmptyGroup
	}
	for tp := range g.allOffsets() {
		g.deleteOffset(s, tp)
	}
	g.dissolve(s)
	s.MayCut()
	return nil
}

// DeleteOffsets answers OffsetDelete.
func (c *Coordinator) DeleteOffsets(ctx context.Context, req *kmsg.OffsetDeleteRequest) *kmsg.OffsetDeleteResponse {
	resp := &kmsg.OffsetDeleteResponse{Version: req.Version}
	err := error(kerr.InvalidGroupID)
	if validID(req.Group) {
		err = c.do(ctx, req.Group, func(sh *shard, s *machine.Step) (err error) {
			resp.Topics, err = sh.deleteOffsets(s, req)
			return err
		})
	}
	if err != nil {
		resp.ErrorCode, resp.Topics = refusal.Code(err), nil
	}
	return resp
}

func (sh *shard) deleteOffsets(s *machine.Step, req *kmsg.OffsetDeleteRequest) (topics []kmsg.OffsetDeleteResponseTopic, _ error) {
	g, catalog := sh.groups[req.Group], sh.catalog.Load()
	switch {
	case g == nil, g.shares():
		return nil, kerr.GroupIDNotFound
	case g.consumer == nil && !g.empty() && g.classic.protocolType != consumerProtocolType:
		return nil, kerr.NonEmptyGroup // there is no telling what its members read
	}
	for _, t := range req.Topics {
		result := kmsg.OffsetDeleteResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			_, err := catalog.find(t.Topic, [16]byte{}, false, p.Partition)
			if err == nil && g.subscribesTo(t.Topic) {
				err = kerr.GroupSubscribedToTopic
			}
			if err == nil {
				g.deleteOffset(s, topicPartition{t.Topic, p.Partition})
			}
			result.Partitions = append(result.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: refusal.Code(err)})
		}
		topics = append(topics, result)
	}
	return topics, nil
}
