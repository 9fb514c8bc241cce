package broker_test

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// kgoClient returns a franz-go client that retries quickly, and sends each record to the partition that it names.
func kgoClient(t testing.TB, addrs []string, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	cl, err := kgo.NewClient(append(opts,
		kgo.SeedBrokers(addrs...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }), kgo.RequestRetries(int(patience/(10*time.Millisecond))),
	)...)
	must(t, err)
	t.Cleanup(cl.Close)
	return cl
}

// transact writes a value to each of the first partitions of a topic, in one transaction.
func transact(ctx context.Context, cl *kgo.Client, topic string, partitions int32, value string, commit bool) error {
	if err := cl.BeginTransaction(); err != nil {
		return err
	}
	var records []*kgo.Record
	for partition := range partitions {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)})
	}
	if err := cl.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return err
	}
	return cl.EndTransaction(ctx, kgo.TransactionEndTry(commit))
}

// committedValues reads each partition with read_committed, up to the value "end".
func committedValues(ctx context.Context, t testing.TB, addrs []string, topic string, partitions int) [][]string {
	t.Helper()
	cl := kgoClient(t, addrs, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	values := make([][]string, partitions)
	for ended := 0; ended < partitions; {
		fetches := cl.PollFetches(ctx)
		must(t, fetches.Err())
		for r := range fetches.RecordsAll() {
			if string(r.Value) == "end" {
				ended++
			} else {
				values[r.Partition] = append(values[r.Partition], string(r.Value))
			}
		}
	}
	return values
}
