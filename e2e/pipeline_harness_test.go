//go:build e2e

package e2e

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/coord/controller"
)

const (
	inputTopic         = "input"
	outputTopic        = "output"
	pipelinePartitions = 3
)

// A pipeline is a cluster whose input topic is fed all the time, and whose output topic is read
// with read_committed. The application under test stands between the two.
type pipeline struct {
	*cluster
	client *kgo.Client

	fed      atomic.Int64 // records acknowledged
	stopFeed func() error

	read    int64
	inspect func(*kgo.Record) // each record of the output
	// checkAlive ends the test if the application has failed.
	checkAlive func()
}

// startPipeline feeds value(0), value(1) and so on.
func startPipeline(t *testing.T, value func(n int64) string) *pipeline {
	t.Helper()
	p := &pipeline{cluster: startClusterOf(t, released, append(promptGroups,
		set("offsets.topic.num.partitions", 6), set("transaction.state.log.num.partitions", 6))...)}
	p.create(inputTopic, p.Brokers)
	p.create(outputTopic, p.Brokers)
	p.client = connect(t, p.Brokers[0], append(p.clientOptions(),
		kgo.ConsumeTopics(outputTopic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))...)

	feeding, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- p.feed(feeding, value) }()
	p.stopFeed = sync.OnceValue(func() error {
		stop()
		return <-ended
	})
	return p
}

// clientOptions make a franz-go client quick to follow a failover.
func (p *pipeline) clientOptions() []kgo.Opt {
	return []kgo.Opt{
		kgo.SeedBrokers(p.Addrs()...), kgo.AlwaysRetryEOF(), kgo.RequestRetries(1000), kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }), kgo.FetchMaxWait(100 * time.Millisecond),
	}
}

// feed leaves no write in doubt when feeding ends.
func (p *pipeline) feed(feeding context.Context, value func(int64) string) error {
	for pace := time.Tick(20 * time.Millisecond); feeding.Err() == nil; <-pace {
		records := make([]*kgo.Record, 2*pipelinePartitions)
		for i := range records {
			n := p.fed.Load() + int64(i)
			records[i] = &kgo.Record{Topic: inputTopic, Partition: int32(n % pipelinePartitions), Value: []byte(value(n))}
		}
		if err := p.client.ProduceSync(p.t.Context(), records...).FirstErr(); err != nil {
			return err
		}
		p.fed.Add(int64(len(records)))
	}
	return nil
}

// poll passes on whatever output comes in a short while.
func (p *pipeline) poll(ctx context.Context, each func(*kgo.Record)) {
	p.t.Helper()
	if ctx.Err() != nil {
		p.t.Fatalf("the output has stalled at %d records, with %d fed", p.read, p.fed.Load())
	}
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	fetches := p.client.PollFetches(brief)
	if err := fetches.Err(); !errors.Is(err, context.DeadlineExceeded) {
		check(p.t, err)
	}
	fetches.EachRecord(each)
}

// readOutput reads until the output has had that many records in all.
func (p *pipeline) readOutput(total int64) {
	p.t.Helper()
	for ctx := bounded(p.t); p.read < total; {
		p.checkAlive()
		p.poll(ctx, func(r *kgo.Record) {
			p.read++
			p.inspect(r)
		})
	}
}

// checkDrained fails if the output has more records, or a transaction that is still open. Either
// would come before, or hold back, a record that is written now.
func (p *pipeline) checkDrained() {
	p.t.Helper()
	ctx := bounded(p.t)
	for partition := range int32(pipelinePartitions) {
		check(p.t, p.client.ProduceSync(ctx, &kgo.Record{Topic: outputTopic, Partition: partition}).FirstErr())
	}
	for left := pipelinePartitions; left > 0; {
		p.poll(ctx, func(r *kgo.Record) {
			if left--; r.Value != nil {
				p.t.Fatalf("the output has an extra record, %s=%s", r.Key, r.Value)
			}
		})
	}
}

// outage kills a broker, runs meanwhile without it, and brings it back into every ISR.
func (p *pipeline) outage(victim *launch.Broker, meanwhile func()) {
	p.t.Helper()
	victim.Kill()
	meanwhile()
	p.start(victim)
	for _, topic := range []string{inputTopic, outputTopic, controller.OffsetsTopic, controller.TransactionsTopic} {
		p.await(topic, launch.InSync)
	}
}
