package bench

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// readBackBytes is how much of a topic's newest data Produce reads back.
const readBackBytes = 256 << 20

// Produce writes as fast as the broker acknowledges, at acks=all. With the clock stopped, it then
// checks that each partition ends where the acknowledgements say, and reads the newest data back.
func Produce(ctx context.Context, load Load) (Result, error) {
	return withTopic(ctx, load, func(ctx context.Context, t *topic) (Result, error) {
		t.primed = true
		result, ends, err := t.fill(ctx)
		if err != nil {
			return Result{}, err
		}
		return result, t.readBack(ctx, ends)
	})
}

// fill floods the topic, and fails if a partition then holds more or fewer records than were acknowledged.
func (t *topic) fill(ctx context.Context) (Result, map[int32]int64, error) {
	result, acked, err := t.flood(ctx)
	if err != nil {
		return Result{}, nil, err
	}
	ends, err := t.offsets(ctx, t.admin.ListEndOffsets)
	if err != nil {
		return Result{}, nil, err
	}
	return result, ends, checkEnds(ends, acked)
}

// preload is fill for a set amount: load.MaxBytes, however long that takes.
func (t *topic) preload(ctx context.Context) (Result, map[int32]int64, error) {
	load, untimed := *t.load, *t
	load.Duration, untimed.load = answerTimeout, &load
	return untimed.fill(ctx)
}

// flood returns how fast the topic takes records, and how many each partition has acknowledged.
func (t *topic) flood(ctx context.Context) (Result, map[int32]int64, error) {
	producers, err := t.readyProducers(ctx)
	if err != nil {
		return Result{}, nil, err
	}
	untimed := total(acknowledged(producers))
	result, err := t.floodWith(producers)
	if result.UntimedRecords = untimed; err != nil {
		return Result{}, nil, err
	}
	return result, acknowledged(producers), nil
}

func (t *topic) readyProducers(ctx context.Context) ([]*producer, error) {
	producers, err := t.producers(ctx, t.load.Connections, t.load.PartitionsPerRequest)
	if err == nil && t.primed {
		err = inParallel(producers, (*producer).prime)
	}
	return producers, err
}

func (t *topic) floodWith(producers []*producer) (Result, error) {
	return t.measure(func(m *meter) error {
		return inParallel(producers, func(p *producer) error { return p.flood(m) })
	})
}

func acknowledged(producers []*producer) map[int32]int64 {
	acked := make(map[int32]int64)
	for _, p := range producers {
		for index, tally := range p.tallies {
			acked[index] += tally.records
		}
	}
	return acked
}

func checkEnds(ends, acked map[int32]int64) error {
	for index, end := range ends {
		if end != acked[index] {
			return fmt.Errorf("partition %d ends at offset %d, but %d records were acknowledged", index, end, acked[index])
		}
	}
	return nil
}

// checkStored is readBack for a topic that must hold just so many records.
func (t *topic) checkStored(ctx context.Context, records int64) error {
	ends, err := t.endsOf(ctx, records)
	if err != nil {
		return err
	}
	return t.readBack(ctx, ends)
}

func (t *topic) readBack(ctx context.Context, ends map[int32]int64) error {
	from, err := t.offsets(ctx, t.admin.ListStartOffsets)
	if err != nil {
		return err
	}
	batches := int64(max(1, readBackBytes/len(t.payload.batch)/t.load.Partitions))
	for index, end := range ends {
		from[index] = max(from[index], end-batches*t.payload.count())
	}
	consumers, err := t.consumers(ctx, 1)
	if err != nil {
		return err
	}
	return inParallel(consumers, func(c *consumer) error {
		for c.seek(from, ends); !c.done(); {
			if err := c.fetch(func(int32, int64) {}); err != nil {
				return fmt.Errorf("read back: %w", err)
			}
		}
		return nil
	})
}

// producer sends its requests in turn, over and over.
type producer struct {
	lane
	payload  *payload
	requests []request
	vary     func(request) // changes each before it is sent; may be nil
	groups   [][]int32     // the partitions of each request
	tallies  map[int32]*tally
	response kmsg.ProduceResponse
}

// tally is what one producer has had acknowledged in one partition.
type tally struct {
	records int64
	end     int64 // just past its last batch
}

func (t *topic) producers(ctx context.Context, connections, partitionsPerRequest int) ([]*producer, error) {
	lanes, err := t.connect(ctx, connections)
	var producers []*producer
	for _, l := range lanes {
		producers = append(producers, newProducer(l, t.name, t.payload, partitionsPerRequest))
	}
	return producers, err
}

func newProducer(l lane, topic string, payload *payload, partitionsPerRequest int) *producer {
	p := &producer{lane: l, payload: payload, tallies: make(map[int32]*tally)}
	p.response.Version = produceVersion
	for group := range slices.Chunk(l.partitions, partitionsPerRequest) {
		batches := kmsg.ProduceRequestTopic{Topic: topic}
		for _, index := range group {
			batches.Partitions = append(batches.Partitions, kmsg.ProduceRequestTopicPartition{Partition: index, Records: payload.batch})
			p.tallies[index] = new(tally)
		}
		p.groups = append(p.groups, group)
		p.requests = append(p.requests, formatter.AppendRequest(nil, &kmsg.ProduceRequest{
			Version: produceVersion, Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{batches},
		}, 0))
	}
	return p
}

// prime sends each request once.
func (p *producer) prime() error {
	for range p.requests {
		p.queueNext()
		if err := p.flush(); err != nil {
			return err
		}
		if _, err := p.awaitAck(); err != nil {
			return err
		}
	}
	return nil
}

// flood keeps the pipeline full until the meter says to stop, then waits for the last answers.
func (p *producer) flood(m *meter) error {
	for {
		if !m.timeUp() && !m.full() {
			for p.sent-p.answered < inFlight {
				p.queueNext()
			}
			if err := p.flush(); err != nil {
				return err
			}
		} else if p.sent == p.answered {
			return nil
		}
		var batches int
		for more := true; more; more = p.answerWaiting() && p.sent != p.answered {
			n, err := p.awaitAck()
			if err != nil {
				return err
			}
			batches += n
		}
		m.batches.Add(int64(batches))
	}
}

func (p *producer) queueNext() {
	r := p.requests[int(uint32(p.sent))%len(p.requests)]
	if p.vary != nil {
		p.vary(r)
	}
	p.queue(r)
}

// awaitAck checks the next answer and returns how many batches it acknowledges.
func (p *producer) awaitAck() (int, error) {
	asked := len(p.groups[int(uint32(p.answered))%len(p.groups)])
	if err := p.receive(&p.response); err != nil {
		return 0, err
	}
	if topics := p.response.Topics; len(topics) != 1 || len(topics[0].Partitions) != asked {
		return 0, fmt.Errorf("an answer to Produce does not list the %d partitions of its request", asked)
	}
	for i := range p.response.Topics[0].Partitions {
		answer := &p.response.Topics[0].Partitions[i]
		if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
			return 0, fmt.Errorf("produce to partition %d: %w", answer.Partition, err)
		}
		tally := p.tallies[answer.Partition]
		if tally == nil || answer.BaseOffset < tally.end {
			return 0, fmt.Errorf("partition %d acknowledged offset %d out of turn", answer.Partition, answer.BaseOffset)
		}
		tally.records += p.payload.count()
		tally.end = answer.BaseOffset + p.payload.count()
	}
	return asked, nil
}
