package group

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/internal/refusal"
)

// FetchOffsets answers for the groups of an OffsetFetch, whose topics are named by id if byID is
// set. If stable is set, it withholds the offsets that an open transaction may replace.
func (c *Coordinator) FetchOffsets(ctx context.Context, asked []kmsg.OffsetFetchRequestGroup, byID, stable bool) []kmsg.OffsetFetchResponseGroup {
	ids, requests := make([]string, len(asked)), map[string]*kmsg.OffsetFetchRequestGroup{}
	for i := range slices.Backward(asked) {
		ids[i], requests[asked[i].Group] = asked[i].Group, &asked[i]
	}
	return doEach(ctx, c, ids, func(sh *shard, s *machine.Step, id string) (resp kmsg.OffsetFetchResponseGroup, err error) {
		// A member that started from an old offset would do its work twice.
		if err := s.Confirm(); err != nil {
			return resp, err
		}
		req, f := requests[id], offsetFetch{sh.groups[id], c.catalog.Load(), stable}
		if f.group == nil || f.shares() {
			f.group = new(group)
		} else if f.consumer != nil {
			err = f.consumer.admitFetch(req.MemberID, req.MemberEpoch)
		}
		if resp.Group = id; req.Topics == nil {
			resp.Topics = f.all()
		} else {
			resp.Topics = f.some(req.Topics, byID)
		}
		return resp, err
	}, func(id string, err error) kmsg.OffsetFetchResponseGroup {
		return kmsg.OffsetFetchResponseGroup{Group: id, ErrorCode: refusal.Code(err)}
	})
}

type offsetFetch struct {
	*group
	catalog *catalog
	stable  bool
}

func (f offsetFetch) all() (topics []kmsg.OffsetFetchResponseGroupTopic) {
	for _, tp := range slices.SortedFunc(maps.Keys(f.offsets), topicPartition.compare) {
		o := f.offsets[tp]
		if f.catalog.orphaned(o) {
			continue
		}
		if len(topics) == 0 || topics[len(topics)-1].Topic != tp.topic {
			topics = append(topics, kmsg.OffsetFetchResponseGroupTopic{Topic: tp.topic, TopicID: o.topicID})
		}
		t := &topics[len(topics)-1]
		t.Partitions = append(t.Partitions, f.one(tp))
	}
	return topics
}

func (f offsetFetch) some(asked []kmsg.OffsetFetchRequestGroupTopic, byID bool) (topics []kmsg.OffsetFetchResponseGroupTopic) {
	// An offset's text is sent once, however often it is asked for.
	sent := map[topicPartition]bool{}
	for _, t := range asked {
		result := kmsg.OffsetFetchResponseGroupTopic{Topic: t.Topic, TopicID: t.TopicID}
		known := f.catalog.TopicByID(t.TopicID)
		if byID && known != nil {
			result.Topic = known.Name
		}
		for _, index := range t.Partitions {
			if tp := (topicPartition{result.Topic, index}); byID && known == nil {
				result.Partitions = append(result.Partitions, NoOffset(index, kerr.UnknownTopicID.Code))
			} else if !sent[tp] {
				p := f.one(tp)
				if *p.Metadata != "" {
					sent[tp] = true
				}
				result.Partitions = append(result.Partitions, p)
			}
		}
		topics = append(topics, result)
	}
	return topics
}

func (f offsetFetch) one(tp topicPartition) kmsg.OffsetFetchResponseGroupTopicPartition {
	o, found := f.offsets[tp]
	switch {
	case f.stable && f.unstable(tp):
		return NoOffset(tp.partition, kerr.UnstableOffsetCommit.Code)
	case !found || f.catalog.orphaned(o):
		return NoOffset(tp.partition, 0)
	}
	return kmsg.OffsetFetchResponseGroupTopicPartition{Partition: tp.partition, Offset: o.position, LeaderEpoch: o.leaderEpoch, Metadata: new(o.metadata)}
}

// NoOffset is the answer for a partition that has no offset, or an error.
func NoOffset(partition int32, code int16) kmsg.OffsetFetchResponseGroupTopicPartition {
	return kmsg.OffsetFetchResponseGroupTopicPartition{Partition: partition, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: code}
}
