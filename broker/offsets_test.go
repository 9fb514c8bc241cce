package broker_test

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

// offsetsOf asks partitions 0, 1 and so on about the given timestamps.
func (tp topic) offsetsOf(timestamps ...int64) *kmsg.ListOffsetsRequest {
	t := kmsg.ListOffsetsRequestTopic{Topic: tp.name}
	for i, timestamp := range timestamps {
		t.Partitions = append(t.Partitions, kmsg.ListOffsetsRequestTopicPartition{
			Partition: int32(i), Timestamp: timestamp, CurrentLeaderEpoch: -1, MaxNumOffsets: 1,
		})
	}
	return &kmsg.ListOffsetsRequest{Version: 11, ReplicaID: -1, TimeoutMillis: 30000, Topics: []kmsg.ListOffsetsRequestTopic{t}}
}

func (c *client) listOffsets(req *kmsg.ListOffsetsRequest) []kmsg.ListOffsetsResponseTopicPartition {
	c.t.Helper()
	return call[*kmsg.ListOffsetsResponse](c, req).Topics[0].Partitions
}

func (tp topic) offsetAt(timestamp int64) kmsg.ListOffsetsResponseTopicPartition {
	tp.t.Helper()
	return tp.listOffsets(tp.offsetsOf(timestamp))[0]
}

func (tp topic) deleteBefore(version int16, offset int64) kmsg.DeleteRecordsResponseTopicPartition {
	tp.t.Helper()
	t := kmsg.DeleteRecordsRequestTopic{Topic: tp.name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: offset}}}
	req := &kmsg.DeleteRecordsRequest{Version: version, TimeoutMillis: 30000, Topics: []kmsg.DeleteRecordsRequestTopic{t}}
	return call[*kmsg.DeleteRecordsResponse](tp.client, req).Topics[0].Partitions[0]
}

func stamped(codec record.Codec, timestamps ...int64) record.Batch {
	var records []record.Record
	for _, timestamp := range timestamps {
		records = append(records, record.Record{Timestamp: timestamp})
	}
	return record.Build(record.BuildOptions{Codec: codec}, records...)
}

// acrossRestarts returns a topic led under epoch 2, with a and b from epoch 0 and c from epoch 1.
func acrossRestarts(t *testing.T) topic {
	dir := "log.dirs=" + t.TempDir()
	b := start(t, dir)
	tp := newTopic(dial(t, b), 1)
	for _, batch := range []record.Batch{batchOf("a", "b"), batchOf("c")} {
		tp.store(batch)
		must(t, b.Close())
		b = start(t, dir)
		tp = tp.on(b)
	}
	return tp
}

func TestListOffsetsAtEveryVersion(t *testing.T) {
	tp := newTopic(dial(t, start(t)), 1, "retention.ms=-1")
	tp.store(stamped(record.None, 100, 300, 200))
	tp.store(stamped(record.Gzip, 400, 900, 500))
	for version := range int16(12) {
		for _, test := range []struct {
			ask, offset, timestamp int64
			since                  int16
		}{
			{-1, 6, -1, 0}, {-2, 0, -1, 0}, {-3, 4, 900, 7}, {-4, 0, -1, 8}, {-5, -1, -1, 9}, {-6, -1, -1, 11}, {-7, -1, -1, 99},
			{0, 0, 100, 0}, {200, 1, 300, 0}, {401, 4, 900, 0}, {900, 4, 900, 0}, {901, -1, -1, 0},
		} {
			req, what := tp.offsetsOf(test.ask), fmt.Sprintf("v%d at %d", version, test.ask)
			req.Version = version
			switch got := tp.listOffsets(req)[0]; {
			case version < test.since:
				wantAnswer(t, what, got.ErrorCode, kerr.UnsupportedVersion)
			case version > 0:
				wantEqual(t, what, fmt.Sprint(got.ErrorCode, got.Offset, got.Timestamp), fmt.Sprint(0, test.offset, test.timestamp))
			case test.offset < 0:
				wantEqual(t, what, len(got.OldStyleOffsets), 0)
			default:
				wantEqual(t, what, fmt.Sprint(got.OldStyleOffsets), fmt.Sprint([]int64{test.offset}))
			}
		}
	}
}

func TestListOffsetsOfAnEmptyPartition(t *testing.T) {
	tp := newTopic(dial(t, start(t)), 1)
	for ask, want := range map[int64]string{-1: "0 0 -1 0", -2: "0 0 -1 0", -3: "0 -1 -1 -1", 0: "0 -1 -1 -1"} {
		got := tp.offsetAt(ask)
		wantEqual(t, fmt.Sprint("at ", ask), fmt.Sprint(got.ErrorCode, got.Offset, got.Timestamp, got.LeaderEpoch), want)
	}
}

func TestListOffsetsRefusals(t *testing.T) {
	tp := newTopic(dial(t, start(t)), 2)
	req := tp.offsetsOf(-1, -1, -1, -2)
	req.Topics[0].Partitions[1].CurrentLeaderEpoch, req.Topics[0].Partitions[3].Partition = 5, 0
	want := []*kerr.Error{kerr.InvalidRequest, kerr.UnknownLeaderEpoch, kerr.UnknownTopicOrPartition}
	for _, got := range tp.listOffsets(req) {
		wantAnswer(t, got.Partition, got.ErrorCode, want[got.Partition])
		wantEqual(t, "offset", got.Offset, -1)
	}
}

func TestMissingMaxTimestampIsWorkedOut(t *testing.T) {
	tp := newTopic(dial(t, start(t)), 1, "retention.ms=-1")
	for i, codec := range codecs {
		highest := int64(1000 * (i + 1))
		batch := stamped(codec, highest-1, highest)
		copy(batch[35:], "\xff\xff\xff\xff\xff\xff\xff\xff")
		binary.BigEndian.PutUint32(batch[17:], crc32.Checksum(batch[21:], crc32.MakeTable(crc32.Castagnoli)))
		tp.store(batch)
		wantEqual(t, codec.String(), tp.offsetAt(highest).Offset, int64(2*i+1))
	}
}

func TestOffsetForLeaderEpochAfterRestarts(t *testing.T) {
	tp := acrossRestarts(t)
	ask := func(version int16, partition, epoch, known int32) string {
		got := call[*kmsg.OffsetForLeaderEpochResponse](tp.client, &kmsg.OffsetForLeaderEpochRequest{
			Version: version, ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
				Topic:      tp.name,
				Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{Partition: partition, LeaderEpoch: epoch, CurrentLeaderEpoch: known}},
			}},
		}).Topics[0].Partitions[0]
		return fmt.Sprintf("error %d, epoch %d ends at %d", got.ErrorCode, got.LeaderEpoch, got.EndOffset)
	}
	wantEqual(t, "v0", ask(0, 0, 0, -1), "error 0, epoch -1 ends at 2")
	for version := int16(1); version <= 4; version++ {
		for epoch, want := range map[int32]string{-1: "-1 ends at -1", 0: "0 ends at 2", 1: "1 ends at 3", 2: "2 ends at 3", 3: "-1 ends at -1"} {
			wantEqual(t, fmt.Sprint("epoch ", epoch), ask(version, 0, epoch, 2), "error 0, epoch "+want)
		}
	}
	wantEqual(t, "old leader", ask(4, 0, 0, 1), "error 74, epoch -1 ends at -1")
	wantEqual(t, "future leader", ask(4, 0, 0, 3), "error 75, epoch -1 ends at -1")
	wantEqual(t, "no partition", ask(4, 1, 0, -1), "error 3, epoch -1 ends at -1")
	wantEqual(t, "epochs of the ends", fmt.Sprint(tp.offsetAt(-2).LeaderEpoch, tp.offsetAt(-1).LeaderEpoch), "0 2")
}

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
		tp.wantFetched(tp.fetchOf(2), "0:error 1")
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
