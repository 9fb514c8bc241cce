package broker_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestCreatePartitionsAtEveryVersion(t *testing.T) {
	c := dial(t, start(t))
	createTopic(c, "a", 1)
	atEveryVersion(t, kmsg.CreatePartitions, func(t *testing.T, v int16) {
		req := &kmsg.CreatePartitionsRequest{Version: v, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "a", Count: int32(v) + 2}}}
		for _, req.ValidateOnly = range []bool{true, false} {
			wantAnswer(t, req, call[*kmsg.CreatePartitionsResponse](c, req).Topics[0].ErrorCode, nil)
		}
		wantListed(t, call[*kmsg.MetadataResponse](c, metadataFor(12)), fmt.Sprint("a:", v+2))
	})
}

func TestCreatePartitionsRefusals(t *testing.T) {
	type topics = []kmsg.CreatePartitionsRequestTopic
	type assignment = []kmsg.CreatePartitionsRequestTopicAssignment
	c := dial(t, start(t))
	createTopic(c, "a", 2)
	for _, test := range []struct {
		topics topics
		want   *kerr.Error
	}{
		{topics{{Topic: "none", Count: 3}}, kerr.UnknownTopicOrPartition},
		{topics{{Topic: "a", Count: 2}}, kerr.InvalidPartitions},
		{topics{{Topic: "a", Count: math.MinInt32}}, kerr.InvalidPartitions},
		{topics{{Topic: "a", Count: math.MaxInt32}}, kerr.PolicyViolation},
		{topics{{Topic: "a", Count: 3}, {Topic: "a", Count: 4}}, kerr.InvalidRequest},
		{topics{{Topic: "a", Count: 3, Assignment: assignment{}}}, kerr.InvalidReplicaAssignment},
		{topics{{Topic: "a", Count: 3, Assignment: assignment{{Replicas: []int32{9}}}}}, kerr.InvalidReplicaAssignment},
		{topics{{Topic: "a", Count: 3, Assignment: assignment{{Replicas: []int32{1, 1}}}}}, kerr.InvalidReplicaAssignment},
		{topics{{Topic: "a", Count: 3, Assignment: assignment{{Replicas: []int32{1}}}}}, nil},
	} {
		resp := call[*kmsg.CreatePartitionsResponse](c, &kmsg.CreatePartitionsRequest{Version: 3, Topics: test.topics})
		if len(resp.Topics) != 1 {
			t.Fatalf("%+v: %d answers", test.topics, len(resp.Topics))
		}
		wantAnswer(t, test.topics, resp.Topics[0].ErrorCode, test.want)
	}
	wantListed(t, call[*kmsg.MetadataResponse](c, metadataFor(12)), "a:3")
}
