//go:build e2e

package differential

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// offsetMetadata is for the one of a topic's partitions at index i. It is too long only if an earlier
// offset is sound, since Kafka makes a group even for a commit that stores nothing.
func (s *sequence) offsetMetadata(t *topic, partitions []int32, i int) *string {
	if i > 0 && partitions[0] >= 0 && partitions[0] < t.partitions && s.oneIn(3) {
		return new(strings.Repeat("x", 4097))
	}
	return mostly(s, pick(s, nil, new(""), new("note")), new(strings.Repeat("x", 4096)))
}

func (g *group) commitOffsets() {
	req, m := deal[kmsg.OffsetCommitRequest](g.sequence), g.anyMember()
	req.Group, req.MemberID, req.InstanceID, req.Generation = mostly(g.sequence, g.id, g.name("other")), m.id, m.instance, m.generation
	if req.Version == 0 { // only Weir stores these
		req.Group = g.name("never fetched")
	}
	for _, t := range g.anyTopics() {
		committed := kmsg.OffsetCommitRequestTopic{Topic: t.name, TopicID: t.id}
		partitions := g.anyPartitions(t)
		for i, p := range partitions {
			committed.Partitions = append(committed.Partitions, kmsg.OffsetCommitRequestTopicPartition{
				Partition: p, Offset: mostly(g.sequence, g.Int64N(100), -1, -2), Timestamp: -1, LeaderEpoch: pick[int32](g.sequence, -1, 0, 3),
				Metadata: g.offsetMetadata(t, partitions, i),
			})
		}
		req.Topics = append(req.Topics, committed)
	}
	g.probe(req)
}

func (g *group) fetchOffsets() {
	req := deal[kmsg.OffsetFetchRequest](g.sequence)
	asked := kmsg.OffsetFetchRequestGroup{Group: g.anyID(), MemberEpoch: -1}
	if m := g.anyMember(); g.oneIn(2) {
		asked.MemberID, asked.MemberEpoch = &m.id, m.generation
	}
	if req.Version < 2 || !g.oneIn(3) { // otherwise, all of them
		for _, t := range g.anyTopics() {
			partitions := g.anyPartitions(t)
			req.Topics = append(req.Topics, kmsg.OffsetFetchRequestTopic{Topic: t.name, Partitions: partitions})
			asked.Topics = append(asked.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: t.name, TopicID: t.id, Partitions: partitions})
		}
	}
	req.Group, req.Groups, req.RequireStable = asked.Group, append(req.Groups, asked), g.oneIn(2)
	if g.oneIn(4) {
		req.Groups = append(req.Groups, kmsg.OffsetFetchRequestGroup{Group: g.name("second"), MemberEpoch: -1})
	}
	g.probe(req)
}

func (g *group) deleteOffsets() {
	req := deal[kmsg.OffsetDeleteRequest](g.sequence)
	req.Group = mostly(g.sequence, g.anyID(), "")
	for _, t := range g.anyTopics() {
		deleted := kmsg.OffsetDeleteRequestTopic{Topic: t.name}
		for _, p := range g.anyPartitions(t) {
			deleted.Partitions = append(deleted.Partitions, kmsg.OffsetDeleteRequestTopicPartition{Partition: p})
		}
		req.Topics = append(req.Topics, deleted)
	}
	g.probe(req)
}

// playOffsets keeps offsets for a group without members, while their topics come and go.
func playOffsets(s *sequence) {
	g := newGroup(s)
	if s.rig.old {
		s.run(60, g.commitOffsets, g.fetchOffsets)
		return
	}
	for range 3 {
		s.run(60, g.commitOffsets, g.commitOffsets, g.commitOffsets, g.fetchOffsets, g.fetchOffsets, g.fetchOffsets, g.deleteOffsets, g.describe, g.list, g.delete)
		s.createTopic(1)
		s.deleteTopics()
		s.awaitOffsetsDropped(g.id, g.name("other"))
	}
}

// awaitOffsetsDropped waits until groups have offsets only for topics that exist.
func (s *sequence) awaitOffsetsDropped(groups ...string) {
	for _, id := range groups {
		s.awaitBoth("the offsets of deleted topics are gone", func(c *conn) bool {
			topics := []kmsg.MetadataRequestTopic{}
			for _, t := range ask[*kmsg.OffsetFetchResponse](c, &kmsg.OffsetFetchRequest{Version: 2, Group: id}).Topics {
				topics = append(topics, kmsg.MetadataRequestTopic{Topic: &t.Topic})
			}
			return succeeded(ask[kmsg.Response](c, &kmsg.MetadataRequest{Version: 4, Topics: topics}))
		})
	}
}
