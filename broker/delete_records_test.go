package broker_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestDeleteRecordsAtEveryVersion(t *testing.T) {
	b := start(t)
	atEveryVersion(t, kmsg.DeleteRecords, func(t *testing.T, version int16) {
		tp := newTopic(dial(t, b), 1)
		wantStart := func(offset int64, want *kerr.Error, start int64) {
			t.Helper()
			got := tp.deleteBefore(version, offset)
			wantAnswer(t, offset, got.ErrorCode, want)
			wantEqual(t, "start", got.LowWatermark, start)
		}
		wantStart(-1, nil, 0)
		tp.store(batchOf("a", "b"))
		tp.store(batchOf("c", "d"))
		wantStart(3, nil, 3)
		wantStart(1, nil, 3)
		wantStart(5, kerr.OffsetOutOfRange, -1)
		wantStart(-2, kerr.OffsetOutOfRange, -1)
		tp.wantFetched(tp.fetchOf(2), "0:OFFSET_OUT_OF_RANGE")
		tp.wantFetched(tp.fetchOf(3), "0:[c d]")
		wantEqual(t, "earliest, and first by time", fmt.Sprint(tp.offsetAt(-2).Offset, tp.offsetAt(0).Offset), "3 3")
		wantStart(-1, nil, 4)
		got := tp.produce(tp.produceOf(batchOf("e")))[0]
		wantEqual(t, "next offset and start", fmt.Sprint(got.BaseOffset, got.LogStartOffset), "4 4")
	})
}

func TestDeleteRecordsRefusals(t *testing.T) {
	tp := newTopic(dial(t, start(t)), 1, "cleanup.policy=compact")
	wantAnswer(t, "compacted", tp.deleteBefore(2, 0).ErrorCode, kerr.PolicyViolation)
	tp.name = "no-such-topic"
	wantAnswer(t, "unknown", tp.deleteBefore(2, 0).ErrorCode, kerr.UnknownTopicOrPartition)
}
