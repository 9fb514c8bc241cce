package broker_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

func TestEntriesOfARequestAreBounded(t *testing.T) {
	const limit = 500_000
	c := dial(t, start(t))
	req := &kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{{Partitions: make([]int32, limit-1)}}}
	for range 2 { // the first has to give its turn back
		wantEqual(t, "folders", len(call[*kmsg.DescribeLogDirsResponse](c, req).Dirs), 1)
	}
	req.Topics[0].Partitions = make([]int32, limit)
	c.send(req)
	c.wantClosed()
}

func TestTopicsOfOneRequestAreBounded(t *testing.T) {
	c := dial(t, start(t))
	for count, want := range map[int]*kerr.Error{10_000: nil, 10_001: kerr.PolicyViolation} {
		req := &kmsg.CreateTopicsRequest{Version: 4, ValidateOnly: true}
		for i := range count {
			req.Topics = append(req.Topics, shapedTopic(fmt.Sprint("t", i), 1, 1))
		}
		wantAnswer(t, count, call[*kmsg.CreateTopicsResponse](c, req).Topics[0].ErrorCode, want)
	}
}

func TestOnlyTheFirstBombOfARequestIsDecompressed(t *testing.T) {
	const limit = 4 << 20
	tp := newTopic(dial(t, start(t, fmt.Sprint("max.decompressed.batch.bytes=", limit))), 4)
	zstd := record.BuildOptions{Codec: record.Zstd}
	bomb, large := batchWith(zstd, strings.Repeat("a", limit)), batchWith(zstd, strings.Repeat("a", limit-100))
	var got []*kerr.Error
	for _, p := range tp.produce(tp.produceOf(large, bomb, bomb, batchOf("plain"))) {
		got = append(got, kerr.TypedErrorForCode(p.ErrorCode))
	}
	if want := []*kerr.Error{nil, kerr.MessageTooLarge, kerr.RequestTimedOut, nil}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	tp.store(large)
}
