package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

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
