package bench

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

// Idempotent is Produce with a producer id for each connection, which writes to one partition and
// has one batch in flight. Batches are encoded as they go, since each has its own sequence.
func Idempotent(ctx context.Context, load Load) (Result, error) {
	load.Connections = max(load.Connections, load.Partitions)
	return withTopic(ctx, load, func(ctx context.Context, t *topic) (Result, error) {
		result, err := t.sequence(ctx, t.newProducerID)
		if err != nil {
			return Result{}, err
		}
		return result, t.checkStored(ctx, result.Records)
	})
}

func (t *topic) sequence(ctx context.Context, newID func(context.Context) (record.Producer, error)) (Result, error) {
	producers, err := t.producers(ctx, t.load.Connections, 1)
	if err != nil {
		return Result{}, err
	}
	var callers []*sequencer
	for _, p := range producers {
		s := &sequencer{producer: p}
		if s.id, err = newID(ctx); err != nil {
			return Result{}, err
		}
		callers = append(callers, s)
	}
	return t.measure(func(m *meter) error { return callInTurn(m, callers) })
}

func (t *topic) newProducerID(ctx context.Context) (id record.Producer, err error) {
	err = await(ctx, "a producer id", func(ctx context.Context) error {
		resp, err := kmsg.NewPtrInitProducerIDRequest().RequestWith(ctx, t.client)
		if err != nil {
			return err
		}
		id.ID, id.Epoch = resp.ProducerID, resp.ProducerEpoch
		return kerr.ErrorForCode(resp.ErrorCode)
	})
	return id, err
}

type sequencer struct {
	*producer
	id record.Producer
}

func (s *sequencer) ask() error {
	batch := record.Build(record.BuildOptions{Codec: s.payload.batch.Codec(), Producer: &s.id}, s.payload.records...)
	if len(batch) != len(s.payload.batch) {
		return fmt.Errorf("a batch of %d bytes does not fit a request made for %d", len(batch), len(s.payload.batch))
	}
	s.id.Sequence += int32(s.payload.count())
	r := s.requests[0]
	copy(r[len(r)-len(batch):], batch) // a request ends with its batch
	s.queue(r)
	return s.flush()
}

func (s *sequencer) hear() error {
	_, err := s.awaitAck()
	return err
}
