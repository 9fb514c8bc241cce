package broker_test

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/wire/record"
)

func stamped(codec record.Codec, timestamps ...int64) record.Batch {
	var records []record.Record
	for _, timestamp := range timestamps {
		records = append(records, record.Record{Timestamp: timestamp})
	}
	return record.Build(record.BuildOptions{Codec: codec}, records...)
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
	answers := tp.listOffsets(req)
	wantEqual(t, "answers", len(answers), 4)
	for _, got := range answers {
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

func TestTxnListOffsetsStopsAtTheLastStableOffset(t *testing.T) {
	x := newTransactor(transactionalTopic(t, 1))
	want := func(isolation int8, timestamp, want int64) {
		t.Helper()
		req := x.offsetsOf(timestamp)
		req.IsolationLevel = isolation
		wantEqual(t, "offset", x.listOffsets(req)[0].Offset, want)
	}
	x.write(newProduce, 0, "a")
	want(0, -1, 1)
	want(0, 1, 0)
	want(1, -1, 0)
	want(1, 1, -1)
	x.end(newEnd, true)
	want(1, -1, 2)
	want(1, 1, 0)
}
