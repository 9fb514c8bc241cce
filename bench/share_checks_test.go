package bench

import (
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestLotsMustHoldEachRecordOnce(t *testing.T) {
	if err := checkLots([]lot{{0, 5, 9}, {1, 0, 0}, {0, 0, 4}}); err != nil {
		t.Error(err)
	}
	for name, lots := range map[string][]lot{"a gap": {{0, 0, 3}, {0, 5, 9}}, "an overlap": {{0, 0, 5}, {0, 5, 9}}, "a late start": {{0, 1, 3}}} {
		if checkLots(lots) == nil {
			t.Errorf("%s passes", name)
		}
	}
}

func TestShareWorkerWantsEachRecordSentAndNew(t *testing.T) {
	payload := newPayload(&Load{RecordBytes: 100, BatchBytes: 1000})
	type acquired = kmsg.ShareFetchResponseTopicPartitionAcquiredRecord
	for name, c := range map[string]struct {
		got   acquired
		sound bool
	}{
		"a whole batch":     {acquired{LastOffset: payload.count() - 1, DeliveryCount: 1}, true},
		"a second delivery": {acquired{LastOffset: 1, DeliveryCount: 2}, false},
		"more than is sent": {acquired{LastOffset: payload.count(), DeliveryCount: 1}, false},
	} {
		w := shareWorker{lane: lane{partitions: []int32{0}}, payload: payload}
		w.request.Topics = []kmsg.ShareFetchRequestTopic{{Partitions: make([]kmsg.ShareFetchRequestTopicPartition, 1)}}
		err := w.take(&kmsg.ShareFetchResponseTopicPartition{Records: payload.batch, AcquiredRecords: []acquired{c.got}}, new(atomic.Int64))
		if (err == nil) != c.sound {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
