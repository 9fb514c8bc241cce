package bench

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire"
	"github.com/weir-mq/weir/wire/record"
)

// wantError checks that err has the text, or is nil for none.
func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want %q", err, text)
	}
}

func TestPayloadFillsItsBatchWithoutExceedingIt(t *testing.T) {
	for _, batchBytes := range []int{1 << 10, 16 << 10, 1 << 20} {
		p := newPayload(&Load{RecordBytes: 100, BatchBytes: batchBytes})
		if room := batchBytes - len(p.batch); room < 0 || room > 111 {
			t.Errorf("a batch of at most %d bytes has %d", batchBytes, len(p.batch))
		}
	}
	if p := newPayload(&Load{RecordBytes: 100}); p.count() != 1 {
		t.Errorf("the smallest batch has %d records", p.count())
	}
}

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

func TestDealLeavesNoConnectionOrPartitionIdle(t *testing.T) {
	for n, want := range map[int][][]int32{2: {{0, 2}, {1}}, 4: {{0}, {1}, {2}, {0}}} {
		if got := deal([]int32{0, 1, 2}, n); !reflect.DeepEqual(got, want) {
			t.Errorf("%d connections got %v, want %v", n, got, want)
		}
	}
}

func TestALateBatchIsTimedFromWhenItWasDue(t *testing.T) {
	near, far := net.Pipe()
	go func() { _, _ = io.Copy(io.Discard, far) }()
	defer func() { wantError(t, near.Close(), "") }()
	s := schedule{start: time.Now().Add(-time.Hour), interval: time.Minute, partitions: 2, batches: 3}
	p := &pacedProducer{
		newProducer(lane{&conn{socket: near}, []int32{0, 1}}, "t", newPayload(&Load{RecordBytes: 1}), 1),
		make(chan struct{}, inFlight), make(chan time.Time, inFlight),
	}
	wantError(t, s.send(t.Context(), map[int32]*pacedProducer{0: p, 1: p}), "")
	for i := range s.batches {
		if due := <-p.dues; due.Sub(s.start).Minutes() != float64(i) {
			t.Errorf("batch %d is timed from %v after the start", i, due.Sub(s.start))
		}
	}
	if s.share(0) != 2 || s.share(1) != 1 {
		t.Errorf("the partitions expect %d and %d batches, want 2 and 1", s.share(0), s.share(1))
	}
}

func TestMeterFindsTheSlowestWholeWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m meter
		done := make(chan error)
		for i, batches := range []int64{500, 50, 1000, 1} {
			time.AfterFunc(time.Duration(i)*Window+time.Second, func() { m.batches.Add(batches) })
		}
		time.AfterFunc(3*Window+2*time.Second, func() { done <- nil })
		if slowest, err := m.watch(Window, done); slowest != 10 || err != nil {
			t.Errorf("got %v batches a second (%v), want 10", slowest, err)
		}
	})
}

func TestProducerPerformanceWindowsAddUp(t *testing.T) {
	const output = "a log line\n" +
		"1000 records sent, 200.0 records/sec (0.02 MB/sec), 1.0 ms avg latency, 2.0 ms max latency.\n" +
		"3000 records sent, 600.0 records/sec (0.06 MB/sec), 1.0 ms avg latency, 2.0 ms max latency.\n"
	got, err := readWindows(strings.NewReader(output), 10*time.Second)
	if want := (Result{Records: 4000, Seconds: 10, RecordsPerSecond: 400, SlowestWindow: 200}); got != want || err != nil {
		t.Errorf("got %v (%v), want %v", got, err, want)
	}
	_, err = readWindows(strings.NewReader(output), time.Minute)
	wantError(t, err, "ended after 10.0 s")
}
