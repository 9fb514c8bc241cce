package broker_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/share"
	"github.com/weir-mq/weir/wire/record"
)

func TestAcknowledgementsOfAPartitionStandOrFallTogether(t *testing.T) {
	b, w := newQueue(t)
	w.fill(4, 1)
	w.wantFrom(w.pollOf(4), "0-3#1")
	w.colleague(b).want("4#1")
	for want, cases := range map[string][][]string{
		"INVALID_RECORD_STATE": {{"0 release", "3-4 accept"}},
		"INVALID_REQUEST": {
			{"0 release", "5 accept"}, {"1 release", "0 accept"}, {"0-1 release", "1 accept"}, {"2-1 accept"}, {"0"}, {"0-2 release accept"}, {"0 unheard-of"},
		},
	} {
		for _, acks := range cases {
			w.wantAck(want, acks...)
		}
	}
	w.want("ack:INVALID_REQUEST", "0 renew") // without saying so
	w.want("", "0 accept", "2 accept")
	w.wantAck("OK", "0 release") // which is before the start
	w.wantAck("INVALID_RECORD_STATE", "2 release")
	w.want("1#2 3#2", "1 release", "3 release")
}

func TestLockThatRunsOutCountsAsAnAttemptUnlessItIsRenewed(t *testing.T) {
	b, w := newQueue(t)
	w.fill(2)
	w.want("0-1#1")
	other := w.colleague(b)
	other.want("")

	// Only the lock that is renewed gets the new duration, so only that one runs out.
	w.configure("share.record.lock.duration.ms=1")
	renewal := w.pollOf(0, "1 renew")
	renewal.IsRenewAck, renewal.MinBytes, renewal.MaxBytes = true, 0, 0
	w.wantFrom(renewal, "")
	for _, want := range []string{"1#2", "1#3", "1#4", "1#5"} {
		other.wait()(want)
	}
	w.wantAck("INVALID_RECORD_STATE", "1 accept")
	w.configure("share.renew.acknowledge.enable=false")
	w.wantAck("INVALID_RECORD_STATE", "0 renew")
	w.want("", "0 accept")
}

func TestBackoffDoublesAndHoldsUpNothing(t *testing.T) {
	_, w := newQueue(t, "group.share.partition.max.record.locks=1")
	w.configure("share.retry.backoff.ms=40")
	w.fill(1)
	w.want("0#1")
	for count, wait := 2, 40*time.Millisecond; count <= 4; count, wait = count+1, 2*wait {
		released := time.Now()
		if w.wait("0 release")(fmt.Sprint("0#", count)); time.Since(released) < wait {
			t.Errorf("delivery %d came after %v", count, time.Since(released))
		}
	}
	w.configure("share.retry.backoff.ms=600000")
	w.fill(1, 1, 1)
	w.want("1#1", "0 release")
	w.want("2#1", "1 release")
	w.want("3#1", "2 accept")
	w.want("", "3 accept")
}

func TestDeadLettersHaveKafkasHeaders(t *testing.T) {
	b, w := newQueue(t, "group.share.delivery.count.limit=2")
	dlq := dial(t, b).letterTopic("dlq.jobs", takesLetters)
	w.configure("errors.deadletterqueue.topic.name=dlq.jobs")
	w.store(record.Build(record.BuildOptions{Codec: record.Zstd},
		record.Record{Timestamp: 1, Key: []byte("a"), Value: []byte("bad")}, record.Record{Timestamp: 1, Key: []byte("b"), Value: []byte("worse")}))
	w.want("0-1#1")
	w.want("1#2", "0-1 reject release")
	dlq.letters(1)
	w.configure("errors.deadletterqueue.copy.record.enable=true")
	w.want("", "1 release")
	for i, want := range []string{
		`"" "" 0 1 Offset rejected by client.`, `"b" "worse" 1 2 Offset delivery count exceeded the threshold.`,
	} {
		letter, headers := dlq.letters(2)[i], map[string]string{}
		for _, h := range letter.Headers {
			headers[strings.TrimPrefix(h.Key, "__dlq.errors.")] = string(h.Value)
		}
		wantEqual(t, "the letter", fmt.Sprintf("%q %q %s %s %s", letter.Key, letter.Value, headers["offset"], headers["delivery.count"], headers["message"]), want)
		wantEqual(t, "its origin", headers["group"]+headers["topic"]+headers["partition"], w.group+w.name+"0")
	}
}

func TestDeadLettersFitTheirTopicAndLeaveOutMarkers(t *testing.T) {
	b, w := newQueue(t, smallStateTopics...)
	dlq := dial(t, b).letterTopic("dlq.small", takesLetters, "max.message.bytes=2000")
	w.configure("errors.deadletterqueue.topic.name=dlq.small", "errors.deadletterqueue.copy.record.enable=true")
	w.store(batchOf(strings.Repeat("x", 1000), strings.Repeat("x", 3000), strings.Repeat("x", 1001)))
	x := newTransactor(w.on(b))
	x.add(0)
	x.write(oldProduce, 0, "sure")
	x.end(oldEnd, true)
	w.fill(1)
	w.want("0-5#1")
	w.wantAck("OK", "0-5 reject")
	dlq.wantLetters("0#1:1000", "1#1:0", "2#1:1001", "3#1:4", "5#1:3")
}

func TestDeadLetterGetsNoLetterOfItsOwn(t *testing.T) {
	b, w := newQueue(t)
	w.topic = dial(t, b).letterTopic("dlq.loop", takesLetters)
	w.configure("errors.deadletterqueue.topic.name=dlq.loop")
	w.fill(1)
	w.want("0#1")
	w.wantAck("OK", "0 reject")
	awaitGroups(t, "the record to be finished", func() bool { return outcomesOf(call[kmsg.Response](w.client, w.ackOf("0 accept"))) == "OK" })
	w.want("")
}

// A journal is a broker's log.
type journal struct {
	sync.Mutex
	text strings.Builder
}

func (j *journal) Write(line []byte) (int, error) {
	j.Lock()
	defer j.Unlock()
	return j.text.Write(line)
}

func (j *journal) await(t *testing.T, text string) {
	t.Helper()
	awaitGroups(t, text, func() bool {
		j.Lock()
		defer j.Unlock()
		return strings.Contains(j.text.String(), text)
	})
}

func TestRecordWaitsForItsDeadLetterThroughARestart(t *testing.T) {
	var log journal
	settings := quickQueues("log.dirs=" + t.TempDir())
	b := startLogging(t, &log, settings...)
	tp := newTopic(dial(t, b), 1)
	tp.fill(1)
	closed := tp.letterTopic("dlq.closed")
	foreign := tp.letterTopic("payments", takesLetters)
	var workers []*worker
	for name, complaint := range map[string]string{
		"dlq.closed": "does not have errors.deadletterqueue.group.enable", "payments": "does not start with", "dlq.absent": "does not exist",
	} {
		w := newWorker(tp.on(b))
		w.configure("errors.deadletterqueue.topic.name=" + name)
		w.want("0#1")
		w.want("", "0 reject")
		log.await(t, complaint)
		workers = append(workers, w)
	}
	for _, refusing := range []topic{closed, foreign} {
		wantEqual(t, "letters in "+refusing.name, refusing.fetch(refusing.fetchOf(0))[0].HighWatermark, 0)
	}
	must(t, b.Close())

	b = start(t, append(settings, "errors.deadletterqueue.auto.create.topics.enable=true", "errors.deadletterqueue.topic.name.prefix=")...)
	dial(t, b).wantDone(editOf(kmsg.ConfigResourceTypeTopic, closed.name, setTo("errors.deadletterqueue.group.enable", "true")))
	for _, w := range workers {
		w.colleague(b).want("")
	}
	closed.on(b).wantLetters("0#1:0")
	foreign.on(b).wantLetters("0#1:0")
	made := topic{client: dial(t, b), name: "dlq.absent"}
	awaitGroups(t, "the topic to be created", func() bool {
		made.id = call[*kmsg.MetadataResponse](made.client, &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: &made.name}}}).Topics[0].TopicID
		return made.id != [16]byte{}
	})
	made.wantLetters("0#1:0")
}

func TestNamingADeadLetterTopicTakesTheRightToWriteToIt(t *testing.T) {
	b := startSecured(t)
	b.admin.putUser("alice")
	b.admin.grant("alice", "AlterConfigs Group jobs", "Write Topic dlq.mine")
	alice := b.as("alice")
	for name, want := range map[string]string{"dlq.mine": "OK", "": "OK", "dlq.theirs": "TOPIC_AUTHORIZATION_FAILED"} {
		edit := setTo("errors.deadletterqueue.topic.name", " "+name) // which is trimmed
		wantEqual(t, name, outcomesOf(call[kmsg.Response](alice, editOf(kmsg.ConfigResourceTypeGroupConfig, "jobs", edit))), want)
		wantEqual(t, name, outcomesOf(call[kmsg.Response](alice, &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: "jobs", Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: edit.Name, Value: edit.Value}},
		}}})), want)
	}
}

func TestRedriveReturnsRecordsToOneGroup(t *testing.T) {
	b, w := newQueue(t)
	other, operator := newWorker(w.on(b)), w.colleague(b)
	w.fill(4)
	other.want("0-3#1")
	w.want("0-3#1")
	w.wantAck("OK", "0-2 reject accept reject")
	reply := w.wait()
	operator.wantRedrive("OK", 0, 5, 2, 0, 0, 3, 9)
	reply("0#1 2#1")
	other.want("", "0-3 accept")
	w.wantAck("OK", "0 accept", "2-3 accept")

	inSession := w.ackOf("0 accept")
	inSession.Topics = share.RedriveRequest(w.group, share.Partition{Topic: w.id}, share.Redrive{}, []int64{0}).Topics
	wantEqual(t, "a redrive in a session", outcomesOf(call[kmsg.Response](w.client, inSession)), "INVALID_REQUEST")
}
