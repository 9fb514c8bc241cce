//go:build !race

// The race detector makes pools forget at random, so allocations are counted without it.

package broker_test

import (
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

const countedCalls = 500

// wantAllocations repeats a request, whose answers must be of one size, countedCalls and two times.
func (c *client) wantAllocations(req kmsg.Request, most float64) {
	c.t.Helper()
	c.send(req)
	first, err := c.frame()
	must(c.t, err)
	must(c.t, c.SetReadDeadline(time.Now().Add(patience)))
	frame, reply := new(kmsg.RequestFormatter).AppendRequest(nil, req, 0), make([]byte, 4+len(first))
	allocations := testing.AllocsPerRun(countedCalls, func() {
		_, err := c.Write(frame)
		must(c.t, err)
		_, err = io.ReadFull(c, reply)
		must(c.t, err)
	})
	if allocations > most {
		c.t.Errorf("%s v%d makes %v allocations, and may make %v", kmsg.NameForKey(req.Key()), req.GetVersion(), allocations, most)
	}
}

func TestWarmProduceDoesNotAllocate(t *testing.T) {
	c := dial(t, start(t, "log.journal.bytes=16777216"))
	for _, version := range []int16{7, 13} {
		for _, fsync := range []string{"fsync=never", "fsync=always"} {
			tp := newTopic(c, 2, fsync)
			values := slices.Repeat([]string{"value"}, 100)
			req := tp.produceOf(batchOf(values...), batchWith(record.BuildOptions{Codec: record.LZ4}, values...))
			req.Version = version
			c.wantAllocations(req, 0)
			wantEqual(t, "records", tp.offsetAt(-1).Offset, (countedCalls+2)*100)
		}
	}
}

func TestWarmProduceDoesNotAllocateForACLsOrQuotas(t *testing.T) {
	b := startSecured(t, "log.journal.bytes=16777216")
	x := newTransactor(newTopic(b.admin, 1, "fsync=never"))
	b.admin.putUser("alice")
	b.admin.grant("alice", "Write Topic topic-*", "Write TransactionalID txn-*")
	c, req := b.as("alice"), x.produceOf(batchOf("value"))
	for _, req.TransactionID = range []*string{nil, &x.txnID} {
		for _, req.Version = range []int16{7, 13} {
			c.wantAllocations(req, 0)
		}
	}
	b.admin.setQuota("user=alice", "producer_byte_rate", 1e12)
	c.wantAllocations(req, 0)
	wantEqual(t, "records", x.offsetAt(-1).Offset, 5*(countedCalls+2))
}

// A fetch allocates its request and its session, and nothing for each record or batch.
func TestFetchAllocationsDoNotGrowWithTheRecords(t *testing.T) {
	c := dial(t, start(t, "log.fsync=never"))
	for _, batches := range []int{1, 200} {
		tp := newTopic(c, 1)
		for range batches {
			tp.store(batchOf(strings.Repeat("v", 1000), "w"))
		}
		c.wantAllocations(tp.fetchOf(0), 13)
		wantEqual(t, "records", len(recordsIn(t, c.fetch(tp.fetchOf(0))[0].RecordBatches)), 2*batches)
	}
}

// Most of what is left is kmsg's request and response.
func TestCommitsAndHeartbeatsAllocateLittle(t *testing.T) {
	b := startCoordinator(t, "log.fsync=never")
	g, modern := newGroup(t, b), newGroup(t, b)
	tp, member := newTopic(g.client, 1), g.joiner()
	g.form(member)
	commit := g.commitOf(tp, 7)
	commit.MemberID, commit.Generation = member.join.MemberID, 1
	beater := modern.beater("m", tp)
	beater.beat(beater.beatOf())
	steady := beater.ackOf()

	g.wantAllocations(commit, 24)
	g.wantAllocations(&kmsg.HeartbeatRequest{Version: 4, Group: g.id, MemberID: member.join.MemberID, Generation: 1}, 10)
	g.wantAllocations(steady, 29)
	g.wantCommit(commit, nil)
	member.wantHeartbeat(nil)
	wantEqual(t, "error of the heartbeat", call[*kmsg.ConsumerGroupHeartbeatResponse](modern.client, steady).ErrorCode, 0)
}
