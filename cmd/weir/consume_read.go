package main

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// growthInterval is how often a consumer that follows a whole topic looks for new partitions.
const growthInterval = 2 * time.Second

// A consumer reads a topic's committed records, once.
type consumer struct {
	flags     *clientFlags
	topic     string
	group     string
	left      uint64         // records yet to deliver
	toEnd     bool           // it stops at the end of its spans
	growing   bool           // otherwise, it also reads partitions that are added
	unread    map[int32]span // under toEnd, what remains of each span
	delivered atomic.Int64
}

// A sink takes a consumer's records. They count as delivered once flushed.
type sink interface {
	add(*kgo.FetchPartition, *kgo.Record) error
	flush() error
}

// readable returns each partition's offsets that can be read now: those before any open transaction,
// and past the group's offset.
func (c *consumer) readable(ctx context.Context, admin *kadm.Client) (map[int32]span, error) {
	spans, err := listSpansTo(ctx, admin, c.topic, admin.ListCommittedOffsets)
	if err != nil || c.group == "" {
		return spans, err
	}
	whole, err := listSpans(ctx, admin, c.topic)
	if err != nil {
		return nil, err
	}
	committed, err := committedOffsets(ctx, admin, c.group)
	for partition, s := range spans {
		if at := committedAt(committed, c.topic, partition); at <= whole[partition].end { // one past the end is reset
			spans[partition] = span{max(s.start, at), s.end}
		}
	}
	return spans, err
}

// read delivers records from the start of each span, or in a group from its offsets.
func (c *consumer) read(ctx context.Context, spans map[int32]span, out sink) error {
	if c.toEnd {
		c.unread = maps.Clone(spans)
		maps.DeleteFunc(c.unread, func(_ int32, s span) bool { return s.empty() })
		spans = c.unread
	}
	if c.finished() {
		return nil
	}
	// A transaction marker may hold a span's last offset, so those must be seen too.
	options := []kgo.Opt{
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.KeepRetryableFetchErrors(),
	}
	polling := ctx
	if c.group != "" {
		options = append(options, kgo.ConsumeTopics(c.topic), kgo.ConsumerGroup(c.group), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll())
		// A member that leaves spares the next one a wait for its session to end.
		var stop context.CancelFunc
		polling, stop = untilSignal(ctx)
		defer stop()
	} else {
		starts := map[int32]kgo.Offset{}
		for partition, s := range spans {
			starts[partition] = kgo.NewOffset().At(s.start)
		}
		options = append(options, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{c.topic: starts}))
	}
	client, err := c.flags.connect(ctx, options...)
	if err != nil {
		return err
	}
	defer client.CloseAllowingRebalance()
	if c.growing && !c.toEnd && c.group == "" {
		go followGrowth(client, c.topic, len(spans))
	}
	for !c.finished() {
		fetches, err := c.poll(polling, client)
		if polling.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		if err := c.deliver(ctx, client, fetches, out); err != nil {
			return err
		}
		client.AllowRebalance()
	}
	return nil
}

func (c *consumer) finished() bool { return c.left == 0 || c.toEnd && len(c.unread) == 0 }

// followGrowth has a client read the partitions that are added to a topic, until it is closed.
func followGrowth(client *kgo.Client, topic string, known int) {
	for ctx, tick := client.Context(), time.Tick(growthInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		topics, _ := kadm.NewClient(client).ListTopics(ctx, topic) // the next tick tries again
		for ; known < len(topics[topic].Partitions); known++ {
			client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: {int32(known): kgo.NewOffset().AtStart()}})
		}
	}
}

// deliver hands records over, and only then commits them for the group.
func (c *consumer) deliver(ctx context.Context, client *kgo.Client, fetches kgo.Fetches, out sink) (err error) {
	last, before := map[int32]*kgo.Record{}, c.left
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		var taken *kgo.Record
		for _, r := range c.within(p.Partition, p.Records) {
			if c.left == 0 || err != nil {
				break
			}
			if taken = r; !r.Attrs.IsControl() {
				c.left--
				err = out.add(&p.FetchPartition, r)
			}
		}
		if taken != nil && c.group != "" {
			last[p.Partition] = taken
		}
	})
	if err != nil {
		return err
	}
	if err := out.flush(); err != nil {
		return err
	}
	c.delivered.Add(int64(before - c.left))
	if len(last) > 0 {
		if err := client.CommitRecords(ctx, slices.Collect(maps.Values(last))...); err != nil {
			return groupError(c.group, err)
		}
	}
	if err := fetches.Err(); err != nil {
		return topicError(c.topic, err)
	}
	return nil
}

// pollNews passes over the errors that the client's retries mend. To the client, damaged records and
// a deleted topic are among those, and it would try again in silence for ever.
func pollNews(ctx context.Context, client *kgo.Client) kgo.Fetches {
	for {
		fetches := client.PollFetches(ctx)
		for _, f := range fetches {
			for _, t := range f.Topics {
				for i, p := range t.Partitions {
					if kerr.IsRetriable(p.Err) && !errors.Is(p.Err, kerr.CorruptMessage) && !errors.Is(p.Err, kerr.UnknownTopicID) {
						t.Partitions[i].Err = nil
					}
				}
			}
		}
		if !fetches.Empty() || fetches.Err() != nil {
			return fetches
		}
		client.AllowRebalance()
	}
}
