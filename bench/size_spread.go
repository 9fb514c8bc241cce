package bench

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

const (
	// The last versions without tagged fields.
	createTopicsVersion = 4
	deleteTopicsVersion = 3
	listOffsetsVersion  = 5
	metadataVersion     = 8

	// spreadRequestPartitions is how many partitions one request writes, reads or asks about.
	spreadRequestPartitions = 500
	spreadRecordBytes       = 100
	latestTimestamp         = -1
)

// A Spread is many partitions on one broker, with a few records in each. Each of its methods
// connects afresh, so the broker may be restarted in between.
type Spread struct {
	Addr string
	// Prefix starts the names of the topics.
	Prefix             string
	Topics, Partitions int // the second is of each topic

	written int64 // records in each partition
}

// value is unlike that of any other partition or offset.
func (p place) value(offset int64) []byte {
	return fmt.Appendf(nil, "%-*s", spreadRecordBytes, fmt.Sprint(p, offset))
}

func (s *Spread) names() []string {
	names := make([]string, s.Topics)
	for i := range names {
		names[i] = fmt.Sprintf("%s%06d", s.Prefix, i)
	}
	return names
}

// inRequests hands all partitions to ask, a request's worth at a time. ask says how many were answered for.
func (s *Spread) inRequests(ctx context.Context, ask func(*conn, []place) (int, error)) error {
	var all []place
	for _, name := range s.names() {
		for i := range int32(s.Partitions) {
			all = append(all, place{name, i})
		}
	}
	return withConn(ctx, s.Addr, func(c *conn) error {
		for places := range slices.Chunk(all, spreadRequestPartitions) {
			if answered, err := ask(c, places); err != nil {
				return err
			} else if answered != len(places) {
				return fmt.Errorf("got answers for %d partitions of %d", answered, len(places))
			}
		}
		return nil
	})
}

// Create makes the topics, so many to a request, and returns once all their partitions are served.
func (s *Spread) Create(ctx context.Context, perRequest int) error {
	err := withConn(ctx, s.Addr, func(c *conn) error {
		for names := range slices.Chunk(s.names(), perRequest) {
			if err := createTopics(c, names, s.Partitions); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.AwaitServing(ctx)
}

// Delete deletes the topics with one request.
func (s *Spread) Delete(ctx context.Context) error {
	return withConn(ctx, s.Addr, func(c *conn) error {
		resp, err := call[*kmsg.DeleteTopicsResponse](c, &kmsg.DeleteTopicsRequest{
			Version: deleteTopicsVersion, TopicNames: s.names(), TimeoutMillis: int32(answerTimeout.Milliseconds()),
		})
		for _, t := range resp.Topics {
			err = cmp.Or(err, place{topic: *t.Topic}.refusal(t.ErrorCode))
		}
		return err
	})
}

// AwaitServing returns once every partition gives the end offset that it should have.
func (s *Spread) AwaitServing(ctx context.Context) error {
	return await(ctx, "every partition", func(ctx context.Context) error {
		return s.inRequests(ctx, func(c *conn, places []place) (answered int, err error) {
			resp, err := call[*kmsg.ListOffsetsResponse](c, listOffsetsRequest(places, latestTimestamp))
			for _, t := range resp.Topics {
				for _, p := range t.Partitions {
					answered, err = answered+1, cmp.Or(err, place{t.Topic, p.Partition}.at(p.ErrorCode, p.Offset, s.written))
				}
			}
			return answered, err
		})
	})
}

// Write adds one record to every partition.
func (s *Spread) Write(ctx context.Context) error {
	defer func() { s.written++ }()
	return s.inRequests(ctx, func(c *conn, places []place) (int, error) {
		c.queue(formatter.AppendRequest(nil, produceToEach(places, func(p place) record.Batch {
			return record.Build(record.BuildOptions{}, record.Record{Timestamp: startMs + s.written, Value: p.value(s.written)})
		}), 0))
		if err := c.flush(); err != nil {
			return 0, err
		}
		return awaitProduced(c, s.written)
	})
}

// Read fetches every partition from its start, and checks every record.
func (s *Spread) Read(ctx context.Context) error {
	return s.inRequests(ctx, func(c *conn, places []place) (int, error) {
		return fetchFrom(c, places, 0, 1<<20, func(p place, data []byte) error {
			for offset := range s.written {
				batch, rest, err := record.Split(data)
				if err == nil {
					err = checkRecord(batch, offset, p.value(offset))
				}
				if data = rest; err != nil {
					return fmt.Errorf("%s-%d: %w", p.topic, p.partition, err)
				}
			}
			return nil
		})
	})
}
