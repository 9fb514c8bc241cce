package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/share"
)

// wantRedrive sends the letters from one offset of the dead-letter topic up to another back.
func (w *worker) wantRedrive(want string, from, end int64, offsets ...int64) {
	w.t.Helper()
	req := share.RedriveRequest(w.group, share.Partition{Topic: w.id}, share.Redrive{From: from, Bookmark: share.Bookmark{End: end}}, offsets)
	req.Version = 2
	wantEqual(w.t, "redrive", outcomesOf(call[kmsg.Response](w.client, req)), want)
}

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
	c.until("the state to load", func() bool {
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
