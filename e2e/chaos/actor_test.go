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

	"github.com/weir-mq/weir/internal/pause"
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
	for ; a.working.Err() == nil; pause.For(a.working, 100*time.Millisecond) {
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

// tailing reads topics from their start, and then keeps to their end.
func tailing(uncommitted bool, topics ...topic) func(*actor) error {
	return func(a *actor) error {
		var names []string
		for _, t := range topics {
			names = append(names, t.name)
		}
		opts := a.clientOptions(a.name, a.seeds, kgo.ConsumeTopics(names...))
		if uncommitted {
			opts = append(opts, kgo.FetchIsolationLevel(kgo.ReadUncommitted()))
		}
		client, err := kgo.NewClient(opts...)
		if err != nil {
			return err
		}
		defer client.Close()
		for r := a.newReader(Pass{Reader: a.instance(), Uncommitted: uncommitted}); a.working.Err() == nil; {
			records := a.poll(a.working, client.PollFetches)
			r.note(records)
			a.steps.Add(int64(len(records)))
		}
		return nil
	}
}
