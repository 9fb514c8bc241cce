package bench

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

// Idempotent is Produce with a producer id for each connection, which writes to one partition and
// has one batch in flight. Each batch gets its sequence and CRC as it goes.
func Idempotent(ctx context.Context, load Load) (Result, error) {
	load.Connections = max(load.Connections, load.Partitions)
	return withTopic(ctx, load, func(ctx context.Context, t *topic) (Result, error) {
		result, err := t.sequence(ctx, t.newProducerID)
		if err != nil {
			return Result{}, err
		}
		return result, t.checkStored(ctx, result.UntimedRecords+result.Records)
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
	if err := inParallel(callers, (*sequencer).prime); err != nil {
		return Result{}, err
	}
	result, err := t.measure(func(m *meter) error { return callInTurn(m, callers) })
	result.UntimedRecords = int64(len(callers)) * t.payload.count()
	return result, err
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
	r := s.requests[0]
	record.Batch(r[len(r)-len(s.payload.batch):]).SetProducer(s.id) // a request ends with its batch
	s.id.Sequence += int32(s.payload.count())
	s.queue(r)
	return s.flush()
}

func (s *sequencer) hear() error {
	_, err := s.awaitAck()
	return err
}

// prime sends one batch, for the reason given at topic.primed.
func (s *sequencer) prime() error {
	if err := s.ask(); err != nil {
		return err
	}
	return s.hear()
}
