//go:build e2e && linux

package chaos

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/pause"
	"github.com/weir-mq/weir/internal/testsize"
)

const (
	queueGroup  = "workers"
	letterTopic = "dlq.jobs"
	attempts    = 4
)

var jobs = topic{name: "jobs", partitions: 1}

// queued is a share group on one partition.
var queued = func() workload {
	w := workload{
		topics: []topic{jobs}, roles: []role{{"employer", writing(100*time.Millisecond, kgo.SnappyCompression(), jobs)}},
		least: Tally{AcceptedJobs: 50, Exhausted: 1}, prepare: prepareQueue, finish: drainQueue,
	}
	for i := range testsize.Pick(8, 50) {
		w.roles = append(w.roles, role{fmt.Sprint("worker", i), doingJobs})
	}
	return w
}()

func prepareQueue(ctx context.Context, tr *trial) error {
	tr.history.Queue = Queue{Partition: Partition{jobs.name, 0}, Attempts: attempts}
	if err := tr.createTopic(ctx, letterTopic, 1, map[string]*string{"errors.deadletterqueue.group.enable": new("true")}); err != nil {
		return err
	}
	group := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: queueGroup}
	for name, value := range map[string]string{
		"share.auto.offset.reset": "earliest", "share.delivery.count.limit": fmt.Sprint(attempts), "share.retry.backoff.ms": "50",
		"errors.deadletterqueue.topic.name": letterTopic,
	} {
		group.Configs = append(group.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Value: &value})
	}
	return await(ctx, "the share group has its settings", func(ctx context.Context) error {
		resp, err := tr.cluster.Brokers[0].Request(ctx, &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{group}})
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(resp.(*kmsg.IncrementalAlterConfigsResponse).Resources[0].ErrorCode)
	})
}

// verdictOn makes one job in twenty poison, which no worker can do, and has another rejected.
func (a *actor) verdictOn(offset int64) (Verdict, kgo.AckStatus) {
	switch {
	case offset%20 == 3, a.random.IntN(10) == 0:
		return Released, kgo.AckRelease
	case offset%20 == 11:
		return Rejected, kgo.AckReject
	}
	return Accepted, kgo.AckAccept
}

// doingJobs is a worker that is killed, with jobs in hand, at the end of its life.
func doingJobs(a *actor) error {
	alive, kill := context.WithCancel(context.Background())
	dial := func(_ context.Context, network, addr string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: sessionTimeout}).DialContext(alive, network, addr)
		if err == nil {
			context.AfterFunc(alive, func() { _ = conn.Close() })
		}
		return conn, err
	}
	var answers, refusals atomic.Int64
	name := a.instance()
	client, err := kgo.NewClient(a.clientOptions(name, a.seeds, kgo.WithContext(alive), kgo.Dialer(dial), kgo.FetchIsolationLevel(kgo.ReadUncommitted()),
		kgo.ShareGroup(queueGroup), kgo.ConsumeTopics(jobs.name), kgo.ShareMaxRecords(1+a.random.Int32N(5)), kgo.ShareMaxRecordsStrict(),
		kgo.ShareAckCallback(func(_ *kgo.Client, results kgo.ShareAckResults) {
			if answers.Add(1); !results.Ok() {
				refusals.Add(1)
			}
		}))...)
	if err != nil {
		kill()
		return err
	}
	defer client.Close()
	defer kill()
	for life := a.lifetime(); ; {
		records := a.poll(a.working, client.PollFetches)
		deliveries := a.noteDeliveries(name, records)
		if pause.For(a.working, between(a.random, 0, 300*time.Millisecond)); !life() {
			return nil
		}
		answered, refused := answers.Load(), refusals.Load()
		for i, r := range records {
			verdict, status := a.verdictOn(r.Offset)
			a.edit(func(*History) { deliveries[i].Verdict = verdict })
			r.Ack(status)
		}
		if client.FlushAcks(a.working) == nil && answers.Load() > answered && refusals.Load() == refused {
			a.steps.Add(1)
			a.edit(func(*History) {
				for _, d := range deliveries {
					d.Confirmed = true
				}
			})
		}
	}
}

func (a *actor) noteDeliveries(worker string, records []*kgo.Record) (deliveries []*Delivery) {
	for _, r := range records {
		deliveries = append(deliveries, &Delivery{Worker: worker, Offset: r.Offset, ID: identifyRecord(r), Attempt: int(r.DeliveryCount()), At: a.now()})
	}
	a.edit(func(h *History) { h.Queue.Deliveries = append(h.Queue.Deliveries, deliveries...) })
	return deliveries
}

// drainQueue has new workers finish what is left, and reads the dead letters.
func drainQueue(ctx context.Context, tr *trial) error {
	draining, stop := context.WithCancel(ctx)
	var workers sync.WaitGroup
	for i := range testsize.Pick(8, 20) {
		workers.Go(tr.newActor(ctx, draining, role{fmt.Sprint("sweeper", i), doingJobs}).play)
	}
	admin := tr.cluster.admin
	err := await(ctx, "every job is finished", func(ctx context.Context) error {
		ends, endErr := admin.ListEndOffsets(ctx, jobs.name)
		groups, err := admin.DescribeShareGroupOffsets(ctx, queueGroup)
		if err := errors.Join(err, endErr, groups.Error(), ends.Error()); err != nil {
			return err
		}
		if start, end := groups[queueGroup].Offsets[jobs.name][0].StartOffset, ends[jobs.name][0].Offset; start != end {
			return fmt.Errorf("the group is at %d of %d", start, end)
		}
		return nil
	})
	stop()
	if workers.Wait(); err != nil {
		return err
	}
	// No wait comes between: a job counts as finished only once its letter has committed.
	return await(ctx, "the dead letters are read", func(ctx context.Context) error {
		ends, err := admin.ListEndOffsets(ctx, letterTopic)
		if err := errors.Join(err, ends.Error()); err != nil {
			return err
		}
		return tr.readUpTo(ctx, Partition{letterTopic, 0}, ends[letterTopic][0].Offset, tr.noteLetters)
	})
}

func (tr *trial) noteLetters(records []*kgo.Record) {
	for _, r := range records {
		numbers := map[string]int{}
		for _, header := range r.Headers {
			numbers[header.Key], _ = strconv.Atoi(string(header.Value)) // the checker finds fault with a 0
		}
		letter := Letter{Offset: int64(numbers["__dlq.errors.offset"]), Attempts: numbers["__dlq.errors.delivery.count"]}
		tr.edit(func(h *History) { h.Queue.Letters = append(h.Queue.Letters, letter) })
	}
}
