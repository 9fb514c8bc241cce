//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/internal/testsize"
)

const transformGroup = "transform"

// A transformer copies the input to the output in transactions, and aborts every fourth. Each copy
// has its transaction's name for a key, and goes to another partition than it came from.
type transformer struct {
	id      string
	options []kgo.Opt

	begun    int
	aborted  map[string]bool // by name
	restarts []error
}

// run starts a new instance whenever one fails, as an application's supervisor would.
func (x *transformer) run(ctx context.Context, stopping *atomic.Bool) error {
	for !stopping.Load() && ctx.Err() == nil {
		session, err := kgo.NewGroupTransactSession(x.options...)
		if err != nil {
			return err
		}
		// Taking the id ends what the last instance left open, which would hold back the group's offsets.
		_, _, err = session.Client().ProducerID(ctx)
		for err == nil && !stopping.Load() {
			err = x.transact(ctx, session)
		}
		if session.Close(); err == nil {
			return nil
		}
		x.restarts = append(x.restarts, err)
	}
	return fmt.Errorf("%s did not recover from: %w", x.id, errors.Join(x.restarts...))
}

func (x *transformer) transact(ctx context.Context, session *kgo.GroupTransactSession) error {
	brief, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	fetches := session.PollFetches(brief)
	if err := fetches.Err(); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	if fetches.NumRecords() == 0 {
		return nil
	}
	if err := session.Begin(); err != nil {
		return err
	}
	x.begun++
	name := fmt.Sprint(x.id, "/", x.begun)
	var copies []*kgo.Record
	for r := range fetches.RecordsAll() {
		copies = append(copies, &kgo.Record{Topic: outputTopic, Partition: int32(r.Offset % pipelinePartitions), Key: []byte(name), Value: r.Value})
	}
	if err := session.ProduceSync(ctx, copies...).FirstErr(); err != nil {
		return err
	}
	commit := x.begun%4 != 0
	committed, err := session.End(ctx, kgo.TransactionEndTry(commit))
	if !commit || !committed && err == nil {
		x.aborted[name] = true
	}
	return err
}

func TestTransformLoopIsExactAcrossCoordinatorFailovers(t *testing.T) {
	p := startPipeline(t, func(n int64) string { return strconv.FormatInt(n, 10) })
	copiedBy := map[string]string{} // each value's transaction
	p.inspect = func(r *kgo.Record) {
		if first, seen := copiedBy[string(r.Value)]; seen {
			t.Fatalf("record %s was copied by %s and again by %s", r.Value, first, r.Key)
		}
		copiedBy[string(r.Value)] = string(r.Key)
	}

	var (
		transformers []*transformer
		running      sync.WaitGroup
		stopping     atomic.Bool
	)
	t.Cleanup(running.Wait)
	// Those that keep to Kafka 3.9 add their partitions themselves, and keep their epoch.
	for i, versions := range []*kversion.Versions{kversion.Stable(), kversion.V3_9_0(), kversion.Stable()} {
		x := &transformer{id: fmt.Sprint("transformer-", i), aborted: map[string]bool{}}
		x.options = append(p.clientOptions(), kgo.MaxVersions(versions), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
			kgo.ConsumerGroup(transformGroup), kgo.ConsumeTopics(inputTopic), kgo.HeartbeatInterval(200*time.Millisecond),
			kgo.TransactionalID(x.id), kgo.TransactionTimeout(15*time.Minute)) // no timeout may rescue a transaction that hangs
		transformers = append(transformers, x)
		running.Go(func() {
			if err := x.run(t.Context(), &stopping); err != nil {
				t.Error(err)
			}
		})
	}
	p.checkAlive = func() {
		if t.Failed() {
			t.FailNow()
		}
	}
	progress := func() { p.readOutput(p.fed.Load() + 100) }

	admin := kadm.NewClient(p.client)
	for round := range testsize.Pick(8, 60) {
		progress()
		if i := round % (len(transformers) + 1); i < len(transformers) {
			p.outage(p.coordinator(admin.FindTxnCoordinators, transformers[i].id), progress)
		} else {
			p.outage(p.coordinator(admin.FindGroupCoordinators, transformGroup), progress)
		}
	}
	check(t, p.stopFeed())
	p.readOutput(p.fed.Load())
	stopping.Store(true)
	running.Wait()
	p.checkDrained()
	p.checkSettled(admin)

	for n := range p.fed.Load() {
		if _, copied := copiedBy[strconv.FormatInt(n, 10)]; !copied {
			t.Fatalf("record %d is lost", n)
		}
	}
	for _, x := range transformers {
		for value, name := range copiedBy {
			if x.aborted[name] {
				t.Fatalf("record %s was read from %s, which was aborted", value, name)
			}
		}
		if len(x.aborted) == 0 {
			t.Errorf("%s aborted nothing", x.id)
		}
		t.Logf("%s began %d transactions, aborted %d, and restarted after %q", x.id, x.begun, len(x.aborted), x.restarts)
	}
}

func (p *pipeline) coordinator(find func(context.Context, ...string) kadm.FindCoordinatorResponses, key string) *launch.Broker {
	p.t.Helper()
	found := find(bounded(p.t), key)[key]
	check(p.t, found.Err)
	return p.Brokers[found.NodeID-1]
}

// checkSettled fails unless the group has committed the whole input, and no coordinator or
// partition of offsets is left with an open transaction.
func (p *pipeline) checkSettled(admin *kadm.Client) {
	p.t.Helper()
	eventually(p.t, "every transaction has ended", func() bool {
		open, err := admin.ListTransactions(bounded(p.t), nil, []string{"Ongoing", "PrepareCommit", "PrepareAbort"})
		return err == nil && len(open) == 0
	})
	producers, err := admin.DescribeProducers(bounded(p.t), kadm.TopicsSet{controller.OffsetsTopic: nil})
	check(p.t, err)
	if len(producers.SortedProducers()) == 0 {
		p.t.Errorf("%s knows of no producer", controller.OffsetsTopic)
	}
	producers.EachProducer(func(d kadm.DescribedProducer) {
		if d.CurrentTxnStartOffset >= 0 {
			p.t.Errorf("a transaction hangs: %+v", d)
		}
	})
	committed, err := admin.FetchOffsets(bounded(p.t), transformGroup)
	check(p.t, errors.Join(err, committed.Error()))
	var sum int64
	committed.Each(func(o kadm.OffsetResponse) { sum += o.At })
	if sum != p.fed.Load() {
		p.t.Errorf("the group has committed %d records of %d", sum, p.fed.Load())
	}
}
