package broker_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestGroupsOutliveTheirCoordinator(t *testing.T) {
	c := startCluster(t, 3, quickGroups()...)
	find := func() (id int32) {
		eventually(t, "a coordinator that has loaded", func() bool {
			conn := c.dial(c.ids()[0])
			defer func() { _ = conn.Close() }()
			id = call[*kmsg.FindCoordinatorResponse](conn, &kmsg.FindCoordinatorRequest{}).NodeID
			return c.running[id] != nil && newGroup(t, c.running[id]).offsets(false) == ""
		})
		return id
	}
	first := find()
	classic, consumer, waiting := newGroup(t, c.running[first]), newGroup(t, c.running[first]), newGroup(t, c.running[first])
	tp := newTopic(classic.client, 2)
	c.awaitInSync()
	leader, follower := classic.joiner(), classic.staticJoiner("i")
	classic.form(leader, follower)
	classic.wantCommitAs(leader.join.MemberID, 2, tp, nil)
	a, b := consumer.beater("a", tp), consumer.beater("b", tp)
	a.want(a.beatOf(), "2 [0 1]")
	b.want(b.beatOf(), "3 []")
	a.want(a.beatOf(), "2 [0]")
	waiting.form(waiting.joiner())
	newcomer := waiting.joiner()
	newcomer.send(newcomer.join)
	waiting.await("PreparingRebalance", 2)

	c.stop(first)
	newcomer.joined(kerr.NotCoordinator)
	successor := c.running[find()]
	for _, m := range []*joiner{leader, follower} {
		m.testGroup = classic.on(successor)
		m.wantHeartbeat(nil)
		wantEqual(t, "assignment", m.wantSync(m.syncOf(), nil), m.join.MemberID)
	}
	wantEqual(t, "offsets", leader.offsets(false), "1")
	a.testGroup, b.testGroup = consumer.on(successor), consumer.on(successor)
	b.want(b.beatOf(), "3 []")
	a.want(a.ackOf(), "3 [0]")
	b.want(b.beatOf(), "3 [1]")
}

// TestConsumersShareATopic has franz-go consumers come and go. Each record must be read once.
func TestConsumersShareATopic(t *testing.T) {
	b := startCoordinator(t, "group.consumer.heartbeat.interval.ms=20")
	for name, options := range map[string][]kgo.Opt{
		"eager":       {kgo.Balancers(kgo.RangeBalancer())},
		"cooperative": {kgo.Balancers(kgo.CooperativeStickyBalancer())},
		"uniform":     {kgo.Balancers(kgo.StickyBalancer()), kgo.ServerSideBalancer()},
		"range":       {kgo.Balancers(kgo.RangeBalancer()), kgo.ServerSideBalancer()},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGroup(t, b)
			tp := newTopic(g.client, 4)
			var mu sync.Mutex
			owned := map[int]int{}
			note := func(member, sign int) func(context.Context, *kgo.Client, map[string][]int32) {
				return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
					mu.Lock()
					defer mu.Unlock()
					owned[member] += sign * len(partitions[tp.name])
				}
			}
			join := func(member int) *kgo.Client {
				cl, err := kgo.NewClient(append(options,
					kgo.SeedBrokers(b.Addr()), kgo.ConsumerGroup(g.id), kgo.ConsumeTopics(tp.name), kgo.DisableAutoCommit(),
					kgo.HeartbeatInterval(20*time.Millisecond), kgo.FetchMaxWait(20*time.Millisecond),
					kgo.OnPartitionsAssigned(note(member, 1)), kgo.OnPartitionsRevoked(note(member, -1)))...)
				must(t, err)
				t.Cleanup(cl.Close)
				return cl
			}
			round := func(value string, members map[int]*kgo.Client) {
				share := 4 / len(members)
				for member := range members {
					eventually(t, "an even share", func() bool {
						mu.Lock()
						defer mu.Unlock()
						return owned[member] == share
					})
				}
				tp.store(batchOf(value), batchOf(value), batchOf(value), batchOf(value))
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				for _, cl := range members {
					for read := 0; read < share; {
						fetches := cl.PollFetches(ctx)
						must(t, fetches.Err())
						fetches.EachRecord(func(r *kgo.Record) { wantEqual(t, "value", string(r.Value), value) })
						read += fetches.NumRecords()
					}
					must(t, cl.CommitUncommittedOffsets(ctx))
				}
			}
			first := join(0)
			round("alone", map[int]*kgo.Client{0: first})
			second := join(1)
			round("shared", map[int]*kgo.Client{0: first, 1: second})
			first.Close()
			round("left", map[int]*kgo.Client{1: second})
			wantEqual(t, "offsets", g.offsets(false), "3 3 3 3")
			if described := g.describeConsumer(); name == "uniform" || name == "range" {
				wantEqual(t, "assignor", described.AssignorName, name)
			}
		})
	}
}

// BenchmarkOffsetCommit commits one offset at a time on each of many connections.
func BenchmarkOffsetCommit(b *testing.B) {
	coordinator := startCoordinator(b, "offsets.topic.num.partitions=50", "log.journal.bytes=67108864")
	tp := newTopic(dial(b, coordinator), 1)
	b.SetParallelism(32)
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		c := dial(b, coordinator)
		req := testGroup{id: fmt.Sprint(c.LocalAddr())}.commitOf(tp, 1)
		for pb.Next() {
			wantEqual(b, "code", call[*kmsg.OffsetCommitResponse](c, req).Topics[0].Partitions[0].ErrorCode, 0)
		}
	})
}
