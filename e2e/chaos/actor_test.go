//go:build e2e && linux

package chaos

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A role is one application. Its life is that of one client, and is followed by another until the
// trial ends. An error ends a life and fails nothing: the checker judges what was recorded.
type role struct {
	name string
	life func(*actor) error
}

// An actor plays a role.
type actor struct {
	*recorder
	role
	seeds  []string
	random *rand.Rand
	// Once working is done the actor starts nothing new. ctx lasts while it finishes.
	ctx, working context.Context

	instances int
	steps     atomic.Int64 // its successes, which show that it has recovered
}

func (a *actor) play() {
	for ; a.working.Err() == nil; pause(a.working, 100*time.Millisecond) {
		if err := a.life(a); err != nil {
			a.log.Printf("%s starts again after: %v", a.name, err)
		}
	}
}

// instance names one more client of the actor's.
func (a *actor) instance() string {
	a.instances++
	return fmt.Sprint(a.name, ".", a.instances)
}

// clientLog puts franz-go's own account into the trial's log.
type clientLog struct {
	*log.Logger
	name string
}

func (clientLog) Level() kgo.LogLevel { return kgo.LogLevelInfo }
func (l clientLog) Log(_ kgo.LogLevel, message string, values ...any) {
	l.Printf("  %s: %s %v", l.name, message, values)
}

// clientOptions make a client quick to find a new leader, and have it hide no loss.
func (r *recorder) clientOptions(name string, seeds []string, more ...kgo.Opt) []kgo.Opt {
	return append([]kgo.Opt{
		kgo.SeedBrokers(seeds...), kgo.ClientID(name), kgo.WithLogger(clientLog{r.log, name}), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(200 * time.Millisecond), kgo.MetadataMaxAge(2 * time.Second),
		kgo.RetryBackoffFn(func(int) time.Duration { return 200 * time.Millisecond }),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.UnknownTopicRetries(-1),
		kgo.ProduceRequestTimeout(2 * sessionTimeout), kgo.StopProducerOnDataLossDetected(),
		kgo.FetchMaxWait(time.Second), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
	}, more...)
}

// poll returns the records that come before ctx ends. Errors that mean a loss fail the trial.
func (a *actor) poll(ctx context.Context, poll func(context.Context) kgo.Fetches) []*kgo.Record {
	fetches := poll(ctx)
	fetches.EachError(func(topic string, partition int32, err error) {
		if _, lost := errors.AsType[*kgo.ErrDataLoss](err); lost {
			a.fail(fmt.Errorf("%s: %w", a.name, err))
		} else if ctx.Err() == nil {
			a.log.Printf("%s cannot read %s-%d: %v", a.name, topic, partition, err)
		}
	})
	return fetches.Records()
}

// noise is what values are cut from. It does not compress, so a large one stays large.
var noise = func() []byte {
	bytes := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(bytes) // it cannot fail
	return bytes
}()

// A writer is a client whose records are recorded.
type writer struct {
	*actor
	*kgo.Client
	name    string
	written int
	err     atomic.Pointer[error] // of any record
}

func (a *actor) newWriter(opts ...kgo.Opt) (w *writer, err error) {
	w = &writer{actor: a, name: a.instance()}
	w.Client, err = kgo.NewClient(a.clientOptions(w.name, a.seeds, opts...)...)
	return w, err
}

// invent makes a record for a topic. One in a hundred is too large for the journal, so that both ways
// of syncing are in use. Compacted topics get few keys, and tombstones.
func (w *writer) invent(t topic) (Write, []byte) {
	write := Write{Partition: Partition{t.name, w.random.Int32N(t.partitions)}}
	size := 1 + w.random.IntN(300)
	if w.random.IntN(100) == 0 {
		size = 70_000 + w.random.IntN(60_000)
	}
	if t.Compacted {
		// Some keys are so rare that a tombstone of theirs can expire before the next value.
		write.Key = fmt.Sprint("key", w.random.IntN(1+w.random.IntN(100)))
		if write.Tombstone = w.random.IntN(5) == 0; write.Tombstone {
			return write, nil
		}
	}
	return write, noise[w.random.IntN(len(noise)-size):][:size]
}

// send produces a record without waiting. If it is acknowledged, that is a step unless it is in a transaction.
func (w *writer) send(write Write, value []byte) {
	w.written++
	record := &kgo.Record{
		Topic: write.Topic, Partition: write.Index, Value: value,
		Headers: []kgo.RecordHeader{{Key: "name", Value: fmt.Append(nil, w.name, "/", w.written)}},
	}
	if write.Key != "" {
		record.Key = []byte(write.Key)
	}
	write.ID, write.Writer, write.Sent = identifyRecord(record), w.name, w.now()
	w.edit(func(h *History) { h.Writes = append(h.Writes, &write) })
	w.Produce(w.ctx, record, func(record *kgo.Record, err error) {
		if err != nil {
			w.err.CompareAndSwap(nil, &err)
			return
		}
		w.edit(func(*History) { write.Acked, write.Offset = true, record.Offset })
		if write.Txn == "" {
			w.steps.Add(1)
		}
	})
}

// flush waits for the answers to all records, and returns the first error that the writer has had.
func (w *writer) flush() error {
	err := w.Flush(w.ctx)
	if first := w.err.Load(); first != nil {
		return *first
	}
	return err
}
