package broker_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestFetchAtEveryVersion(t *testing.T) {
	b := start(t)
	tp := newTopic(dial(t, b), 4)
	zstd := newTopic(tp.client, 1, "compression.type=zstd")
	zstd.store(batchOf("z"))
	large := strings.Repeat("x", 100<<10) // leaves as a file range
	tp.store(batchOf("a", "b"), batchOf(large))
	for version := range int16(19) {
		req, packed := tp.fetchOf(0, 0, 0, 1, 0), zstd.fetchOf(0)
		req.Version, packed.Version = version, version
		got := tp.fetch(req)
		if version < 4 {
			wantEqual(t, "old format", summary(t, got), fmt.Sprintf("0:%s 1:%[1]s 2:%[1]s 3:%[1]s 4:%[1]s", "UNSUPPORTED_VERSION"))
			continue
		}
		wantEqual(t, fmt.Sprint("v", version), summary(t, got), "0:[a b] 1:["+large+"] 2:[] 3:OFFSET_OUT_OF_RANGE 4:UNKNOWN_TOPIC_OR_PARTITION")
		wantEqual(t, "marks", fmt.Sprint(got[0].HighWatermark, got[0].LastStableOffset, got[3].HighWatermark, got[4].HighWatermark), "2 2 -1 -1")
		tp.wantFetched(packed, "0:[z]") // as in Kafka, also at versions from before zstd
	}
}

func TestFetchFromAnUnknownTopic(t *testing.T) {
	tp := topic{dial(t, start(t)), "no-such-topic", [16]byte{1}}
	req := tp.fetchOf(0)
	req.MaxWaitMillis = longPoll // an error does not wait
	tp.wantFetched(req, "0:UNKNOWN_TOPIC_ID")
	req.Version = 12
	tp.wantFetched(req, "0:UNKNOWN_TOPIC_OR_PARTITION")
}

func TestFetchReturnsTheWholeBatchThatHoldsTheOffset(t *testing.T) {
	tp := newTopic(dial(t, start(t)), 1)
	tp.store(batchOf("a", "b", "c"))
	tp.store(batchOf("d", "e"))
	for offset, want := range map[int64]string{-1: "OFFSET_OUT_OF_RANGE", 2: "[a b c d e]", 3: "[d e]", 4: "[d e]", 5: "[]", 6: "OFFSET_OUT_OF_RANGE"} {
		req := tp.fetchOf(offset)
		tp.wantFetched(req, "0:"+want)
		req.IsolationLevel = 1
		tp.wantFetched(req, "0:"+want)
	}
}

func TestFetchByteLimits(t *testing.T) {
	size := int32(len(batchOf("a")))
	tp := newTopic(dial(t, start(t, "fetch.max.bytes=1024")), 2)
	for _, value := range []string{"a", "b", "c"} {
		tp.store(batchOf(value), batchOf(value))
	}
	for _, test := range []struct {
		total, each int32
		want        string
	}{
		{0, 1000, "0:[a] 1:[]"}, // the first batch comes whatever the limits
		{1000, 0, "0:[a] 1:[]"},
		{-1, -1, "0:[a] 1:[]"},
		{1000, 2 * size, "0:[a b] 1:[a b]"},
		{4 * size, 1000, "0:[a b c] 1:[a]"},
		{1000, 2*size - 1, "0:[a] 1:[a]"},
	} {
		req := tp.fetchOf(0, 0)
		req.MaxBytes = test.total
		for i := range req.Topics[0].Partitions {
			req.Topics[0].Partitions[i].PartitionMaxBytes = test.each
		}
		tp.wantFetched(req, test.want)
	}
	tp.store(batchOf(strings.Repeat("x", 1024)))
	tp.wantFetched(tp.fetchOf(2), "0:[c]") // the broker's own limit
}

func TestLongPollTimesOut(t *testing.T) {
	tp := newTopic(dial(t, start(t)), 1)
	tp.store(batchOf("a"))
	for offset, want := range []string{"0:[a]", "0:[]"} {
		req, began := tp.fetchOf(int64(offset)), time.Now()
		req.MaxWaitMillis, req.MinBytes = 50, 1000
		tp.wantFetched(req, want)
		if waited := time.Since(began); waited < 50*time.Millisecond {
			t.Errorf("answered after %v, want 50ms", waited)
		}
	}
}

func TestLongPollWaitsForMinBytes(t *testing.T) {
	b := start(t)
	tp := newTopic(dial(t, b), 2)
	writer, req := tp.on(b), tp.fetchOf(0, 0)
	req.MinBytes = int32(3 * len(batchOf("a")))
	tp.park(req)
	writer.store(batchOf("a"), batchOf("b"))
	writer.store(batchOf("c"))
	tp.wantWoken(req, "0:[a c] 1:[b]")
}

func TestFetchThatNeedNotWait(t *testing.T) {
	tp := newTopic(dial(t, start(t)), 1)
	noMinimum, noPartitions, full := tp.fetchOf(0), tp.fetchOf(), tp.fetchOf(0)
	noMinimum.MaxWaitMillis, noPartitions.MaxWaitMillis, full.MaxWaitMillis = longPoll, longPoll, longPoll
	noMinimum.MinBytes = 0
	tp.wantFetched(noMinimum, "0:[]")
	tp.wantFetched(noPartitions, "")

	tp.store(batchOf("a"))
	tp.store(batchOf("b"))
	full.MinBytes, full.MaxBytes = 1000, 1
	tp.wantFetched(full, "0:[a]")
}

func TestReadersThatKeepUpMissNoWakeUp(t *testing.T) {
	const count = 300
	b := start(t)
	tp := newTopic(dial(t, b), 1)
	var readers sync.WaitGroup
	defer readers.Wait()
	for range 3 {
		plain, kept := tp.on(b), openFetchSession(tp.on(b), 0)
		readers.Go(func() { wantEqual(t, "records", len(plain.values(count)), count) })
		readers.Go(func() {
			for offset := 0; offset < count; {
				req := kept.next(int64(offset))
				req.MaxWaitMillis = longPoll
				offset += len(recordsIn(t, kept.fetch(req)[0].RecordBatches))
			}
		})
	}
	for range count {
		tp.store(batchOf("v"))
	}
}

func TestFetchOfManyPartitions(t *testing.T) {
	const count = 3000 // more than a loop decodes or reads
	tp := newTopic(dial(t, start(t)), count)
	tp.store(batchOf("a"))
	got := tp.fetch(tp.fetchOf(make([]int64, count)...))
	wantEqual(t, "partitions", len(got), count)
	wantEqual(t, "the first", summary(t, got[:2]), "0:[a] 1:[]")
}

func TestFetchChecksLeaderEpochs(t *testing.T) {
	tp := acrossRestarts(t)
	for known, want := range map[int32]*kerr.Error{-1: nil, 1: kerr.FencedLeaderEpoch, 2: nil, 3: kerr.UnknownLeaderEpoch} {
		req := tp.fetchOf(0)
		req.Topics[0].Partitions[0].CurrentLeaderEpoch = known
		wantAnswer(t, known, tp.fetch(req)[0].ErrorCode, want)
	}
	req := tp.fetchOf(2)
	req.Topics[0].Partitions[0].LastFetchedEpoch = 0
	tp.wantFetched(req, "0:[c]")
	req.Topics[0].Partitions[0].FetchOffset, req.MaxWaitMillis = 3, longPoll
	got := tp.fetch(req)[0].DivergingEpoch
	wantEqual(t, "diverging epoch and end", fmt.Sprint(got.Epoch, got.EndOffset), "0 2")
}
