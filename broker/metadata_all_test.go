package broker_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAnswersAboutAllTopicsShareOneDescription(t *testing.T) {
	const topics = 500
	c := dial(t, start(t))
	create := &kmsg.CreateTopicsRequest{}
	for i := range topics {
		create.Topics = append(create.Topics, kmsg.CreateTopicsRequestTopic{Topic: fmt.Sprint("t", i), NumPartitions: 1, ReplicationFactor: 1})
	}
	call[*kmsg.CreateTopicsResponse](c, create)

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
