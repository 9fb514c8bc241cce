//go:build e2e

package differential

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A topic is what a sequence has learnt of one.
type topic struct {
	name       string
	id         [16]byte
	partitions int32
	settings   []string // keys and values in turn

	delivered int64 // the end of what a share group has had of partition 0
}

var unknownTopicID = [16]byte{0: 0x7f, 15: 0x7f}

// createTopic makes a topic, with settings as keys and values in turn.
func (s *sequence) createTopic(partitions int32, settings ...string) *topic {
	want := kmsg.CreateTopicsRequestTopic{Topic: s.name(fmt.Sprint("t", len(s.topics))), NumPartitions: partitions, ReplicationFactor: 1}
	for pair := range slices.Chunk(settings, 2) {
		want.Configs = append(want.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: pair[0], Value: &pair[1]})
	}
	req := deal[kmsg.CreateTopicsRequest](s)
	req.Topics = append(req.Topics, want)
	s.require(req)
	t := s.learn(want.Topic)
	t.settings = settings
	return t
}

// creationOf asks for a topic of one partition.
func creationOf(name string) kmsg.Request {
	return &kmsg.CreateTopicsRequest{
		Version: 7, TimeoutMillis: timeoutMs, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: 1, ReplicationFactor: 1}},
	}
}

// learn looks a topic up, which also pairs its ids.
func (s *sequence) learn(name string) *topic {
	found := send[*kmsg.MetadataResponse](s, &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}}).Topics[0]
	t := &topic{name: name, id: found.TopicID, partitions: int32(len(found.Partitions))}
	if found.ErrorCode == 0 {
		s.topics = append(s.topics, t)
	}
	return t
}

// cleanUp deletes the sequence's topics, so that a long run does not pile them up.
func (s *sequence) cleanUp() {
	names := []string{s.fenceTopic()}
	for _, t := range s.topics {
		names = append(names, t.name)
	}
	for _, c := range []*conn{s.kafka, s.weir} {
		ask[kmsg.Response](c, &kmsg.DeleteTopicsRequest{Version: 1, TimeoutMillis: timeoutMs, TopicNames: slices.Compact(slices.Sorted(slices.Values(names)))})
	}
}

// anyTopic is mostly one that the sequence has made.
func (s *sequence) anyTopic() *topic {
	return mostly(s, pick(s, s.topics...), &topic{name: s.name("unknown"), id: unknownTopicID, partitions: 1}, &topic{name: s.name("bad name"), id: unknownTopicID, partitions: 1})
}

// anyPartition is mostly one that the topic has.
func (s *sequence) anyPartition(t *topic) int32 {
	return mostly(s, s.Int32N(t.partitions), t.partitions, -1)
}

// anyTopics returns up to two of anyTopic, without repeats.
func (s *sequence) anyTopics() []*topic {
	return slices.CompactFunc(some(s, 2, s.anyTopic), func(a, b *topic) bool { return a.name == b.name || a.id == b.id })
}

// anyPartitions returns up to two of anyPartition, without repeats.
func (s *sequence) anyPartitions(t *topic) []int32 {
	return slices.Compact(some(s, 2, func() int32 { return s.anyPartition(t) }))
}

// playTopics creates, grows, describes and deletes topics under a few names, which so get used again.
func playTopics(s *sequence) {
	s.createTopic(2)
	s.probe(&kmsg.DeleteTopicsRequest{Version: 6, TimeoutMillis: timeoutMs, Topics: make([]kmsg.DeleteTopicsRequestTopic, 2)})
	s.run(80, s.createTopics, s.createTopics, s.deleteTopics, s.createPartitions, s.metadata, s.metadata, s.autoCreate)
}

func (s *sequence) topicName() string {
	return mostly(s, s.name(pick(s, "a", "b", "c", "d", "e.f")), "", ".", "..", s.name("bad name"), s.name("é"), s.name(strings.Repeat("x", 249)))
}

func (s *sequence) replicas() []int32 {
	return mostly(s, []int32{1}, []int32{}, []int32{1, 1}, []int32{7}, []int32{1, 7}, []int32{-1})
}

func (s *sequence) createTopics() {
	req := deal[kmsg.CreateTopicsRequest](s)
	req.ValidateOnly = s.oneIn(5)
	req.Topics = some(s, 2, func() kmsg.CreateTopicsRequestTopic {
		t := kmsg.CreateTopicsRequestTopic{
			Topic: s.topicName(), NumPartitions: mostly(s, pick[int32](s, -1, 1, 3), 0, -2), ReplicationFactor: mostly(s, pick[int16](s, -1, 1), 0, -2, 2),
		}
		if s.oneIn(4) {
			t.NumPartitions, t.ReplicationFactor = mostly[int32](s, -1, 1), mostly[int16](s, -1, 1)
			for i := range 1 + s.Int32N(2) {
				t.ReplicaAssignment = append(t.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: mostly(s, i, 0, 5, -1), Replicas: s.replicas()})
			}
		}
		if s.oneIn(3) {
			name, value := s.topicSetting()
			t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: value})
		}
		return t
	})
	if s.oneIn(8) { // Kafka looks for collisions only among the topics of earlier requests
		req.Topics = req.Topics[:1]
		req.Topics[0].Topic = pick(s, s.name("e_f"), "__cluster_metadata")
	}
	created := send[*kmsg.CreateTopicsResponse](s, req).Topics
	for _, t := range req.Topics { // in an order that does not depend on Kafka's
		if slices.ContainsFunc(created, func(c kmsg.CreateTopicsResponseTopic) bool { return c.Topic == t.Topic && c.ErrorCode == 0 }) {
			s.learn(t.Topic)
		}
	}
}

func (s *sequence) deleteTopics() {
	req := deal[kmsg.DeleteTopicsRequest](s)
	for _, t := range some(s, 2, s.anyTopic) {
		type entry = kmsg.DeleteTopicsRequestTopic
		req.TopicNames = append(req.TopicNames, t.name)
		req.Topics = append(req.Topics, mostly(s, pick(s, entry{Topic: &t.name}, entry{TopicID: t.id}), entry{}, entry{Topic: &t.name, TopicID: t.id}))
	}
	s.probe(req)
}

func (s *sequence) createPartitions() {
	req := deal[kmsg.CreatePartitionsRequest](s)
	req.ValidateOnly = s.oneIn(5)
	for _, t := range some(s, 2, s.anyTopic) {
		grown := kmsg.CreatePartitionsRequestTopic{Topic: t.name, Count: mostly(s, t.partitions+1+s.Int32N(2), t.partitions, 0, -1)}
		if s.oneIn(3) {
			grown.Assignment = some(s, 2, func() kmsg.CreatePartitionsRequestTopicAssignment {
				return kmsg.CreatePartitionsRequestTopicAssignment{Replicas: s.replicas()}
			})
		}
		req.Topics = append(req.Topics, grown)
	}
	s.probe(req)
}

func (s *sequence) metadata() {
	req := deal[kmsg.MetadataRequest](s)
	req.IncludeClusterAuthorizedOperations, req.IncludeTopicAuthorizedOperations = s.oneIn(2), s.oneIn(2)
	req.Topics = pick(s, nil, []kmsg.MetadataRequestTopic{})
	if !s.oneIn(4) {
		req.Topics = some(s, 3, func() kmsg.MetadataRequestTopic {
			t := s.anyTopic()
			switch {
			case req.Version < 4: // these create what is missing
				return kmsg.MetadataRequestTopic{Topic: new(pick(s, "__consumer_offsets", "", s.name("bad name")))}
			case req.Version >= 10 && s.oneIn(3):
				return kmsg.MetadataRequestTopic{TopicID: t.id, Topic: pick(s, nil, &t.name)}
			}
			return kmsg.MetadataRequestTopic{Topic: new(mostly(s, t.name, "__transaction_state", "", ".."))}
		})
	}
	s.probe(req)
}

func (s *sequence) autoCreate() {
	name := s.name(fmt.Sprint("auto", len(s.topics)))
	req := deal[kmsg.MetadataRequest](s)
	req.AllowAutoTopicCreation, req.Topics = true, []kmsg.MetadataRequestTopic{{Topic: &name}}
	s.probe(req)
	s.awaitCreated(name)
}

func (s *sequence) awaitCreated(name string) {
	s.awaitBoth("the topic exists", func(c *conn) bool {
		resp := ask[*kmsg.MetadataResponse](c, &kmsg.MetadataRequest{Version: 4, Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}})
		return resp.Topics[0].ErrorCode != kerr.UnknownTopicOrPartition.Code
	})
	s.awaitMetadata()
	s.learn(name)
}
