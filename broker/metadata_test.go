package broker_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestMetadataDescribesTheCluster(t *testing.T) {
	b := start(t, "broker.rack=east", "auto.create.topics.enable=false")
	c := dial(t, b)
	createTopic(c, "b", 2)
	createTopic(c, "a", 1)
	atEveryVersion(t, kmsg.Metadata, func(t *testing.T, v int16) {
		req := metadataFor(v)
		req.IncludeTopicAuthorizedOperations, req.IncludeClusterAuthorizedOperations = true, true
		resp := call[*kmsg.MetadataResponse](c, req)
		wantListed(t, resp, "a:1 b:2")
		n, topic, p := resp.Brokers[0], resp.Topics[1], resp.Topics[1].Partitions[1]
		for what, ok := range map[string]bool{
			"address":            len(resp.Brokers) == 1 && fmt.Sprintf("%s:%d", n.Host, n.Port) == b.Addr(),
			"partition":          fmt.Sprint(p.ErrorCode, p.Partition, p.Leader, p.Replicas, p.ISR, p.OfflineReplicas) == "0 1 1 [1] [1] []",
			"rack, controller":   v < 1 || *n.Rack == "east" && resp.ControllerID == 1,
			"cluster id":         v < 2 || *resp.ClusterID != "",
			"leader epoch":       v < 7 || p.LeaderEpoch == 0,
			"topic operations":   v < 8 || topic.AuthorizedOperations == 3576,
			"cluster operations": v < 8 || v > 10 || resp.AuthorizedOperations == 8096,
			"topic id":           v < 10 || topic.TopicID != [16]byte{},
		} {
			if !ok {
				t.Errorf("wrong %s in %+v", what, resp)
			}
		}

		req = metadataFor(v, "b", "none", "b", "a/b", "")
		req.AllowAutoTopicCreation = true
		resp = call[*kmsg.MetadataResponse](c, req)
		wantListed(t, resp, "b:2 none:UNKNOWN_TOPIC_OR_PARTITION a/b:INVALID_TOPIC_EXCEPTION :INVALID_TOPIC_EXCEPTION")
		if resp.Topics[0].AuthorizedOperations != math.MinInt32 {
			t.Error("operations were given unasked")
		}

		req.Topics = []kmsg.MetadataRequestTopic{}
		if got := len(call[*kmsg.MetadataResponse](c, req).Topics); (got == 2) != (v == 0) {
			t.Errorf("an empty list, which means all only in v0, gave %d topics", got)
		}
	})
}

func TestMetadataByTopicID(t *testing.T) {
	c := dial(t, start(t))
	createTopic(c, "a", 1)
	id := call[*kmsg.MetadataResponse](c, metadataFor(12, "a")).Topics[0].TopicID
	req := metadataFor(12, "ignored")
	req.Topics = append(req.Topics, []kmsg.MetadataRequestTopic{{TopicID: id}, {TopicID: [16]byte{9}}, {TopicID: id}}...)
	wantListed(t, call[*kmsg.MetadataResponse](c, req), "a:1 null:UNKNOWN_TOPIC_ID")
	req.Version, req.Topics = 11, req.Topics[:2]
	wantListed(t, call[*kmsg.MetadataResponse](c, req), "ignored:INVALID_REQUEST :INVALID_REQUEST")
	req.Version, req.Topics = 13, []kmsg.MetadataRequestTopic{{}}
	wantAnswer(t, "neither name nor id", call[*kmsg.MetadataResponse](c, req).ErrorCode, kerr.InvalidRequest)
}

func TestMetadataCreatesTopics(t *testing.T) {
	c := dial(t, start(t, "num.partitions=2", "max.partitions=5"))
	wantListed(t, call[*kmsg.MetadataResponse](c, metadataFor(3, "old")), "old:2")
	req := metadataFor(4, "a.b", "a_b", "..", "__consumer_offsets", "over")
	wantListed(t, call[*kmsg.MetadataResponse](c, metadataFor(4, "a.b")), "a.b:UNKNOWN_TOPIC_OR_PARTITION")
	req.AllowAutoTopicCreation = true
	resp := call[*kmsg.MetadataResponse](c, req)
	wantListed(t, resp, "a.b:2 a_b:INVALID_TOPIC_EXCEPTION ..:INVALID_TOPIC_EXCEPTION __consumer_offsets:UNKNOWN_TOPIC_OR_PARTITION over:POLICY_VIOLATION")
	if resp.Topics[0].IsInternal || !resp.Topics[3].IsInternal {
		t.Errorf("wrong internal marks in %+v", resp.Topics)
	}
}

func TestAnswersAboutAllTopicsShareOneDescription(t *testing.T) {
	const topics = 500
	c := dial(t, start(t))
	create := &kmsg.CreateTopicsRequest{}
	for i := range topics {
		create.Topics = append(create.Topics, shapedTopic(fmt.Sprint("t", i), 1, 1))
	}
	c.wantDone(create)

	all := &kmsg.MetadataRequest{Version: 8, IncludeTopicAuthorizedOperations: true}
	call[*kmsg.MetadataResponse](c, all)
	all.IncludeTopicAuthorizedOperations = false
	wantEqual(t, "operations that only another asked for", call[*kmsg.MetadataResponse](c, all).Topics[0].AuthorizedOperations, math.MinInt32)

	allocations := testing.AllocsPerRun(20, func() {
		c.send(all)
		_, err := c.frame()
		must(t, err)
	})
	if allocations > topics/5 {
		t.Errorf("an answer about %d topics takes %v allocations", topics, allocations)
	}
	newTopic(c, 1)
	wantEqual(t, "topics after one more", len(call[*kmsg.MetadataResponse](c, all).Topics), topics+1)
}
