package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestTheTransactionLogHasItsOwnMinISR(t *testing.T) {
	c := dial(t, start(t, "transaction.state.log.num.partitions=1", "transaction.state.log.min.isr=3"))
	call[*kmsg.FindCoordinatorResponse](c, &kmsg.FindCoordinatorRequest{Version: 1, CoordinatorType: 1})
	resp := call[*kmsg.DescribeConfigsResponse](c, descriptionOf(4, ofTopic, "__transaction_state", "min.insync.replicas"))
	wantEqual(t, "min.insync.replicas", *resp.Resources[0].Configs[0].Value, "3")
}

func TestInternalTopicsCannotGrow(t *testing.T) {
	g := newGroup(t, startCoordinator(t))
	g.wantCommit(g.commitOf(newTransactor(newTopic(g.client, 1)).topic, 1), nil)
	for _, name := range []string{"__consumer_offsets", "__transaction_state"} {
		req := &kmsg.CreatePartitionsRequest{Version: 3, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: name, Count: 50}}}
		wantAnswer(t, name, call[*kmsg.CreatePartitionsResponse](g.client, req).Topics[0].ErrorCode, kerr.InvalidTopicException)
	}
	wantEqual(t, "offsets", g.offsets(false), "1")
}

func TestInternalTopicsAreDeletedOnlyOnRequest(t *testing.T) {
	const byDefault = "num.partitions=1" // which changes nothing
	for setting, want := range map[string]*kerr.Error{byDefault: kerr.InvalidTopicException, "delete.internal.topic.enable=true": nil} {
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
		req := descriptionOf(4, ofTopic, name, policy)
		wantEqual(t, after, *call[*kmsg.DescribeConfigsResponse](c, req).Resources[0].Configs[0].Value, "compact")
	}
	replace := func(want *kerr.Error, settings ...settingToAlter) {
		t.Helper()
		req := alterationOf(0, ofTopic, name, settings...)
		wantAnswer(t, settings, call[*kmsg.AlterConfigsResponse](c, req).Resources[0].ErrorCode, want)
		wantCompacted("a change")
	}
	createTopic(c, name, 1)
	wantCompacted("its creation")
	replace(nil)
	replace(kerr.InvalidConfig, settingToAlter{Name: policy, Value: new("compact,delete")})
}
