package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func deletionFor(version int16, name string) *kmsg.DeleteTopicsRequest {
	return &kmsg.DeleteTopicsRequest{Version: version, TopicNames: []string{name}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &name}}}
}

func TestDeleteTopicsAtEveryVersion(t *testing.T) {
	c := dial(t, start(t))
	atEveryVersion(t, kmsg.DeleteTopics, func(t *testing.T, v int16) {
		createTopic(c, "a", 2)
		for _, want := range []*kerr.Error{nil, kerr.UnknownTopicOrPartition} {
			got := call[*kmsg.DeleteTopicsResponse](c, deletionFor(v, "a")).Topics[0]
			wantAnswer(t, *got.Topic, got.ErrorCode, want)
		}
		wantListed(t, call[*kmsg.MetadataResponse](c, metadataFor(12)), "")
	})
}

func TestDeleteTopicsByID(t *testing.T) {
	type topics = []kmsg.DeleteTopicsRequestTopic
	c := dial(t, start(t))
	createTopic(c, "a", 1)
	name, id := new("a"), call[*kmsg.MetadataResponse](c, metadataFor(12)).Topics[0].TopicID
	remove := func(topics topics, answers int, want *kerr.Error) kmsg.DeleteTopicsResponseTopic {
		t.Helper()
		resp := call[*kmsg.DeleteTopicsResponse](c, &kmsg.DeleteTopicsRequest{Version: 6, Topics: topics})
		if len(resp.Topics) != answers {
			t.Fatalf("%+v: %d answers, want %d", topics, len(resp.Topics), answers)
		}
		for _, got := range resp.Topics {
			wantAnswer(t, topics, got.ErrorCode, want)
		}
		return resp.Topics[0]
	}
	remove(topics{{}}, 1, kerr.InvalidRequest)
	remove(topics{{Topic: name, TopicID: id}}, 1, kerr.InvalidRequest)
	remove(topics{{Topic: name}, {Topic: name}}, 1, kerr.InvalidRequest)
	remove(topics{{TopicID: id}, {TopicID: id}}, 1, kerr.InvalidRequest)
	remove(topics{{Topic: name}, {TopicID: id}}, 2, kerr.InvalidRequest)
	if got := remove(topics{{TopicID: id}}, 1, nil); *got.Topic != "a" || got.TopicID != id {
		t.Errorf("deleted %+v", got)
	}
	createTopic(c, "a", 3)
	remove(topics{{TopicID: id}}, 1, kerr.UnknownTopicID)
	wantListed(t, call[*kmsg.MetadataResponse](c, metadataFor(12)), "a:3")
}

func TestDeleteTopicsWhenDisabled(t *testing.T) {
	c := dial(t, start(t, "delete.topic.enable=false"))
	createTopic(c, "a", 1)
	for v, want := range map[int16]*kerr.Error{2: kerr.InvalidRequest, 3: kerr.TopicDeletionDisabled, 6: kerr.TopicDeletionDisabled} {
		wantAnswer(t, v, call[*kmsg.DeleteTopicsResponse](c, deletionFor(v, "a")).Topics[0].ErrorCode, want)
	}
	wantListed(t, call[*kmsg.MetadataResponse](c, metadataFor(12)), "a:1")
}

func TestInternalTopicsAreDeletedOnlyOnRequest(t *testing.T) {
	for setting, want := range map[string]*kerr.Error{"num.partitions=1": kerr.InvalidTopicException, "delete.internal.topic.enable=true": nil} {
		b := startCoordinator(t, setting)
		g := newGroup(t, b)
		tp := newTopic(g.client, 1)
		g.wantCommit(g.commitOf(tp, 7), nil)
		newTransactor(tp)
		for _, internal := range call[*kmsg.MetadataResponse](g.client, metadataFor(12, "__consumer_offsets", "__transaction_state")).Topics {
			req := &kmsg.DeleteTopicsRequest{Version: 6, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: internal.TopicID}}}
			wantAnswer(t, *internal.Topic, call[*kmsg.DeleteTopicsResponse](g.client, req).Topics[0].ErrorCode, want)
		}
		wantEqual(t, "the offset is kept", g.offsets(false) == "7", want != nil)
	}
}

func TestInternalTopicsStayCompacted(t *testing.T) {
	const name, policy = "__consumer_offsets", "cleanup.policy"
	c := dial(t, start(t))
	wantCompacted := func(after string) {
		t.Helper()
		req := &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{
			{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name, ConfigNames: []string{policy}},
		}}
		wantEqual(t, after, *call[*kmsg.DescribeConfigsResponse](c, req).Resources[0].Configs[0].Value, "compact")
	}
	replace := func(want *kerr.Error, settings ...kmsg.AlterConfigsRequestResourceConfig) {
		t.Helper()
		req := &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name, Configs: settings}}}
		wantAnswer(t, settings, call[*kmsg.AlterConfigsResponse](c, req).Resources[0].ErrorCode, want)
		wantCompacted("a change")
	}
	createTopic(c, name, 1)
	wantCompacted("its creation")
	replace(nil)
	replace(kerr.InvalidConfig, kmsg.AlterConfigsRequestResourceConfig{Name: policy, Value: new("compact,delete")})
}
