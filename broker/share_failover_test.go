package broker_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/share"
)

const stateTopic = "__share_group_state"

func startQueueCluster(t *testing.T, settings ...string) *cluster {
	return startCluster(t, 3, quickQueues(append(settings, "controlled.shutdown.enable=false", "auto.leader.rebalance.enable=false", "log.fsync=never")...)...)
}

// bounce takes a broker away without a hand-over, and brings it back once a topic has another leader.
func (c *cluster) bounce(id int32, topic string) {
	c.t.Helper()
	c.own[id] = []string{"listeners=" + c.running[id].Addr()} // or clients could lose track of all brokers
	c.stop(id)
	c.leaderOf(topic)
	c.restart(id)
	c.awaitInSync()
}

func TestVerdictsAndCountsOutliveTheLeaderAndTheCoordinator(t *testing.T) {
	c := startQueueCluster(t, "group.share.delivery.count.limit=4")
	jobs := c.assignedTopic("jobs", [][]int32{{1, 2, 3}})
	dlq := c.assignedTopic("dlq.jobs", [][]int32{{2, 3, 1}}, takesLetters)
	w := newWorker(jobs)
	w.configure("errors.deadletterqueue.topic.name=dlq.jobs")
	jobs.fill(4)
	w.want("0-3#1")
	w.wantAck("OK", "0 accept", "2 accept")

	stray := w.colleague(c.running[2])
	resp := call[*kmsg.ShareFetchResponse](stray.client, stray.pollOf(1))
	wantEqual(t, "a follower's answer", deliveriesIn(t, resp), "NOT_LEADER_FOR_PARTITION")
	wantEqual(t, "its hint", fmt.Sprint(resp.Topics[0].Partitions[0].CurrentLeader.LeaderID, resp.NodeEndpoints[0].NodeID), "1 1")
	c.awaitInSync()

	for _, want := range []string{"1#2 3#2", "1#3", "1#4"} {
		c.bounce(c.leaderOf("jobs"), "jobs")
		w = w.colleague(c.running[c.leaderOf("jobs")])
		w.wait()(want)
		if coordinator := c.leaderOf(stateTopic); want == "1#2 3#2" {
			if coordinator != c.leaderOf("jobs") {
				c.bounce(coordinator, stateTopic)
			}
			w.wantAck("OK", "3 accept")
		}
	}
	c.bounce(c.leaderOf("jobs"), "jobs")
	w = w.colleague(c.running[c.leaderOf("jobs")])
	w.want("")
	dlq.on(c.running[c.leaderOf(dlq.name)]).wantLetters("1#4:0")
}

func TestNothingIsToldThatCannotBeStored(t *testing.T) {
	c := startCluster(t, 2, quickQueues("share.coordinator.state.topic.replication.factor=1", "controlled.shutdown.enable=false", "log.fsync=never")...)
	first := newWorker(c.assignedTopic("first", [][]int32{{1}}))
	first.want("")
	coordinator := c.leaderOf(stateTopic)
	leader := 3 - coordinator
	w := newWorker(c.assignedTopic("jobs", [][]int32{{leader}}))
	w.fill(1, 1)
	w.wantFrom(w.pollOf(1), "0#1")
	c.stop(coordinator)
	w.want("ack:COORDINATOR_NOT_AVAILABLE", "0 accept")
	c.restart(coordinator)
	w.wait()("1#1")
}

func TestClientsWorkThroughAQueueWhileBrokersFail(t *testing.T) {
	const records, workers, attempts = 3000, 8, 10
	poisoned := func(offset int64) bool { return offset%500 == 7 }
	c := startQueueCluster(t, quickGroups(fmt.Sprint("group.share.delivery.count.limit=", attempts), "group.share.heartbeat.interval.ms=100", "group.share.min.heartbeat.interval.ms=1",
		"group.share.record.lock.duration.ms=2000")...)
	jobs := c.assignedTopic("jobs", [][]int32{{1, 2, 3}})
	dlq := c.assignedTopic("dlq.jobs", [][]int32{{2, 3, 1}}, takesLetters)
	group := newWorker(jobs)
	group.configure("errors.deadletterqueue.topic.name=dlq.jobs", "share.retry.backoff.ms=1")

	var mu sync.Mutex
	counts, confirmed := map[int64][]int32{}, map[int64]bool{}
	ctx, stop := context.WithCancel(t.Context())
	var working sync.WaitGroup
	defer working.Wait()
	defer stop()
	for range workers {
		var failed bool // guarded by mu
		client, err := kgo.NewClient(kgo.SeedBrokers(c.addrs()...), kgo.ShareGroup(group.group), kgo.ConsumeTopics("jobs"), kgo.ShareMaxRecords(20),
			kgo.MetadataMinAge(10*time.Millisecond), kgo.FetchMaxWait(100*time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }),
			kgo.ShareAckCallback(func(_ *kgo.Client, results kgo.ShareAckResults) {
				mu.Lock()
				defer mu.Unlock()
				failed = failed || !results.Ok()
			}))
		must(t, err)
		working.Go(func() {
			defer client.Close()
			for ctx.Err() == nil {
				polled := client.PollFetches(ctx).Records()
				mu.Lock()
				for _, r := range polled {
					if confirmed[r.Offset] || slices.Contains(counts[r.Offset], r.DeliveryCount()) || r.DeliveryCount() > attempts {
						t.Errorf("offset %d came for delivery %d after %v; accepted: %t", r.Offset, r.DeliveryCount(), counts[r.Offset], confirmed[r.Offset])
					}
					counts[r.Offset] = append(counts[r.Offset], r.DeliveryCount())
				}
				failed = false
				mu.Unlock()
				for _, r := range polled {
					r.Ack(map[bool]kgo.AckStatus{false: kgo.AckAccept, true: kgo.AckRelease}[poisoned(r.Offset)])
				}
				flushed := client.FlushAcks(ctx) == nil
				mu.Lock()
				for _, r := range polled {
					confirmed[r.Offset] = confirmed[r.Offset] || flushed && !failed && !poisoned(r.Offset)
				}
				mu.Unlock()
			}
		})
	}
	seen := func(n int) func() bool {
		return func() bool {
			mu.Lock()
			defer mu.Unlock()
			return len(counts) >= n
		}
	}
	for round, victim := range []string{"jobs", stateTopic, dlq.name} {
		jobs.on(c.running[c.leaderOf("jobs")]).fill(slices.Repeat([]int{10}, records/30)...)
		eventually(t, "the workers to be busy", seen(round*records/3+records/10))
		c.bounce(c.leaderOf(victim), victim)
	}
	eventually(t, "every record to be delivered", seen(records))

	dead := map[int]bool{}
	for n := 1; len(dead) < records/500; n++ { // a failover may repeat a letter
		letter := dlq.on(c.running[c.leaderOf(dlq.name)]).records(n)[n-1]
		offset, deliveries := numberIn(letter, share.HeaderOffset), numberIn(letter, share.HeaderDeliveryCount)
		if dead[offset] = true; !poisoned(int64(offset)) || deliveries != attempts {
			t.Errorf("offset %d died after %d deliveries", offset, deliveries)
		}
	}
}
