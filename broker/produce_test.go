package broker_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

func TestProduceAtEveryVersion(t *testing.T) {
	b := start(t)
	atEveryVersion(t, kmsg.Produce, func(t *testing.T, version int16) {
		tp := newTopic(dial(t, b), 1)
		tp.store(batchOf("a"))
		req := tp.produceOf(batchOf("b", "c"))
		req.Version = version
		got := tp.produce(req)[0]
		if version < 3 {
			wantProduced(t, "old format", got, kerr.UnsupportedForMessageFormat, -1)
			tp.wantFetched(tp.fetchOf(0), "0:[a]")
			return
		}
		wantProduced(t, "produce", got, nil, 1)
		wantEqual(t, "append time", got.LogAppendTime, -1)
		if version >= 5 {
			wantEqual(t, "log start", got.LogStartOffset, 0)
		}
		tp.wantFetched(tp.fetchOf(0), "0:[a b c]")

		req = tp.produceOf(batchWith(record.BuildOptions{Codec: record.Zstd}, "d"))
		if req.Version = version; version < 7 {
			wantProduced(t, "zstd", tp.produce(req)[0], kerr.UnsupportedCompressionType, -1)
		} else {
			wantProduced(t, "zstd", tp.produce(req)[0], nil, 3)
		}
	})
}

func TestAcknowledgedRecordsCanBeRead(t *testing.T) {
	c := dial(t, start(t))
	for _, fsync := range []string{"always", "interval", "never"} {
		tp := newTopic(c, 1, "fsync="+fsync)
		for offset := range int64(20) {
			req := tp.produceOf(batchOf("v"))
			// A timeout is for followers: it never cuts short the wait for the leader's disk.
			req.Acks, req.TimeoutMillis = []int16{1, -1}[offset%2], 0
			wantProduced(t, fsync, tp.produce(req)[0], nil, offset)
			tp.wantFetched(tp.fetchOf(offset), "0:[v]")
		}
	}
}

func TestProduceWithInvalidAcks(t *testing.T) {
	tp := newTopic(dial(t, start(t)), 1)
	for _, acks := range []int16{2, -2} {
		req := tp.produceOf(batchOf("v"))
		req.Acks = acks
		wantProduced(t, acks, tp.produce(req)[0], kerr.InvalidRequiredAcks, -1)
	}
	tp.wantFetched(tp.fetchOf(0), "0:[]")
}

func TestAcksZeroIsNeverAnswered(t *testing.T) {
	tp := newTopic(dial(t, start(t)), 1)
	silent := tp.produceOf(batchOf("a"))
	silent.Acks = 0
	tp.send(silent)
	wantProduced(t, "the next request", tp.produce(tp.produceOf(batchOf("b")))[0], nil, 1)
	wantEqual(t, "correlation id", tp.received, tp.sent)

	silent.Topics[0].Partitions[0].Partition = 9
	tp.send(silent)
	tp.wantClosed()
}

func TestAcksZeroOutlivesItsConnection(t *testing.T) {
	b := start(t)
	tp := newTopic(dial(t, b), 1)
	reader := tp.on(b)
	var want []string
	for i := range 2000 {
		want = append(want, fmt.Sprint(i))
		req := tp.produceOf(batchOf(want[i]))
		req.Acks = 0
		tp.send(req)
	}
	must(t, tp.Close())
	wantEqual(t, "values", fmt.Sprint(reader.values(len(want))), fmt.Sprint(want))
}

func TestProduceKeepsOrChangesTheCodec(t *testing.T) {
	c := dial(t, start(t))
	for _, setting := range []string{"producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"} {
		tp := newTopic(c, 1, "compression.type="+setting)
		for i, sent := range codecs {
			batch := batchWith(record.BuildOptions{Codec: sent}, "a", "b")
			batch.SetLeaderEpoch(99)
			tp.store(batch)
			got := tp.fetch(tp.fetchOf(int64(2 * i)))
			wantEqual(t, "records", summary(t, got), "0:[a b]")
			stored := record.Batch(got[0].RecordBatches)
			want, forced := record.ParseCodec(setting)
			if !forced {
				want = sent
				wantEqual(t, "stored bytes", string(stored[record.HeaderSize:]), string(batch[record.HeaderSize:]))
			}
			wantEqual(t, fmt.Sprint(sent, " to ", setting), stored.Codec(), want)
			wantEqual(t, "leader epoch", stored.LeaderEpoch(), 0)
		}
	}
}

func TestProduceWithLogAppendTime(t *testing.T) {
	tp := newTopic(dial(t, start(t)), 1, "message.timestamp.type=LogAppendTime")
	for i, codec := range codecs {
		before := time.Now().UnixMilli()
		stamp := tp.produce(tp.produceOf(record.Build(record.BuildOptions{Codec: codec}, record.Record{Timestamp: 5})))[0].LogAppendTime
		if after := time.Now().UnixMilli(); stamp < before || stamp > after {
			t.Errorf("%v: append time %d is outside %d to %d", codec, stamp, before, after)
		}
		wantEqual(t, "timestamp", recordsIn(t, tp.fetch(tp.fetchOf(int64(i)))[0].RecordBatches)[0].Timestamp, stamp)
	}
}

func sequenced(epoch int16, sequence int32, value string) record.Batch {
	return batchWith(record.BuildOptions{Producer: &record.Producer{ID: 7, Epoch: epoch, Sequence: sequence}}, value)
}

func TestIdempotentRetries(t *testing.T) {
	tp := newTopic(dial(t, start(t)), 1)
	steps := []struct {
		what   string
		batch  record.Batch
		want   *kerr.Error
		offset int64
	}{
		{"first", sequenced(0, 0, "a"), nil, 0},
		{"retry", sequenced(0, 0, "a"), nil, 0},
		{"gap", sequenced(0, 2, "x"), kerr.OutOfOrderSequenceNumber, -1},
		{"second", sequenced(0, 1, "b"), nil, 1},
		{"older retry", sequenced(0, 0, "a"), nil, 0},
		{"new epoch, not from 0", sequenced(1, 2, "x"), kerr.OutOfOrderSequenceNumber, -1},
		{"new epoch", sequenced(1, 0, "c"), nil, 2},
		{"old epoch", sequenced(0, 2, "x"), kerr.InvalidProducerEpoch, -1},
	}
	var requests []kmsg.Request
	for _, step := range steps {
		requests = append(requests, tp.produceOf(step.batch))
	}
	tp.send(requests...) // so the retries arrive before their originals are synced
	for i, step := range steps {
		wantProduced(t, step.what, receive[*kmsg.ProduceResponse](tp.client, requests[i]).Topics[0].Partitions[0], step.want, step.offset)
	}
	tp.wantFetched(tp.fetchOf(0), "0:[a b c]")
}

func TestIdempotentRetryAfterRestart(t *testing.T) {
	dir := "log.dirs=" + t.TempDir()
	b := start(t, dir)
	tp := newTopic(dial(t, b), 1)
	tp.store(sequenced(0, 0, "a"))
	tp.store(sequenced(0, 1, "b"))
	must(t, b.Close())

	tp = tp.on(start(t, dir))
	wantProduced(t, "retry", tp.produce(tp.produceOf(sequenced(0, 1, "b")))[0], nil, 1)
	wantProduced(t, "gap", tp.produce(tp.produceOf(sequenced(0, 3, "x")))[0], kerr.OutOfOrderSequenceNumber, -1)
	wantProduced(t, "next", tp.produce(tp.produceOf(sequenced(0, 2, "c")))[0], nil, 2)
	tp.wantFetched(tp.fetchOf(0), "0:[a b c]")
}

func TestBadBatchFailsOnlyItsPartition(t *testing.T) {
	corrupt, old := batchOf("x"), batchOf("x")
	corrupt[len(corrupt)-2] ^= 1
	old[16] = 1 // the magic byte
	b := start(t)
	for name, test := range map[string]struct {
		batch record.Batch
		want  *kerr.Error
	}{
		"wrong CRC":   {corrupt, kerr.CorruptMessage},
		"too large":   {batchOf(strings.Repeat("x", 2000)), kerr.MessageTooLarge},
		"cut short":   {batchOf("x")[:65], kerr.InvalidRecord},
		"two batches": {slices.Concat(batchOf("x"), batchOf("y")), kerr.InvalidRecord},
		"null":        {nil, kerr.InvalidRecord},
		"old format":  {old, kerr.InvalidRecord},
		"future":      {record.Build(record.BuildOptions{}, record.Record{Timestamp: 1 << 50}), kerr.InvalidTimestamp},
		"transactional": {
			batchWith(record.BuildOptions{Producer: &record.Producer{ID: 7}, Transactional: true}, "x"), kerr.TransactionalIDAuthorizationFailed,
		},
	} {
		t.Run(name, func(t *testing.T) {
			tp := newTopic(dial(t, b), 3, "max.message.bytes=1000")
			got := tp.produce(tp.produceOf(batchOf("a"), test.batch, batchOf("c")))
			wantProduced(t, "before", got[0], nil, 0)
			wantProduced(t, "bad", got[1], test.want, -1)
			wantProduced(t, "after", got[2], nil, 0)
			tp.wantFetched(tp.fetchOf(0, 0, 0), "0:[a] 1:[] 2:[c]")
		})
	}
}

func TestProduceNamesTheBadRecord(t *testing.T) {
	tp := newTopic(dial(t, start(t)), 1, "cleanup.policy=compact")
	got := tp.produce(tp.produceOf(record.Build(record.BuildOptions{}, record.Record{Key: []byte("k")}, record.Record{})))[0]
	wantProduced(t, "no key", got, kerr.InvalidRecord, -1)
	if len(got.ErrorRecords) != 1 || got.ErrorRecords[0].RelativeOffset != 1 || got.ErrorMessage == nil {
		t.Errorf("got %+v, want a message and record 1", got)
	}
}

func TestProduceToWhatIsNotThere(t *testing.T) {
	tp := newTopic(dial(t, start(t)), 1)
	wantProduced(t, "partition", tp.produce(tp.produceOf(batchOf("a"), batchOf("x")))[1], kerr.UnknownTopicOrPartition, -1)
	req := topic{tp.client, "no-such-topic", [16]byte{1}}.produceOf(batchOf("x"))
	wantProduced(t, "id", tp.produce(req)[0], kerr.UnknownTopicID, -1)
	req.Version = 12
	wantProduced(t, "name", tp.produce(req)[0], kerr.UnknownTopicOrPartition, -1)
}

func TestProduceNamingAPartitionTwice(t *testing.T) {
	tp := newTopic(dial(t, start(t)), 1)
	req := tp.produceOf(batchOf("a"), batchOf("b"))
	req.Topics[0].Partitions[1].Partition = 0
	wantEqual(t, "results", len(tp.produce(req)), 2)
	tp.wantFetched(tp.fetchOf(0), "0:[a b]")
}

func TestMinimumInSyncIsCappedByTheReplicas(t *testing.T) {
	tp := newTopic(dial(t, start(t)), 1, "min.insync.replicas=2")
	wantProduced(t, "acks=all", tp.produce(tp.produceOf(batchOf("a")))[0], nil, 0)
}

func TestBatchLargerThanASegment(t *testing.T) {
	tp := newTopic(dial(t, start(t)), 1, "segment.bytes=1048576", "max.message.bytes=2000000")
	wantProduced(t, "batch", tp.produce(tp.produceOf(batchOf(strings.Repeat("x", 1<<20))))[0], kerr.RecordListTooLarge, -1)
}

func TestWorkTooLargeForALoopKeepsItsOrder(t *testing.T) {
	tp := newTopic(dial(t, start(t)), 1, "max.message.bytes=20000000")
	want := []string{"a", strings.Repeat("z", 3<<20), "b", strings.Repeat("p", 9<<20), "c"}
	var requests []kmsg.Request
	for i, codec := range []record.Codec{record.None, record.Zstd, record.None, record.None, record.None} {
		requests = append(requests, tp.produceOf(batchWith(record.BuildOptions{Codec: codec}, want[i])))
	}
	tp.store(batchOf("first")) // opens the segment
	tp.send(requests...)
	for i, req := range requests {
		wantProduced(t, i, receive[*kmsg.ProduceResponse](tp.client, req).Topics[0].Partitions[0], nil, int64(1+i))
	}
	wantEqual(t, "values are equal", slices.Equal(tp.values(1 + len(want))[1:], want), true)
}
