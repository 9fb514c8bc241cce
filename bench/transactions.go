package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Transactions has each connection, a franz-go producer with a transactional id of its own, write one
// record and commit, over and over. With the clock stopped, it then reads every record back with
// read_committed. The result counts transactions as records, and has their times as Acknowledged.
func Transactions(ctx context.Context, load Load) (Result, error) {
	return PausedTransactions(ctx, load, 0)
}

// PausedTransactions is Transactions with a pause before each, of up to twice the least.
func PausedTransactions(ctx context.Context, load Load, least time.Duration) (Result, error) {
	return withTopic(ctx, load, func(ctx context.Context, t *topic) (Result, error) {
		ctx, cancel := context.WithTimeout(ctx, load.Duration+2*answerTimeout)
		defer cancel()
		producers := make([]*transactor, load.Connections)
		for i := range producers {
			client, err := load.newClient(kgo.TransactionalID(fmt.Sprint(t.name, "-", i)),
				kgo.DefaultProduceTopic(t.name), kgo.RecordPartitioner(kgo.ManualPartitioner()),
				kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))
			if err != nil {
				return Result{}, err
			}
			defer client.Close()
			producers[i] = &transactor{client: client, index: i, partition: int32(i % load.Partitions), value: t.payload.records[0].Value}
		}
		// The first transaction connects, and gets a producer id.
		if err := inParallel(producers, func(x *transactor) error { return x.transact(ctx) }); err != nil {
			return Result{}, err
		}
		times := newHistogram()
		result, err := t.measureCalls(func(m *meter) error {
			return repeat(m, producers, func(x *transactor) error {
				time.Sleep(least + rand.N(least+1)) // or the producers would fall into step
				defer func(start time.Time) { times.add(time.Since(start)) }(time.Now())
				return x.transact(ctx)
			})
		})
		if err != nil {
			return Result{}, err
		}
		result.Acknowledged = times.percentiles()
		return result, t.readCommitted(ctx, producers)
	})
}

// A transactor's records have its index for a key, and their transaction's number in a header.
type transactor struct {
	client    *kgo.Client
	index     int
	partition int32
	value     []byte

	committed, read int
}

func (x *transactor) record(number int) *kgo.Record {
	return &kgo.Record{
		Partition: x.partition, Key: []byte(strconv.Itoa(x.index)), Value: x.value,
		Headers: []kgo.RecordHeader{{Key: strconv.Itoa(number)}},
	}
}

func (x *transactor) transact(ctx context.Context) error {
	if err := x.client.BeginTransaction(); err != nil {
		return fmt.Errorf("begin a transaction: %w", err)
	}
	if err := x.client.ProduceSync(ctx, x.record(x.committed)).FirstErr(); err != nil {
		return fmt.Errorf("produce in a transaction: %w", err)
	}
	if err := x.client.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return fmt.Errorf("commit a transaction: %w", err)
	}
	x.committed++
	return nil
}

// readCommitted checks that the topic shows each transaction's record once, and in order.
func (t *topic) readCommitted(ctx context.Context, producers []*transactor) error {
	client, err := t.load.newClient(kgo.ConsumeTopics(t.name),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(100*time.Millisecond))
	if err != nil {
		return err
	}
	defer client.Close()
	left := 0
	for _, x := range producers {
		left += x.committed
	}
	for left > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("read back the last %d transactions: %w", left, err)
		}
		for r := range fetches.RecordsAll() {
			if err := takeCommitted(producers, r); err != nil {
				return fmt.Errorf("partition %d, offset %d: %w", r.Partition, r.Offset, err)
			}
			left--
		}
	}
	return nil
}

func takeCommitted(producers []*transactor, r *kgo.Record) error {
	index, err := strconv.Atoi(string(r.Key))
	if err != nil || index < 0 || index >= len(producers) || len(r.Headers) != 1 {
		return errors.New("no producer sent this record")
	}
	x := producers[index]
	if x.read == x.committed || r.Headers[0].Key != strconv.Itoa(x.read) || !bytes.Equal(r.Value, x.value) {
		return fmt.Errorf("the record is not that of transaction %d of producer %d", x.read, index)
	}
	x.read++
	return nil
}
