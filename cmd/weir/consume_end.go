package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// quietPeriod is how long a consumer that is to stop waits for records before it asks whether any remain.
	quietPeriod = time.Second
	probeBytes  = 64 << 10
)

// within notes that a partition's records have been read, and returns those that come before the consumer's end.
func (c *consumer) within(partition int32, records []*kgo.Record) []*kgo.Record {
	if !c.toEnd || len(records) == 0 {
		return records
	}
	end := c.unread[partition].end
	if c.unread[partition] = (span{records[len(records)-1].Offset + 1, end}); c.unread[partition].empty() {
		delete(c.unread, partition)
	}
	n, _ := slices.BinarySearchFunc(records, end, func(r *kgo.Record, offset int64) int { return cmp.Compare(r.Offset, offset) })
	return records[:n]
}

// poll waits for records. A consumer that is to stop does not wait for those that have been deleted
// or read by another member since it began, nor for offsets that hold none, nor for a broker that has gone.
func (c *consumer) poll(ctx context.Context, client *kgo.Client) (kgo.Fetches, error) {
	if !c.toEnd {
		return pollNews(ctx, client), nil
	}
	quiet, cancel := context.WithTimeout(ctx, quietPeriod)
	defer cancel()
	if fetches := pollNews(quiet, client); !errors.Is(fetches.Err0(), context.DeadlineExceeded) {
		return fetches, nil
	}
	return nil, c.flags.admin(ctx, func(ctx context.Context, client *kgo.Client, admin *kadm.Client) error {
		now, err := c.readable(ctx, admin)
		if err != nil {
			return err
		}
		topics, err := admin.ListTopicsWithInternal(ctx, c.topic)
		for partition, then := range c.unread {
			s := span{max(then.start, now[partition].start), then.end}
			if now[partition].empty() || onlyGaps(ctx, client, topics[c.topic], partition, s) {
				delete(c.unread, partition)
			}
		}
		return err
	})
}

// onlyGaps reports whether all of a span is known to be aborted or compacted away. A consuming client
// passes over such offsets without a word.
func onlyGaps(ctx context.Context, client *kgo.Client, topic kadm.TopicDetail, partition int32, s span) bool {
	for !s.empty() {
		asked := kmsg.NewFetchRequestTopicPartition()
		asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = partition, s.start, probeBytes
		req := kmsg.NewPtrFetchRequest()
		req.IsolationLevel = 1
		req.Topics = []kmsg.FetchRequestTopic{{Topic: topic.Topic, TopicID: topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
		resp, err := req.RequestWith(ctx, client.Broker(int(topic.Partitions[partition].Leader)))
		if err != nil || len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
			return false
		}
		options := kgo.ProcessFetchPartitionOpts{Offset: s.start, IsolationLevel: kgo.ReadCommitted(), KeepControlRecords: true}
		fetched, next := kgo.ProcessFetchPartition(options, &resp.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
		if len(fetched.Records) > 0 || next <= s.start {
			return false
		}
		s.start = next
	}
	return true
}
