package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/share"
)

func TestARedriveTakesEffectOnceThoughItIsRepeatedAfterARestart(t *testing.T) {
	c := startCluster(t, 1, quickQueues()...)
	w := newWorker(newTopic(c.dial(1), 1))
	w.fill(2)
	w.want("0-1#1")
	w.wantAck("OK", "0-1 reject")
	w.wantRedrive("OK", 0, 1, 0)
	w.want("0#1")
	w.wantAck("OK", "0 accept")

	c.stop(1)
	c.restart(1)
	w = w.colleague(c.running[1])
	eventually(t, "the state to load", func() bool {
		return outcomesOf(call[kmsg.Response](w.client, &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: w.group}}})) == "OK"
	})
	w.wantRedrive("OK", 0, 1, 0)
	w.wantRedrive("INVALID_RECORD_STATE", 0, 2, 0, 1)
	w.wantRedrive("INVALID_REQUEST", 1, 1, 1)
	w.want("")
	w.wantRedrive("OK", 1, 2, 1)
	w.want("1#1")
}

func TestARedriveWaitsForARecordWhoseLetterIsUnderWay(t *testing.T) {
	_, w := newQueue(t)
	w.configure("errors.deadletterqueue.topic.name=dlq.missing")
	w.fill(1)
	w.want("0#1")
	w.wantAck("OK", "0 reject")
	w.wantRedrive("COORDINATOR_LOAD_IN_PROGRESS", 0, 1, 0)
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
