package broker_test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/broker"
	"github.com/weir-mq/weir/coord/share"
	"github.com/weir-mq/weir/wire/record"
)

const takesLetters = "errors.deadletterqueue.group.enable=true"

// quickQueues keep all state in one partition, and allow any limits.
func quickQueues(settings ...string) []string {
	return append([]string{
		"share.coordinator.state.topic.num.partitions=1", "offsets.topic.num.partitions=1", "group.share.min.record.lock.duration.ms=1",
		"group.share.max.record.lock.duration.ms=3600000", "group.share.record.lock.duration.ms=3600000", "group.share.min.partition.max.record.locks=1",
	}, settings...)
}

// A worker is a member of a share group that works on partition 0 of its topic, by hand.
type worker struct {
	topic
	group, member string
	epoch         int32
}

// newQueue returns the first worker of a new group, on a new broker.
func newQueue(t *testing.T, settings ...string) (*broker.Broker, *worker) {
	t.Helper()
	b := start(t, quickQueues(settings...)...)
	return b, newWorker(newTopic(dial(t, b), 1))
}

// newWorker returns the first member of a new group, which starts at the earliest record.
func newWorker(tp topic) *worker {
	tp.t.Helper()
	w := &worker{topic: tp, group: "group-" + rand.Text(), member: rand.Text()}
	w.configure("share.auto.offset.reset=earliest")
	return w
}

// colleague returns another member of the group, with a connection of its own.
func (w *worker) colleague(b *broker.Broker) *worker {
	return &worker{topic: w.on(b), group: w.group, member: rand.Text()}
}

// configure gives the group key=value settings.
func (w *worker) configure(settings ...string) {
	w.t.Helper()
	var edits []settingEdit
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		edits = append(edits, setTo(name, value))
	}
	w.wantDone(editOf(ofGroup, w.group, edits...))
}

// acksOf reads "0-2 accept", or with a verdict for each offset "3-4 release reject".
func acksOf(acks []string) (batches []kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch) {
	for _, ack := range acks {
		var batch kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch
		words := strings.Fields(ack)
		if n, _ := fmt.Sscanf(words[0], "%d-%d", &batch.FirstOffset, &batch.LastOffset); n == 1 {
			batch.LastOffset = batch.FirstOffset
		}
		for _, word := range words[1:] {
			batch.AcknowledgeTypes = append(batch.AcknowledgeTypes, int8(slices.Index([]string{"gap", "accept", "release", "reject", "renew"}, word)))
		}
		batches = append(batches, batch)
	}
	return batches
}

// pollOf is the session's next ShareFetch, which does not wait for records.
func (w *worker) pollOf(records int32, acks ...string) *kmsg.ShareFetchRequest {
	w.epoch++
	return &kmsg.ShareFetchRequest{
		Version: 2, GroupID: &w.group, MemberID: &w.member, ShareSessionEpoch: w.epoch - 1, MinBytes: 1, MaxBytes: 1 << 20, MaxRecords: records, BatchSize: records,
		Topics: []kmsg.ShareFetchRequestTopic{{TopicID: w.id, Partitions: []kmsg.ShareFetchRequestTopicPartition{{AcknowledgementBatches: acksOf(acks)}}}},
	}
}

func (w *worker) ackOf(acks ...string) *kmsg.ShareAcknowledgeRequest {
	var p kmsg.ShareAcknowledgeRequestTopicPartition
	for _, batch := range acksOf(acks) {
		p.AcknowledgementBatches = append(p.AcknowledgementBatches, kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch(batch))
	}
	w.epoch++
	return &kmsg.ShareAcknowledgeRequest{
		Version: 2, GroupID: &w.group, MemberID: &w.member, ShareSessionEpoch: w.epoch - 1, IsRenewAck: strings.Contains(fmt.Sprint(acks), "renew"),
		Topics: []kmsg.ShareAcknowledgeRequestTopic{{TopicID: w.id, Partitions: []kmsg.ShareAcknowledgeRequestTopicPartition{p}}},
	}
}

// deliveriesIn says "0-2#1" for a first delivery of offsets 0 to 2, and names each error. It checks that the
// reply has the batches for those, in order.
func deliveriesIn(t testing.TB, resp *kmsg.ShareFetchResponse) string {
	t.Helper()
	var words []string
	name := func(prefix string, code int16) {
		if code != 0 {
			words = append(words, prefix+kerr.TypedErrorForCode(code).Message)
		}
	}
	name("", resp.ErrorCode)
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			name("", p.ErrorCode)
			name("ack:", p.AcknowledgeErrorCode)
			batches := batchesIn(t, p.Records)
			for i := 1; i < len(batches); i++ {
				if batches[i].BaseOffset() <= batches[i-1].LastOffset() {
					t.Fatalf("the batch at offset %d is out of order", batches[i].BaseOffset())
				}
			}
			for _, a := range p.AcquiredRecords {
				if !slices.ContainsFunc(batches, func(b record.Batch) bool { return b.BaseOffset() <= a.FirstOffset && a.FirstOffset <= b.LastOffset() }) ||
					batches[len(batches)-1].LastOffset() < a.LastOffset {
					t.Fatalf("the reply lacks batches for %+v", a)
				}
				words = append(words, strings.TrimPrefix(fmt.Sprintf("%d-%d#%d", a.FirstOffset, a.LastOffset, a.DeliveryCount), fmt.Sprint(a.LastOffset, "-")))
			}
		}
	}
	return strings.Join(words, " ")
}

func (w *worker) wantFrom(req *kmsg.ShareFetchRequest, want string) {
	w.t.Helper()
	wantEqual(w.t, "delivered", deliveriesIn(w.t, call[*kmsg.ShareFetchResponse](w.client, req)), want)
}

// want fetches whatever is there now.
func (w *worker) want(want string, acks ...string) {
	w.t.Helper()
	w.wantFrom(w.pollOf(500, acks...), want)
}

// wait sends a fetch that only a wake-up ends, and returns a function that checks the reply.
func (w *worker) wait(acks ...string) (want func(string)) {
	w.t.Helper()
	req := w.pollOf(500, acks...)
	req.MaxWaitMillis = longPoll
	w.deliver(req)
	return func(want string) {
		w.t.Helper()
		wantEqual(w.t, "delivered", deliveriesIn(w.t, receive[*kmsg.ShareFetchResponse](w.client, req)), want)
	}
}

// crowd has new members wait for records, and returns a function that checks the next reply that any of them gets.
func (w *worker) crowd(b *broker.Broker, members int) (wantNext func(string)) {
	w.t.Helper()
	replies := make(chan func() string, members)
	for range members {
		m := w.colleague(b)
		m.want("")
		m.wait()
		go func() {
			frame, err := m.frame()
			replies <- func() string {
				must(w.t, err)
				return deliveriesIn(w.t, answerIn[*kmsg.ShareFetchResponse](m.client, m.pollOf(1), frame))
			}
		}()
	}
	return func(want string) {
		w.t.Helper()
		wantEqual(w.t, "delivered", (<-replies)(), want)
	}
}

func (w *worker) wantAck(want string, acks ...string) {
	w.t.Helper()
	wantEqual(w.t, fmt.Sprint(acks), outcomesOf(call[kmsg.Response](w.client, w.ackOf(acks...))), want)
}

// leave closes the session.
func (w *worker) leave(acks ...string) {
	w.t.Helper()
	w.epoch = -1
	w.wantAck("OK", acks...)
}

func numberIn(letter record.Record, header string) int {
	n, _ := strconv.Atoi(string(letter.Headers[slices.IndexFunc(letter.Headers, func(h record.Header) bool { return h.Key == header })].Value))
	return n
}

// wantLetters takes each as "OFFSET#DELIVERIES:BYTES", with the size of its value.
func (tp topic) wantLetters(want ...string) {
	tp.t.Helper()
	var got []string
	for _, letter := range tp.records(len(want)) {
		got = append(got, fmt.Sprintf("%d#%d:%d", numberIn(letter, share.HeaderOffset), numberIn(letter, share.HeaderDeliveryCount), len(letter.Value)))
	}
	wantEqual(tp.t, "dead letters", fmt.Sprint(got), fmt.Sprint(want))
}

// wantRedrive sends the letters from one offset of the dead-letter topic up to another back.
func (w *worker) wantRedrive(want string, from, end int64, offsets ...int64) {
	w.t.Helper()
	req := share.RedriveRequest(w.group, share.Partition{Topic: w.id}, share.Redrive{From: from, Bookmark: share.Bookmark{End: end}}, offsets)
	req.Version = 2
	wantEqual(w.t, "redrive", outcomesOf(call[kmsg.Response](w.client, req)), want)
}
