package bench

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"net"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire"
	"github.com/weir-mq/weir/wire/record"
)

func TestConsumerRefusesWhatWasNotSent(t *testing.T) {
	p := newPayload(&Load{RecordBytes: 10, BatchBytes: 100})
	n := p.count()
	at := func(offset int64, codec record.Codec, records ...record.Record) []byte {
		batch := record.Build(record.BuildOptions{Codec: codec}, records...)
		batch.SetBaseOffset(offset)
		batch.SetLeaderEpoch(7)
		return batch
	}
	sent := func(offset int64) []byte { return at(offset, record.None, p.records...) }
	flipped := sent(0)
	flipped[len(flipped)-3] ^= 1

	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"as sent":          {slices.Concat(sent(0), sent(n)), ""},
		"cut at the limit": {slices.Concat(sent(0), sent(n)[:70]), ""},
		"compressed anew":  {at(0, record.Zstd, p.records...), ""},
		"batch lost":       {sent(n), "in place of 0"},
		"batch repeated":   {slices.Concat(sent(0), sent(0)), "got offset 0"},
		"batch invented":   {slices.Concat(sent(0), sent(n), sent(2*n)), "past offset"},
		"record lost":      {at(0, record.None, p.records[0]), "has 1 records"},
		"records swapped":  {at(0, record.None, p.records[1], p.records[0]), "not the one sent"},
		"bit flipped":      {flipped, "batch at offset 0"},
	} {
		t.Run(name, func(t *testing.T) {
			reader := consumer{lane: lane{partitions: []int32{0}}, payload: p}
			reader.seek(nil, map[int32]int64{0: 2 * n})
			wantError(t, reader.take(&kmsg.FetchResponseTopicPartition{RecordBatches: c.data}, func(int32, int64) {}), c.want)
		})
	}
}

func TestProducerRefusesWrongAnswers(t *testing.T) {
	type ack = kmsg.ProduceResponseTopicPartition
	answer := func(id int32, acks ...ack) []byte {
		return wire.AppendResponse(nil, id, &kmsg.ProduceResponse{Version: produceVersion, Topics: []kmsg.ProduceResponseTopic{{Partitions: acks}}})
	}
	for name, c := range map[string]struct {
		second []byte
		want   string
	}{
		"right":           {answer(1, ack{BaseOffset: 1}), ""},
		"error code":      {answer(1, ack{ErrorCode: kerr.CorruptMessage.Code}), "CORRUPT_MESSAGE"},
		"offset repeated": {answer(1, ack{BaseOffset: 0}), "out of turn"},
		"other partition": {answer(1, ack{Partition: 3, BaseOffset: 1}), "out of turn"},
		"no partition":    {answer(1), "does not list"},
		"out of order":    {answer(2, ack{BaseOffset: 1}), "in place of 1"},
		"huge frame":      {binary.BigEndian.AppendUint32(nil, 1<<31), "an answer of"},
		"hung up":         {nil, "EOF"},
	} {
		t.Run(name, func(t *testing.T) {
			socket, _ := net.Pipe()
			answers := &conn{socket: socket, reader: bufio.NewReader(bytes.NewReader(append(answer(0, ack{}), c.second...)))}
			p := newProducer(lane{answers, []int32{0}}, "t", newPayload(&Load{RecordBytes: 1}), 1)
			_, err := p.awaitAck()
			wantError(t, err, "")
			_, err = p.awaitAck()
			wantError(t, err, c.want)
		})
	}
}

func TestEndOffsetsMustMatchAcknowledgements(t *testing.T) {
	producers := []*producer{{tallies: map[int32]*tally{0: {records: 3}}}, {tallies: map[int32]*tally{0: {records: 4}}}}
	wantError(t, checkEnds(map[int32]int64{0: 7}, acknowledged(producers)), "")
	wantError(t, checkEnds(map[int32]int64{0: 6}, acknowledged(producers)), "7 records were acknowledged")
	wantError(t, checkEnds(map[int32]int64{0: 7, 1: 1}, acknowledged(producers)), "partition 1")
}
