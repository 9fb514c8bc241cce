package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// quietPeriod is how long -e waits for records before it asks whether any remain.
const quietPeriod = time.Second

type consumer struct {
	flags  clientFlags
	topic  string
	group  string
	left   uint64 // records yet to print
	toEnd  bool
	unread map[int32]span // under -e, the partitions whose end is not yet reached
}

func consumeCommand() *cobra.Command {
	var c consumer
	cmd := &cobra.Command{
		Use:   "consume TOPIC",
		Short: "Print a topic's values, one per line, from the start",
		Args:  withUsage(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			c.topic = args[0]
			if !cmd.Flags().Changed("count") {
				c.left = math.MaxUint64
			}
			return c.run(cmd.Context(), cmd.OutOrStdout())
		},
	}
	c.flags.register(cmd)
	c.flags.registerJSON(cmd)
	cmd.Flags().Uint64VarP(&c.left, "count", "n", 0, "Stop after `COUNT` records")
	cmd.Flags().BoolVarP(&c.toEnd, "exit", "e", false, "Stop at the end that the topic has now")
	cmd.Flags().StringVarP(&c.group, "group", "g", "", "Read as a member of this `GROUP`, from where it last stopped")
	return cmd
}

func (c *consumer) run(ctx context.Context, w io.Writer) (err error) {
	if c.unread, err = c.filledSpans(ctx); err != nil {
		return err
	}
	// A transaction marker may hold a partition's last offset, so -e must see those too.
	options := []kgo.Opt{
		kgo.ConsumeTopics(c.topic), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.KeepRetryableFetchErrors(),
	}
	polling := ctx
	if c.group != "" {
		options = append(options, kgo.ConsumerGroup(c.group), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll())
		// A member that leaves spares the next one a wait for its session to end.
		var stop context.CancelFunc
		polling, stop = untilSignal(ctx)
		defer stop()
	}
	client, err := c.flags.connect(ctx, options...)
	if err != nil {
		return err
	}
	defer client.CloseAllowingRebalance()

	out := bufio.NewWriterSize(w, 256<<10)
	for c.left > 0 && (!c.toEnd || len(c.unread) > 0) {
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

// deliver prints records, and only then commits them for the group.
func (c *consumer) deliver(ctx context.Context, client *kgo.Client, fetches kgo.Fetches, out *bufio.Writer) error {
	last := map[int32]*kgo.Record{}
	for r := range fetches.RecordsAll() {
		if !c.take(r) {
			continue
		}
		if c.group != "" {
			last[r.Partition] = r
		}
		if !r.Attrs.IsControl() {
			if err := c.print(out, r); err != nil {
				return err
			}
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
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

// filledSpans returns, for the partitions that have any, the records that can be read now:
// those before any open transaction, and past the group's offset.
func (c *consumer) filledSpans(ctx context.Context) (spans map[int32]span, err error) {
	err = c.flags.admin(ctx, func(ctx context.Context, _ *kgo.Client, admin *kadm.Client) error {
		if spans, err = listSpans(ctx, admin, c.topic); err != nil {
			return err
		}
		stable, err := admin.ListCommittedOffsets(ctx, c.topic)
		if err = cmp.Or(err, stable.Error()); err != nil {
			return topicError(c.topic, err)
		}
		var committed kadm.Offsets
		if c.group != "" {
			committed, err = committedOffsets(ctx, admin, c.group)
		}
		for partition, s := range spans {
			if at := committedAt(committed, c.topic, partition); at <= s.end { // one past the end is reset
				s.start = max(s.start, at)
			}
			spans[partition] = span{s.start, stable[c.topic][partition].Offset}
		}
		return err
	})
	maps.DeleteFunc(spans, func(_ int32, s span) bool { return s.start >= s.end })
	return spans, err
}

// poll waits for records. Under -e it does not wait for those that have been
// deleted or read by another member since the start, nor for a broker that has gone.
func (c *consumer) poll(ctx context.Context, client *kgo.Client) (kgo.Fetches, error) {
	if !c.toEnd {
		return pollNews(ctx, client), nil
	}
	quiet, cancel := context.WithTimeout(ctx, quietPeriod)
	defer cancel()
	if fetches := pollNews(quiet, client); !errors.Is(fetches.Err0(), context.DeadlineExceeded) {
		return fetches, nil
	}
	now, err := c.filledSpans(ctx)
	maps.DeleteFunc(c.unread, func(partition int32, then span) bool {
		s, filled := now[partition]
		return !filled || s.start >= then.end
	})
	return nil, err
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

// take notes that r has been read, and reports whether it is wanted.
func (c *consumer) take(r *kgo.Record) bool {
	if c.toEnd {
		end := c.unread[r.Partition].end
		if r.Offset+1 >= end {
			delete(c.unread, r.Partition)
		}
		if r.Offset >= end {
			return false
		}
	}
	if c.left == 0 {
		return false
	}
	if !r.Attrs.IsControl() {
		c.left--
	}
	return true
}

func (c *consumer) print(out *bufio.Writer, r *kgo.Record) error {
	if c.flags.json {
		return json.NewEncoder(out).Encode(newJSONRecord(r))
	}
	if _, err := out.Write(r.Value); err != nil {
		return err
	}
	return out.WriteByte('\n')
}

type jsonRecord struct {
	Partition int32        `json:"partition"`
	Offset    int64        `json:"offset"`
	Timestamp int64        `json:"timestamp"`
	Key       any          `json:"key"`
	Value     any          `json:"value"`
	Headers   []jsonHeader `json:"headers,omitempty"`
}

type jsonHeader struct {
	Key   string `json:"key"`
	Value any    `json:"value"`
}

func newJSONRecord(r *kgo.Record) jsonRecord {
	j := jsonRecord{r.Partition, r.Offset, r.Timestamp.UnixMilli(), jsonBytes(r.Key), jsonBytes(r.Value), nil}
	for _, h := range r.Headers {
		j.Headers = append(j.Headers, jsonHeader{h.Key, jsonBytes(h.Value)})
	}
	return j
}

// jsonBytes gives null, a string, or for bytes that no JSON string can hold, {"base64": ...}.
func jsonBytes(b []byte) any {
	switch {
	case b == nil:
		return nil
	case utf8.Valid(b):
		return string(b)
	}
	return map[string][]byte{"base64": b}
}
