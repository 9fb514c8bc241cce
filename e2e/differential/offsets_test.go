//go:build e2e

package differential

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A member is what a client knows of its place in a group. In a consumer group, the generation is its epoch.
type member struct {
	id         string
	instance   *string
	generation int32
}

// A group has the steps that both protocols share.
type group struct {
	*sequence
	id      string
	members []*member // former ones too
}

func newGroup(s *sequence) *group {
	s.createTopic(3)
	s.createTopic(2)
	return &group{sequence: s, id: s.name("group")}
}

func (g *group) anyID() string {
	return mostly(g.sequence, g.id, g.name("unknown"), g.name("unknown"), g.name("other"))
}

// anyMember is mostly a recent one. It may be stale, a stranger, or a client that is in no group.
func (g *group) anyMember() member {
	outsider := member{generation: -1}
	if len(g.members) == 0 || g.oneIn(6) {
		return mostly(g.sequence, outsider, member{id: "stranger", generation: 1}, member{id: "stranger", generation: -1}, member{generation: 0})
	}
	m := *pick(g.sequence, g.members[max(0, len(g.members)-3):]...)
	m.generation = mostly(g.sequence, m.generation, m.generation-1, m.generation+1, -1)
	m.instance = mostly(g.sequence, m.instance, nil, new("stranger"), new("a"))
	return m
}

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

func (g *group) describe() {
	req := deal[kmsg.DescribeGroupsRequest](g.sequence)
	req.Groups, req.IncludeAuthorizedOperations = []string{mostly(g.sequence, g.anyID(), "")}, g.oneIn(2)
	g.probe(req)
}

func (g *group) describeConsumers() {
	req := deal[kmsg.ConsumerGroupDescribeRequest](g.sequence)
	req.Groups, req.IncludeAuthorizedOperations = []string{mostly(g.sequence, g.anyID(), "")}, g.oneIn(2)
	g.probe(req)
}

func (g *group) list() {
	req := deal[kmsg.ListGroupsRequest](g.sequence)
	req.StatesFilter = pick(g.sequence, nil, nil, []string{"Stable", "Empty"}, []string{"stable", " reconciling"}, []string{"PreparingRebalance"}, []string{"unheard of"})
	req.TypesFilter = pick(g.sequence, nil, nil, []string{"classic"}, []string{"Consumer", "share"}, []string{"unheard of"})
	g.probe(req)
}

func (g *group) delete() {
	req := deal[kmsg.DeleteGroupsRequest](g.sequence)
	req.Groups = []string{pick(g.sequence, g.id, g.id, g.name("other"), g.name("unknown"))}
	g.probe(req)
}

// playOffsets keeps offsets for a group without members, while their topics come and go.
func playOffsets(s *sequence) {
	g := newGroup(s)
	if s.bench.old {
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
