package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

func TestDeadLettersHaveKafkasHeaders(t *testing.T) {
	b, w := newQueue(t, "group.share.delivery.count.limit=2")
	dlq := namedTopic(dial(t, b), "dlq.jobs", 1, takesLetters)
	w.configure("errors.deadletterqueue.topic.name=dlq.jobs")
	w.store(record.Build(record.BuildOptions{Codec: record.Zstd},
		record.Record{Timestamp: 1, Key: []byte("a"), Value: []byte("bad")}, record.Record{Timestamp: 1, Key: []byte("b"), Value: []byte("worse")}))
	w.want("0-1#1")
	w.want("1#2", "0-1 reject release")
	dlq.records(1)
	w.configure("errors.deadletterqueue.copy.record.enable=true")
	w.want("", "1 release")
	for i, want := range []string{
		`"" "" 0 1 Offset rejected by client.`, `"b" "worse" 1 2 Offset delivery count exceeded the threshold.`,
	} {
		letter, headers := dlq.records(2)[i], map[string]string{}
		for _, h := range letter.Headers {
			headers[strings.TrimPrefix(h.Key, "__dlq.errors.")] = string(h.Value)
		}
		wantEqual(t, "the letter", fmt.Sprintf("%q %q %s %s %s", letter.Key, letter.Value, headers["offset"], headers["delivery.count"], headers["message"]), want)
		wantEqual(t, "its origin", headers["group"]+headers["topic"]+headers["partition"], w.group+w.name+"0")
	}
}

func TestDeadLettersFitTheirTopicAndLeaveOutMarkers(t *testing.T) {
	b, w := newQueue(t, smallStateTopics...)
	dlq := namedTopic(dial(t, b), "dlq.small", 1, takesLetters, "max.message.bytes=2000")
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
	w.topic = namedTopic(dial(t, b), "dlq.loop", 1, takesLetters)
	w.configure("errors.deadletterqueue.topic.name=dlq.loop")
	w.fill(1)
	w.want("0#1")
	w.wantAck("OK", "0 reject")
	eventually(t, "the record to be finished", func() bool { return testGroup{w.client, t, b, w.group}.shareOffsets() == "1 0 {0 0 1}" })
	w.want("")
}

func TestRecordWaitsForItsDeadLetterThroughARestart(t *testing.T) {
	var log logBuffer
	settings := quickQueues("log.dirs=" + t.TempDir())
	b := startLogging(t, &log, settings...)
	tp := newTopic(dial(t, b), 1)
	tp.fill(1)
	closed := namedTopic(tp.client, "dlq.closed", 1)
	foreign := namedTopic(tp.client, "payments", 1, takesLetters)
	var workers []*worker
	for name, complaint := range map[string]string{
		"dlq.closed": "does not have errors.deadletterqueue.group.enable", "payments": "does not start with", "dlq.absent": "does not exist",
	} {
		w := newWorker(tp.on(b))
		w.configure("errors.deadletterqueue.topic.name=" + name)
		w.want("0#1")
		w.want("", "0 reject")
		eventually(t, complaint, func() bool { return log.logged(complaint) })
		workers = append(workers, w)
	}
	for _, refusing := range []topic{closed, foreign} {
		wantEqual(t, "letters in "+refusing.name, refusing.fetch(refusing.fetchOf(0))[0].HighWatermark, 0)
	}
	must(t, b.Close())

	b = start(t, append(settings, "errors.deadletterqueue.auto.create.topics.enable=true", "errors.deadletterqueue.topic.name.prefix=")...)
	dial(t, b).wantDone(editOf(ofTopic, closed.name, setTo("errors.deadletterqueue.group.enable", "true")))
	for _, w := range workers {
		w.colleague(b).want("")
	}
	closed.on(b).wantLetters("0#1:0")
	foreign.on(b).wantLetters("0#1:0")
	made := topic{client: dial(t, b), name: "dlq.absent"}
	eventually(t, "the topic to be created", func() bool {
		made.id = call[*kmsg.MetadataResponse](made.client, metadataFor(12, made.name)).Topics[0].TopicID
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
		wantEqual(t, name, outcomesOf(call[kmsg.Response](alice, editOf(ofGroup, "jobs", edit))), want)
		wantEqual(t, name, outcomesOf(call[kmsg.Response](alice, alterationOf(0, ofGroup, "jobs", settingToAlter{Name: edit.Name, Value: edit.Value}))), want)
	}
}
