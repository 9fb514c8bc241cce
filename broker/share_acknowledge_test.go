package broker_test

import (
	"fmt"
	"testing"
	"time"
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
	w.wantAck("INVALID_RECORD_STATE", "0 release") // which is before the start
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

func TestVerdictOnARecordThatDiedMeanwhileIsRefused(t *testing.T) {
	b, w := newQueue(t)
	w.configure("share.record.lock.duration.ms=1")
	w.fill(1)
	w.want("0#1")
	w.configure("share.record.lock.duration.ms=600000")
	other := w.colleague(b)
	other.wait()("0#2")
	other.wantAck("OK", "0 reject")
	for _, late := range []string{"0 accept", "0 release", "0 reject"} {
		w.wantAck("INVALID_RECORD_STATE", late)
	}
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
