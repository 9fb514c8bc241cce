package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestIncrementalAlterConfigsEditsLists(t *testing.T) {
	const policy = "cleanup.policy"
	c := dial(t, start(t))
	createTopic(c, "a", 1, "retention.ms=5")
	atEveryVersion(t, kmsg.IncrementalAlterConfigs, func(t *testing.T, v int16) {
		for _, step := range []struct {
			edit         settingEdit
			validateOnly bool
			want         string
		}{
			{appendTo(policy, "compact"), true, "delete DEFAULT_CONFIG"},
			{appendTo(policy, "compact"), false, "delete,compact DYNAMIC_TOPIC_CONFIG"},
			{appendTo(policy, "compact, delete"), false, "delete,compact DYNAMIC_TOPIC_CONFIG"},
			{subtractFrom(policy, "delete,other"), false, "compact DYNAMIC_TOPIC_CONFIG"},
			{unset("unknown"), false, "compact DYNAMIC_TOPIC_CONFIG"},
			{setTo(policy, "delete"), false, "delete DYNAMIC_TOPIC_CONFIG"},
			{unset(policy), false, "delete DEFAULT_CONFIG"},
		} {
			req := editOf(ofTopic, "a", step.edit)
			req.Version, req.ValidateOnly = v, step.validateOnly
			wantAnswer(t, step, call[*kmsg.IncrementalAlterConfigsResponse](c, req).Resources[0].ErrorCode, nil)
			resp := call[*kmsg.DescribeConfigsResponse](c, descriptionOf(4, ofTopic, "a", policy, "retention.ms"))
			wantDescribed(t, resp, policy+"="+step.want, "retention.ms=5 DYNAMIC_TOPIC_CONFIG")
		}
	})
}

func TestTopicsInheritBrokerSettings(t *testing.T) {
	c := dial(t, start(t, "log.retention.ms=1000"))
	createTopic(c, "a", 1)
	for _, step := range []struct {
		req  *kmsg.IncrementalAlterConfigsRequest
		want string
	}{
		{editOf(ofBroker, "1", appendTo("log.cleanup.policy", "compact")), "1000 STATIC_BROKER_CONFIG"},
		{editOf(ofBroker, "", setTo("log.retention.ms", "2000")), "2000 DYNAMIC_DEFAULT_BROKER_CONFIG"},
		{editOf(ofBroker, "1", setTo("log.retention.ms", "3000")), "3000 DYNAMIC_BROKER_CONFIG"},
		{editOf(ofBroker, "1", unset("log.retention.ms"), unset("log.cleanup.policy")), "2000 DYNAMIC_DEFAULT_BROKER_CONFIG"},
	} {
		wantAnswer(t, step.req, call[*kmsg.IncrementalAlterConfigsResponse](c, step.req).Resources[0].ErrorCode, nil)
		wantDescribed(t, call[*kmsg.DescribeConfigsResponse](c, descriptionOf(4, ofTopic, "a", "retention.ms")), "retention.ms="+step.want)
	}
	wantDescribed(t, call[*kmsg.DescribeConfigsResponse](c, descriptionOf(4, ofBroker, "")), "log.retention.ms=2000 DYNAMIC_DEFAULT_BROKER_CONFIG")
}

func TestIncrementalAlterConfigsRefusals(t *testing.T) {
	c := dial(t, start(t))
	createTopic(c, "a", 1, "retention.ms=5")
	good := setTo("retention.ms", "6")
	for want, requests := range map[*kerr.Error][]*kmsg.IncrementalAlterConfigsRequest{
		kerr.UnknownTopicOrPartition: {editOf(ofTopic, "none", good)},
		kerr.InvalidTopicException:   {editOf(ofTopic, "a/b", good)},
		kerr.InvalidConfig: {
			editOf(ofTopic, "a", good, setTo("unknown", "1")),
			editOf(ofTopic, "a", good, appendTo("segment.ms", "1")),
			editOf(ofTopic, "a", good, appendTo("cleanup.policy", "shred")),
			editOf(ofBroker, "", appendTo("log.retention.ms", "1")),
		},
		kerr.InvalidRequest: {
			editOf(ofTopic, "a", good, good),
			editOf(ofTopic, "a", good, settingEdit{Name: "segment.ms"}),
			editOf(ofTopic, "a", good, settingEdit{Name: "segment.ms", Op: 9, Value: new("1")}),
			editOf(ofTopic, "", good),
			editOf(99, "a", good),
			editOf(ofBroker, "-1", setTo("log.retention.ms", "1")),
			editOf(ofBroker, "", setTo("log.retention.ms", "x")),
			editOf(ofBroker, "", setTo("log.dirs", "x")),
		},
	} {
		for _, req := range requests {
			wantAnswer(t, req, call[*kmsg.IncrementalAlterConfigsResponse](c, req).Resources[0].ErrorCode, want)
		}
	}
	wantDescribed(t, call[*kmsg.DescribeConfigsResponse](c, descriptionOf(4, ofTopic, "a", "retention.ms")), "retention.ms=5 DYNAMIC_TOPIC_CONFIG")
}

func TestAppendingAnEmptyItemIsRefused(t *testing.T) {
	tp := newTopic(dial(t, start(t)), 1)
	req := editOf(ofTopic, tp.name, appendTo("cleanup.policy", ""))
	wantAnswer(t, req, call[*kmsg.IncrementalAlterConfigsResponse](tp.client, req).Resources[0].ErrorCode, kerr.InvalidConfig)
}
