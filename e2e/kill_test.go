//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/internal/testsize"
)

func TestKillUnderLoadLosesAndRepeatsNothing(t *testing.T) {
	const topic = "killed"
	for _, fsync := range []string{"always", "never"} {
		t.Run("fsync "+fsync, func(t *testing.T) {
			b := startWeir(t, raced, "--fsync", fsync)
			// Small appends are made durable through the journal, and large ones in their segment.
			writers := []*writer{
				{partition: 0, valueBytes: 20, batchBytes: 1 << 10},
				{partition: 1, valueBytes: 200, batchBytes: 16 << 10},
				{partition: 2, valueBytes: 4 << 10, batchBytes: 512 << 10},
			}
			createTopic(t, b, topic, int32(len(writers)), "segment.bytes", "1048576")
			loading, stop := context.WithCancel(t.Context())
			defer stop()
			var group errgroup.Group
			for _, w := range writers {
				w.start(loading, t, &group, b, topic)
			}

			for range testsize.Pick(5, 40) {
				awaitProgress(t, writers)
				b.Kill()
				check(t, b.Start(t.Context()))
			}
			awaitProgress(t, writers)
			stop()
			check(t, group.Wait())

			read := make([]int, len(writers))
			readTopic(t, b, topic, func(r *kgo.Record) {
				n := read[r.Partition]
				if r.Offset != int64(n) || !bytes.Equal(r.Value, numbered(n, writers[r.Partition].valueBytes)) {
					t.Fatalf("partition %d has %.20q at offset %d, want record %d", r.Partition, r.Value, r.Offset, n)
				}
				read[r.Partition]++
			})
			for i, w := range writers {
				if acked := w.acked.Load(); int64(read[i]) != acked {
					t.Errorf("partition %d has %d records, but %d were acknowledged", i, read[i], acked)
				}
			}
		})
	}
}

// writer is an idempotent producer of numbered records, and the only one of its partition.
type writer struct {
	partition  int32
	valueBytes int
	batchBytes int32

	acked   atomic.Int64
	failure atomic.Pointer[error] // the first
}

// start writes until loading ends, and then waits for every answer.
func (w *writer) start(loading context.Context, t *testing.T, group *errgroup.Group, b *launch.Broker, topic string) {
	ctx := bounded(t)
	client := connect(t, b, kgo.ProducerBatchMaxBytes(w.batchBytes), kgo.MaxBufferedRecords(1000),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }),
		kgo.StopProducerOnDataLossDetected()) // or it would carry on under a new epoch
	group.Go(func() error {
		for n := 0; loading.Err() == nil && w.err() == nil; n++ {
			r := &kgo.Record{Topic: topic, Partition: w.partition, Value: numbered(n, w.valueBytes)}
			client.Produce(ctx, r, func(r *kgo.Record, err error) {
				if err == nil && r.Offset != int64(n) {
					err = fmt.Errorf("acknowledged at offset %d", r.Offset)
				}
				if err != nil {
					w.failure.CompareAndSwap(nil, new(fmt.Errorf("record %d of partition %d: %w", n, w.partition, err)))
				}
				w.acked.Add(1)
			})
		}
		if err := client.Flush(ctx); err != nil {
			return err
		}
		return w.err()
	})
}

func (w *writer) err() error {
	if err := w.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// awaitProgress waits until every writer has had more acknowledged than it can have had in flight.
func awaitProgress(t *testing.T, writers []*writer) {
	t.Helper()
	var goals []int64
	for _, w := range writers {
		goals = append(goals, w.acked.Load()+1500)
	}
	for i, w := range writers {
		eventually(t, fmt.Sprint("partition ", i, " moves on"), func() bool {
			check(t, w.err())
			return w.acked.Load() >= goals[i]
		})
	}
}
