package bench_test

import (
	"errors"
	"testing"

	"github.com/weir-mq/weir/bench"
)

func TestSpreadChecksWhatItIsTold(t *testing.T) {
	ctx := t.Context()
	s := &bench.Spread{Addr: smallLoad(t).Brokers[0], Prefix: "t", Topics: 3, Partitions: 2}
	unwritten := *s
	if err := errors.Join(s.Create(ctx, 2), s.Write(ctx), s.Write(ctx), s.AwaitServing(ctx), s.Read(ctx)); err != nil {
		t.Fatal(err)
	}
	if rate, err := s.DescribeAll(ctx, 0); err != nil || rate <= 0 {
		t.Errorf("got %v answers a second, and %v", rate, err)
	}
	wantFailure(t, unwritten.Write(ctx), "got offset 2 in place of 0")
	unwritten.Topics--
	_, err := unwritten.DescribeAll(ctx, 0)
	wantFailure(t, err, "not the ones asked for")

	if err := s.Delete(ctx); err != nil {
		t.Fatal(err)
	}
	wantFailure(t, s.Read(ctx), "UNKNOWN_TOPIC_OR_PARTITION")
}

func TestDeepFindsEveryRecordThatItSeeks(t *testing.T) {
	ctx := t.Context()
	d := &bench.Deep{Addr: smallLoad(t).Brokers[0], Topic: "deep"}
	unwritten := *d
	if err := errors.Join(d.Create(ctx), d.Append(ctx, 2), d.SeekOffsets(ctx, 20), d.SeekTimes(ctx, 20)); err != nil {
		t.Fatal(err)
	}
	wantFailure(t, unwritten.Append(ctx, 1), "in place of 0")
}
