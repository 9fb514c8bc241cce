package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/acl"
)

// defaultBatchBytes is a broker's default for max.message.bytes.
const defaultBatchBytes = 1<<20 + 12

// A destination is what produce knows of its topic.
type destination struct {
	topic      string
	partitions int
	limit      int // on a batch's bytes
}

func findDestination(ctx context.Context, flags *clientFlags, topic string) (destination, error) {
	d := destination{topic: topic, limit: defaultBatchBytes}
	err := flags.admin(ctx, func(ctx context.Context, client *kgo.Client, admin *kadm.Client) error {
		t, err := ensureTopic(ctx, client, topic)
		d.partitions = len(t.Partitions)
		// The right to write does not include that to see settings.
		if err == nil && acl.Operations(t.AuthorizedOperations).Has(acl.DescribeConfigs) {
			d.limit, err = batchLimit(ctx, admin, topic)
		}
		return err
	})
	return d, err
}

// ensureTopic has the broker create the topic if it is missing and the broker allows that.
func ensureTopic(ctx context.Context, client *kgo.Client, topic string) (t kmsg.MetadataResponseTopic, _ error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	req.AllowAutoTopicCreation, req.IncludeTopicAuthorizedOperations = true, true
	// Kafka creates in the background, and says "unknown" both meanwhile and when it will not.
	const attempts, pause = 10, 100 * time.Millisecond
	for attempt := 1; ; attempt++ {
		resp, err := req.RequestWith(ctx, client)
		if err != nil {
			return t, err
		}
		for _, t = range resp.Topics {
			err = kerr.ErrorForCode(t.ErrorCode)
		}
		if err == nil {
			return t, nil
		}
		if !kerr.IsRetriable(err) || attempt == attempts {
			return t, topicError(topic, err)
		}
		time.Sleep(pause)
	}
}

// batchLimit returns the size of the largest batch to send to the topic.
func batchLimit(ctx context.Context, admin *kadm.Client, topic string) (int, error) {
	settings, err := topicSettings(ctx, admin, topic)
	if err != nil {
		return 0, err
	}
	limit := maxLineBytes
	for _, s := range settings {
		if s.Key == "max.message.bytes" || s.Key == "segment.bytes" {
			n, err := strconv.Atoi(s.MaybeValue())
			if err != nil {
				return 0, fmt.Errorf("%s of topic %q: %w", s.Key, topic, err)
			}
			limit = min(limit, n)
		}
	}
	return limit, nil
}
