package broker_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

func TestShareFetchGivesEachRecordToOneMember(t *testing.T) {
	b, one := newQueue(t)
	two := one.colleague(b)
	one.fill(3, 3, 3, 3)
	one.wantFrom(one.pollOf(4), "0-5#1") // whole batches
	strict := two.pollOf(4)
	strict.ShareAcquireMode = 1
	two.wantFrom(strict, "6-9#1")
	old := one.pollOf(500, "0-2 accept", "3-5 release accept reject")
	old.Version = 1
	one.wantFrom(old, "3#2 10-11#1")
	two.want("", "6-9 accept")

	other := newWorker(one.on(b))
	small := other.pollOf(500)
	small.MaxBytes = 1
	other.wantFrom(small, "0-2#1")
}

func TestShareFetchSendsScatteredRecordsFromTheirFiles(t *testing.T) {
	_, w := newQueue(t)
	for range 5 {
		w.store(batchOf(strings.Repeat("x", 40_000), "job"))
	}
	w.want("0-9#1")
	resp := call[*kmsg.ShareFetchResponse](w.client, w.pollOf(500, "0 accept", "1 release", "2-7 accept", "8 release"))
	wantEqual(t, "delivered", deliveriesIn(t, resp), "1#2 8#2")
	wantEqual(t, "records in the reply", len(recordsIn(t, resp.Topics[0].Partitions[0].Records)), 4)
	wantEqual(t, "the lock's duration", resp.AcquisitionLockTimeoutMillis, 3600000)
}

func TestShareFetchTakesPartitionsInTurn(t *testing.T) {
	w := newWorker(newTopic(dial(t, start(t, quickQueues()...)), 3))
	for range 2 {
		w.store(batchOf("a"), batchOf("b"), batchOf("c"))
	}
	first, served := w.pollOf(1), map[int32]int{}
	first.Topics[0].Partitions = []kmsg.ShareFetchRequestTopicPartition{{Partition: 0}, {Partition: 1}, {Partition: 2}}
	for req := first; w.epoch <= 3; req.Topics = nil {
		for _, p := range call[*kmsg.ShareFetchResponse](w.client, req).Topics[0].Partitions {
			served[p.Partition] += len(p.AcquiredRecords)
		}
		req = w.pollOf(1)
	}
	wantEqual(t, "records by partition", fmt.Sprint(served), "map[0:1 1:1 2:1]")

	w.epoch--
	forgetting := w.pollOf(500)
	forgetting.Topics, forgetting.ForgottenTopicsData = nil, []kmsg.ShareFetchRequestForgottenTopicsData{{TopicID: w.id, Partitions: []int32{0, 1}}}
	w.wantFrom(forgetting, "1#1")
	w.wantAck("OK", "0 accept") // of a partition that is forgotten
}

func TestWaitingShareFetchesAreWokenByCommits(t *testing.T) {
	b, w := newQueue(t)
	w.want("")
	wantNext := w.crowd(b, 3)
	w.fill(1)
	wantNext("0#1")
	w.fill(2)
	wantNext("1-2#1")
	w.store(batchOf(make([]string, 10_600)...)) // more than one member may have, even of one batch
	wantNext("3-10502#1")
}

func TestLocksBoundWhatIsInFlight(t *testing.T) {
	b, w := newQueue(t, "group.share.partition.max.record.locks=2")
	w.fill(1, 1, 1, 1, 1)
	w.want("0-1#1")
	w.wait()("") // since its own acknowledgements may be waiting for the connection
	wantNext := w.crowd(b, 2)
	w.wantAck("OK", "1 accept") // though the first is still in flight
	wantNext("2#1")
	w.wantAck("OK", "0 release")
	wantNext("0#2")
}

func TestOneCommitWakesAsManyMembersAsItCanFeed(t *testing.T) {
	b, w := newQueue(t)
	var workers []*worker
	var requests []*kmsg.ShareFetchRequest
	for range 20 {
		next := w.colleague(b)
		next.want("")
		req := next.pollOf(1)
		req.ShareAcquireMode, req.MaxWaitMillis = 1, longPoll
		next.send(req)
		workers, requests = append(workers, next), append(requests, req)
	}
	w.fill(20)
	got := map[string]bool{}
	for i, next := range workers {
		got[deliveriesIn(t, receive[*kmsg.ShareFetchResponse](next.client, requests[i]))] = true
	}
	for offset := range workers {
		wantEqual(t, fmt.Sprint("offset ", offset, " is delivered alone"), got[fmt.Sprint(offset, "#1")], true)
	}
}

func TestShareSessions(t *testing.T) {
	b, w := newQueue(t, "group.share.max.share.sessions=2")
	w.fill(2)
	w.wantAck("INVALID_SHARE_SESSION_EPOCH", "0 accept")
	w.want("SHARE_SESSION_NOT_FOUND")
	w.epoch = 0
	w.want("INVALID_REQUEST", "0 accept")
	w.epoch = 0
	w.want("0-1#1")
	w.epoch++
	w.want("INVALID_SHARE_SESSION_EPOCH")

	// A member that starts again on a new connection keeps its records.
	old := w.client
	w.topic, w.epoch = w.on(b), 0
	w.want("")
	must(t, old.Close())
	second, third := w.colleague(b), w.colleague(b)
	second.want("")
	third.want("SHARE_SESSION_LIMIT_REACHED")
	second.configure("share.retry.backoff.ms=600000")
	w.leave("0 accept")
	w.epoch = 2
	w.want("SHARE_SESSION_NOT_FOUND")
	third.epoch = 0
	third.want("1#2") // with no back-off, after a goodbye
	second.configure("share.retry.backoff.ms=0")

	reply := second.wait()
	must(t, third.Close())
	reply("1#3")
}

func TestShareFetchRefusals(t *testing.T) {
	b, w := newQueue(t)
	for _, c := range []struct {
		change func(*kmsg.ShareFetchRequest)
		want   string
	}{
		{func(r *kmsg.ShareFetchRequest) { r.Version = 0 }, "UNSUPPORTED_VERSION"},
		{func(r *kmsg.ShareFetchRequest) { r.GroupID = nil }, "INVALID_REQUEST"},
		{func(r *kmsg.ShareFetchRequest) { r.MemberID = new(strings.Repeat("m", 37)) }, "INVALID_REQUEST"},
		{func(r *kmsg.ShareFetchRequest) { r.IsRenewAck = true }, "INVALID_REQUEST"},
		{func(r *kmsg.ShareFetchRequest) { r.ShareAcquireMode = 2 }, "INVALID_REQUEST"},
		{func(r *kmsg.ShareFetchRequest) { r.Topics[0].TopicID = [16]byte{1} }, "UNKNOWN_TOPIC_ID"},
		{func(r *kmsg.ShareFetchRequest) { r.Topics[0].Partitions[0].Partition = 1 }, "UNKNOWN_TOPIC_OR_PARTITION"},
		{func(r *kmsg.ShareFetchRequest) {
			for i := range int32(50_001) {
				r.Topics[0].Partitions = append(r.Topics[0].Partitions, kmsg.ShareFetchRequestTopicPartition{Partition: i})
			}
		}, "SHARE_SESSION_LIMIT_REACHED"},
	} {
		next := w.colleague(b)
		req := next.pollOf(1)
		req.MaxWaitMillis = longPoll
		c.change(req)
		next.wantFrom(req, c.want)
	}

	w.want("")
	w.wait()
	w.on(b).delete()
	resp := receive[*kmsg.ShareFetchResponse](w.client, w.pollOf(1))
	if got := deliveriesIn(t, resp); got != "UNKNOWN_TOPIC_ID" && got != "NOT_LEADER_FOR_PARTITION" {
		t.Errorf("a fetch whose topic was deleted got %q", got)
	}
}

func TestShareAutoOffsetReset(t *testing.T) {
	b, w := newQueue(t)
	w.store(record.Build(record.BuildOptions{}, record.Record{Timestamp: time.Now().Add(-2 * time.Hour).UnixMilli()}))
	w.store(record.Build(record.BuildOptions{}, record.Record{Timestamp: time.Now().Add(-time.Minute).UnixMilli()}))
	var workers []*worker
	for reset, want := range map[string]string{"earliest": "0-1#1", "by_duration:PT1H": "1#1", "by_duration:PT0S": "", "latest": ""} {
		next := newWorker(w.on(b))
		next.configure("share.auto.offset.reset=" + reset)
		next.want(want)
		workers = append(workers, next)
	}
	w.fill(1)
	for _, next := range workers {
		next.want("2#1")
	}
}

func TestShareGroupFollowsTheLogsStart(t *testing.T) {
	_, w := newQueue(t)
	w.fill(2, 2, 2, 2)
	w.wantFrom(w.pollOf(2), "0-1#1")
	w.wantAck("OK", "0 release")
	wantAnswer(t, "deletion", w.deleteBefore(0, 5).ErrorCode, nil)
	w.want("5-7#1")
	w.want("", "1 release")
	w.wantRedrive("OK", 0, 1, 4)
	w.want("")
}

func TestShareFetchReadsCommittedRecordsIfTheGroupSaysSo(t *testing.T) {
	b, w := newQueue(t, smallStateTopics...)
	dirty := newWorker(w.on(b))
	w.configure("share.isolation.level=read_committed")
	x := newTransactor(w.on(b))
	x.add(0)
	x.write(oldProduce, 0, "aborted")
	w.fill(1)
	x.write(oldProduce, 1, strings.Repeat("aborted", 5000))
	w.want("")
	reply := w.wait()
	x = x.end(oldEnd, false)
	reply("1#1")
	x.add(0)
	x.write(oldProduce, 2, "committed")
	w.want("")
	x.end(oldEnd, true)
	w.want("4-5#1")
	w.want("", "1 accept", "4-5 accept gap")
	dirty.want("0-5#1")
}

func TestShareFetchIsHeldToItsQuota(t *testing.T) {
	_, w := newQueue(t)
	w.store(batchOf(strings.Repeat("x", 500_000)))
	w.setQuota("client-id", "consumer_byte_rate", 10_000)
	resp := call[*kmsg.ShareFetchResponse](w.client, w.pollOf(1))
	if got := deliveriesIn(t, resp); got != "0#1" || resp.ThrottleMillis == 0 {
		t.Errorf("got %q with a pause of %d ms", got, resp.ThrottleMillis)
	}
}

func TestShareFetchEndsWhenTheRightToReadDoes(t *testing.T) {
	b := startSecured(t, quickQueues()...)
	b.admin.putUser("alice")
	b.admin.grant("alice", "Read Group group-*", "Read Topic topic-*")
	tp := newTopic(b.admin, 1)
	w := newWorker(tp)
	w.client = b.as("alice")
	tp.fill(1)
	w.want("0#1")
	b.admin.regrant("alice", "Read Group group-*")
	tp.fill(1)
	w.want("TOPIC_AUTHORIZATION_FAILED ack:TOPIC_AUTHORIZATION_FAILED", "0 accept")
}

func TestShareFetchLeavesNoStateWithoutAShareGroup(t *testing.T) {
	b := startCoordinator(t, quickQueues()...)
	w := newWorker(newTopic(dial(t, b), 1))
	g := testGroup{dial(t, b), t, b, w.group}
	w.fill(1)
	w.want("0#1") // though it has not joined
	w.leave("0 accept")
	g.wantDeletion(nil)
	wantEqual(t, "after deleting the group", g.shareOffsets(), "")

	consumers := newGroup(t, b)
	consumers.wantCommit(consumers.commitOf(w.topic, 1), nil)
	w = w.colleague(b)
	w.group = consumers.id
	w.want("GROUP_ID_NOT_FOUND")
	wantEqual(t, "a consumer group's share offsets", consumers.shareOffsets(), "")
}
