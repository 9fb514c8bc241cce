//go:build e2e && linux

package chaos

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/internal/pause"
)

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

// writing is an idempotent producer, which sends bursts without waiting for answers. It retries for
// ever, so no fault excuses an error.
func writing(pace time.Duration, codec kgo.CompressionCodec, topics ...topic) func(*actor) error {
	return func(a *actor) error {
		w, err := a.newWriter(kgo.ProducerBatchCompression(codec), kgo.MaxBufferedRecords(2000))
		if err != nil {
			return err
		}
		defer w.Close()
		for ; a.working.Err() == nil && w.err.Load() == nil; pause.For(a.working, between(a.random, 0, 2*pace)) {
			t := topics[a.random.IntN(len(topics))]
			for range 1 + a.random.IntN(8) {
				w.send(w.invent(t))
			}
		}
		if err := w.flush(); err != nil {
			a.fail(fmt.Errorf("idempotent producer %s: %w", w.name, err))
		}
		return nil
	}
}

// writingOnce is a producer that is not idempotent, and so must not retry.
func writingOnce(a *actor) error {
	w, err := a.newWriter(kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite(), kgo.RecordRetries(0))
	if err != nil {
		return err
	}
	defer w.Close()
	for ; a.working.Err() == nil && err == nil; pause.For(a.working, between(a.random, 0, 20*time.Millisecond)) {
		w.send(w.invent(ledger))
		err = w.flush()
	}
	return err
}
