package broker_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func topicWithSetting(name, setting string, value *string) topicToCreate {
	t := shapedTopic(name, -1, -1)
	t.Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: setting, Value: value}}
	return t
}

// topicOnBroker assigns each of the given partitions to one broker.
func topicOnBroker(name string, count, broker int32, partitions ...int32) topicToCreate {
	t := shapedTopic(name, count, -1)
	for _, p := range partitions {
		t.ReplicaAssignment = append(t.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: p, Replicas: []int32{broker}})
	}
	return t
}

func TestCreateTopicsAtEveryVersion(t *testing.T) {
	c := dial(t, start(t, "num.partitions=2"))
	atEveryVersion(t, kmsg.CreateTopics, func(t *testing.T, v int16) {
		name := fmt.Sprint("v", v)
		req := &kmsg.CreateTopicsRequest{Version: v, Topics: []topicToCreate{topicWithSetting(name, "retention.ms", new("77"))}}
		if req.ValidateOnly = true; v >= 1 {
			wantAnswer(t, "validation", call[*kmsg.CreateTopicsResponse](c, req).Topics[0].ErrorCode, nil)
		}
		req.ValidateOnly = false
		got := call[*kmsg.CreateTopicsResponse](c, req).Topics[0]
		wantAnswer(t, "creation", got.ErrorCode, nil)
		described := call[*kmsg.MetadataResponse](c, metadataFor(12, name))
		wantListed(t, described, name+":2")
		own := slices.DeleteFunc(slices.Clone(got.Configs), func(s kmsg.CreateTopicsResponseTopicConfig) bool {
			return s.Source != int8(kmsg.ConfigSourceDynamicTopicConfig)
		})
		if v >= 5 && (got.NumPartitions != 2 || got.ReplicationFactor != 1 || len(got.Configs) < 20 || len(own) != 1 || *own[0].Value != "77") ||
			v >= 7 && got.TopicID != described.Topics[0].TopicID {
			t.Errorf("wrong description: %+v", got)
		}
		wantAnswer(t, "repeat", call[*kmsg.CreateTopicsResponse](c, req).Topics[0].ErrorCode, kerr.TopicAlreadyExists)
	})
}

func TestCreateTopicsJudgesEachTopic(t *testing.T) {
	longest := strings.Repeat("x", 249)
	tests := []struct {
		topic topicToCreate
		want  *kerr.Error
	}{
		{shapedTopic("twice", 1, 1), kerr.InvalidRequest},
		{shapedTopic("a.B-9", 1, 1), nil},
		{shapedTopic("a_B-9", 1, 1), kerr.InvalidTopicException},
		{shapedTopic(longest, 1, 1), nil},
		{shapedTopic(longest+"x", 1, 1), kerr.InvalidTopicException},
		{shapedTopic("", 1, 1), kerr.InvalidTopicException},
		{shapedTopic(".", 1, 1), kerr.InvalidTopicException},
		{shapedTopic("../up", 1, 1), kerr.InvalidTopicException},
		{shapedTopic("caf\u00e9", 1, 1), kerr.InvalidTopicException},
		{shapedTopic("__cluster_metadata", 1, 1), kerr.InvalidRequest},
		{shapedTopic("none", 0, 1), kerr.InvalidPartitions},
		{shapedTopic("negative", -2, 1), kerr.InvalidPartitions},
		{shapedTopic("endless", math.MaxInt32, 1), kerr.PolicyViolation},
		{shapedTopic("nowhere", 0, 0), kerr.InvalidReplicationFactor},
		{shapedTopic("two-copies", 1, 2), kerr.InvalidReplicationFactor},
		{topicWithSetting("null", "retention.ms", nil), kerr.InvalidConfig},
		{topicWithSetting("unknown", "retention", new("1")), kerr.InvalidConfig},
		{topicWithSetting("wrong", "retention.ms", new("soon")), kerr.InvalidConfig},
		{topicWithSetting("long", "retention.ms", new(strings.Repeat("\x00", 32_000))), kerr.InvalidConfig},
		{topicOnBroker("assigned", -1, 1, 1, 0), nil},
		{topicOnBroker("counted", 1, 1, 0), kerr.InvalidRequest},
		{topicOnBroker("gap", -1, 1, 0, 2), kerr.InvalidReplicaAssignment},
		{topicOnBroker("again", -1, 1, 0, 0), kerr.InvalidReplicaAssignment},
		{topicOnBroker("stranger", -1, 9, 0), kerr.InvalidReplicaAssignment},
	}
	req := &kmsg.CreateTopicsRequest{Version: 4}
	for _, test := range tests {
		req.Topics = append(req.Topics, test.topic)
	}
	req.Topics = append(req.Topics, tests[0].topic)

	c := dial(t, start(t))
	for _, req.ValidateOnly = range []bool{true, false} {
		resp := call[*kmsg.CreateTopicsResponse](c, req)
		if len(resp.Topics) != len(tests) {
			t.Fatalf("%d answers for %d topics", len(resp.Topics), len(tests))
		}
		for i, got := range resp.Topics {
			wantAnswer(t, got.Topic, got.ErrorCode, tests[i].want)
			if got.Topic != tests[i].topic.Topic || (got.ErrorMessage == nil) != (tests[i].want == nil) {
				t.Errorf("answer %d is %+v", i, got)
			}
		}
	}
	wantListed(t, call[*kmsg.MetadataResponse](c, metadataFor(12)), "a.B-9:1 assigned:2 "+longest+":1")
}
