package broker_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type topicToCreate = kmsg.CreateTopicsRequestTopic

func shapedTopic(name string, partitions int32, factor int16) topicToCreate {
	return topicToCreate{Topic: name, NumPartitions: partitions, ReplicationFactor: factor}
}

// createTopic makes a topic with the given key=value settings, and returns its id.
func createTopic(c *client, name string, partitions int32, settings ...string) [16]byte {
	c.t.Helper()
	return c.create(shapedTopic(name, partitions, -1), settings...)
}

func (c *client) create(topic topicToCreate, settings ...string) [16]byte {
	c.t.Helper()
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	req := &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 30000, Topics: []topicToCreate{topic}}
	created := call[*kmsg.CreateTopicsResponse](c, req).Topics[0]
	if created.ErrorCode != 0 {
		c.t.Fatalf("cannot create %s: error %d: %s", topic.Topic, created.ErrorCode, *created.ErrorMessage)
	}
	return created.TopicID
}

func deletionFor(version int16, name string) *kmsg.DeleteTopicsRequest {
	return &kmsg.DeleteTopicsRequest{Version: version, TopicNames: []string{name}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &name}}}
}

func (tp topic) delete() {
	tp.t.Helper()
	wantEqual(tp.t, "error of the deletion", call[*kmsg.DeleteTopicsResponse](tp.client, deletionFor(5, tp.name)).Topics[0].ErrorCode, 0)
}

func metadataFor(version int16, names ...string) *kmsg.MetadataRequest {
	req := &kmsg.MetadataRequest{Version: version}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return req
}

// listedTopics gives the topics of a reply as "name:partitions" or "name:ERROR".
func listedTopics(resp *kmsg.MetadataResponse) string {
	var list []string
	for _, t := range resp.Topics {
		outcome := strconv.Itoa(len(t.Partitions))
		if err := kerr.TypedErrorForCode(t.ErrorCode); err != nil {
			outcome = err.Message
		}
		list = append(list, *cmp.Or(t.Topic, new("null"))+":"+outcome)
	}
	return strings.Join(list, " ")
}

func wantListed(t *testing.T, resp *kmsg.MetadataResponse, want string) {
	t.Helper()
	if got := listedTopics(resp); got != want {
		t.Errorf("got topics %q, want %q", got, want)
	}
}

const (
	ofTopic  = kmsg.ConfigResourceTypeTopic
	ofBroker = kmsg.ConfigResourceTypeBroker
	ofGroup  = kmsg.ConfigResourceTypeGroupConfig
)

func descriptionOf(version int16, kind kmsg.ConfigResourceType, name string, settings ...string) *kmsg.DescribeConfigsRequest {
	return &kmsg.DescribeConfigsRequest{
		Version: version, Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name, ConfigNames: settings}},
	}
}

// wantDescribed compares the settings of a reply's first resource, each as "name=value SOURCE".
func wantDescribed(t *testing.T, resp *kmsg.DescribeConfigsResponse, want ...string) {
	t.Helper()
	wantAnswer(t, "description", resp.Resources[0].ErrorCode, nil)
	var got []string
	for _, s := range resp.Resources[0].Configs {
		got = append(got, fmt.Sprintf("%s=%s %v", s.Name, *s.Value, s.Source))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

type settingToAlter = kmsg.AlterConfigsRequestResourceConfig

func alterationOf(version int16, kind kmsg.ConfigResourceType, name string, settings ...settingToAlter) *kmsg.AlterConfigsRequest {
	return &kmsg.AlterConfigsRequest{
		Version: version, Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: kind, ResourceName: name, Configs: settings}},
	}
}

type settingEdit = kmsg.IncrementalAlterConfigsRequestResourceConfig

func editOf(kind kmsg.ConfigResourceType, name string, edits ...settingEdit) *kmsg.IncrementalAlterConfigsRequest {
	return &kmsg.IncrementalAlterConfigsRequest{
		Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: kind, ResourceName: name, Configs: edits}},
	}
}

func setTo(name, value string) settingEdit { return settingEdit{Name: name, Value: &value} }

func unset(name string) settingEdit {
	return settingEdit{Name: name, Op: kmsg.IncrementalAlterConfigOpDelete}
}

func appendTo(name, value string) settingEdit {
	return settingEdit{Name: name, Op: kmsg.IncrementalAlterConfigOpAppend, Value: &value}
}

func subtractFrom(name, value string) settingEdit {
	return settingEdit{Name: name, Op: kmsg.IncrementalAlterConfigOpSubtract, Value: &value}
}
