package bench

import (
	"io"
	"net"
	"reflect"
	"testing"
	"time"
)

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
