package bench

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	numberBytes = 8
	// franzChunk is how many records are sent between looks at the clock.
	franzChunk = 256
)

// FranzProduce has one franz-go producer on its defaults, which are idempotent and compress, write
// records that have their number for a key. With the clock stopped, it reads all of them back.
// The load's batch size is only that of the text from which values are taken.
func FranzProduce(ctx context.Context, load Load) (Result, error) {
	return withTopic(ctx, load, func(ctx context.Context, t *topic) (Result, error) {
		written, err := t.writeNumbered(ctx)
		if err != nil {
			return Result{}, err
		}
		_, err = t.readNumbered(ctx, written.Records)
		return written, err
	})
}

// FranzConsume times the reading in FranzProduce, of load.MaxBytes.
func FranzConsume(ctx context.Context, load Load) (Result, error) {
	load.Duration = answerTimeout
	return withTopic(ctx, load, func(ctx context.Context, t *topic) (Result, error) {
		written, err := t.writeNumbered(ctx)
		if err != nil {
			return Result{}, err
		}
		return t.readNumbered(ctx, written.Records)
	})
}

func (t *topic) writeNumbered(ctx context.Context) (Result, error) {
	client, err := t.load.newClient(kgo.DefaultProduceTopic(t.name))
	if err != nil {
		return Result{}, err
	}
	defer client.Close()
	var sent int64
	var failure atomic.Pointer[error]
	spare := sync.Pool{New: func() any { return new(kgo.Record) }}
	settle := func(r *kgo.Record, err error) {
		if spare.Put(r); err != nil {
			failure.CompareAndSwap(nil, new(fmt.Errorf("produce: %w", err)))
		}
	}
	result, err := t.measure(func(m *meter) error {
		for more := true; more; more = !m.timeUp() && !m.full() && failure.Load() == nil {
			now := time.Now()
			for range franzChunk {
				r := spare.Get().(*kgo.Record)
				*r = kgo.Record{Key: binary.BigEndian.AppendUint64(r.Key[:0], uint64(sent)), Value: t.payload.value(sent), Timestamp: now}
				client.Produce(ctx, r, settle)
				sent++
			}
			m.batches.Store(sent / t.payload.count())
		}
		return client.Flush(ctx)
	})
	if failed := failure.Load(); failed != nil {
		return Result{}, *failed
	}
	return t.resultOf(result, sent), err
}

func (t *topic) readNumbered(ctx context.Context, records int64) (Result, error) {
	ends, err := t.endsOf(ctx, records)
	if err != nil {
		return Result{}, err
	}
	check := t.numberedCheck(records)
	result, err := t.measure(func(*meter) error { return t.readRecords(ctx, nil, ends, check) })
	return t.resultOf(result, records), err
}

// numberedCheck passes each number once, with its value, and each partition's in rising order.
func (t *topic) numberedCheck(records int64) func(*kgo.Record) error {
	seen, least := make([]bool, records), make([]int64, t.load.Partitions)
	return func(r *kgo.Record) error {
		if len(r.Key) != numberBytes {
			return errNotSent
		}
		n := int64(binary.BigEndian.Uint64(r.Key))
		if n < least[r.Partition] || n >= records || seen[n] || !bytes.Equal(r.Value, t.payload.value(n)) {
			return errNotSent
		}
		seen[n], least[r.Partition] = true, n+1
		return nil
	}
}
