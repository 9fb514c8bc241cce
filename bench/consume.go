package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

// The defaults of Kafka's consumer.
const (
	fetchPartitionBytes = 1 << 20
	fetchBytes          = 50 << 20
	fetchWaitMs         = 500
)

// Consume fills the topic with the clock stopped, then reads it from start to end, again and
// again, as a consumer that is catching up does.
func Consume(ctx context.Context, load Load) (Result, error) {
	return withTopic(ctx, load, func(ctx context.Context, t *topic) (Result, error) {
		filled, ends, err := t.fill(ctx)
		if err != nil {
			return Result{}, err
		}
		return t.replay(ctx, filled, ends)
	})
}

func (t *topic) replay(ctx context.Context, filled Result, ends map[int32]int64) (Result, error) {
	consumers, err := t.consumers(ctx, t.load.Connections)
	if err != nil {
		return Result{}, err
	}
	result, err := t.measure(func(m *meter) error {
		return inParallel(consumers, func(c *consumer) error { return c.replay(m, ends) })
	})
	result.WrittenBytes = filled.WrittenBytes
	return result, err
}

// consumer reads a span of offsets from each partition of its lane, one Fetch at a time.
type consumer struct {
	lane
	topic   string
	payload *payload

	spans      map[int32]*span // those not yet read to their end
	progressed time.Time
	encoded    request
	response   kmsg.FetchResponse
}

type span struct{ next, end int64 }

func (t *topic) consumers(ctx context.Context, connections int) ([]*consumer, error) {
	lanes, err := t.connect(ctx, connections)
	var consumers []*consumer
	for _, l := range lanes {
		consumers = append(consumers, &consumer{lane: l, topic: t.name, payload: t.payload})
	}
	return consumers, err
}

// seek sets the spans to read. A partition that from lacks is read from offset 0.
func (c *consumer) seek(from, to map[int32]int64) {
	c.spans = make(map[int32]*span)
	for _, index := range c.partitions {
		if from[index] < to[index] {
			c.spans[index] = &span{from[index], to[index]}
		}
	}
	c.progressed = time.Now()
}

func (c *consumer) done() bool { return len(c.spans) == 0 }

func (c *consumer) replay(m *meter, ends map[int32]int64) error {
	for c.seek(nil, ends); !c.done() && !m.timeUp(); {
		var batches int64
		if err := c.fetch(func(int32, int64) { batches++ }); err != nil {
			return err
		}
		m.batches.Add(batches)
		if c.done() {
			c.seek(nil, ends)
		}
	}
	return nil
}

// fetch makes one Fetch, and calls got for each batch once it has been checked.
func (c *consumer) fetch(got func(partition int32, offset int64)) error {
	if err := c.exchange(); err != nil {
		return err
	}
	if err := kerr.ErrorForCode(c.response.ErrorCode); err != nil {
		return fmt.Errorf("fetch: %w", err)
	}
	for _, topic := range c.response.Topics {
		for i := range topic.Partitions {
			if err := c.take(&topic.Partitions[i], got); err != nil {
				return fmt.Errorf("fetch from partition %d: %w", topic.Partitions[i].Partition, err)
			}
		}
	}
	if time.Since(c.progressed) > answerTimeout {
		return fmt.Errorf("fetch: no record came in %v", answerTimeout)
	}
	return nil
}

func (c *consumer) exchange() error {
	topic := kmsg.FetchRequestTopic{Topic: c.topic}
	for index, s := range c.spans { // in varying order, so that fetchBytes starves no partition
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset, p.PartitionMaxBytes = index, s.next, fetchPartitionBytes
		topic.Partitions = append(topic.Partitions, p)
	}
	req := kmsg.NewFetchRequest()
	req.Version, req.ReplicaID, req.SessionEpoch = fetchVersion, -1, -1
	req.MaxWaitMillis, req.MinBytes, req.MaxBytes = fetchWaitMs, 1, fetchBytes
	req.Topics = append(req.Topics, topic)
	c.encoded = formatter.AppendRequest(c.encoded[:0], &req, 0)
	c.queue(c.encoded)
	if err := c.flush(); err != nil {
		return err
	}
	c.response.Version = fetchVersion
	return c.receive(&c.response)
}

func (c *consumer) take(p *kmsg.FetchResponseTopicPartition, got func(partition int32, offset int64)) error {
	if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
		return err
	}
	s := c.spans[p.Partition]
	if s == nil {
		return errors.New("it was not asked for")
	}
	first := s.next
	for data := p.RecordBatches; len(data) > 0; {
		batch, rest, err := record.Split(data)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			break // a broker may cut the last batch short at the size limit
		} else if err != nil {
			return err
		}
		if s.next == s.end {
			return fmt.Errorf("there are records past offset %d, where those sent end", s.end)
		}
		if err := c.payload.check(batch, s.next); err != nil {
			return err
		}
		got(p.Partition, s.next)
		s.next += c.payload.count()
		data = rest
	}
	if s.next > first {
		c.progressed = time.Now()
	}
	if s.next == s.end {
		delete(c.spans, p.Partition)
	}
	return nil
}
