package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weir-mq/weir/internal/human"
)

// A span is a partition's offsets, from its first to the one after its last.
type span struct{ start, end int64 }

func (s span) empty() bool { return s.start >= s.end }

// listSpans returns the span of each of a topic's partitions.
func listSpans(ctx context.Context, admin *kadm.Client, topic string) (map[int32]span, error) {
	return listSpansTo(ctx, admin, topic, admin.ListEndOffsets)
}

func listSpansTo(ctx context.Context, admin *kadm.Client, topic string, listEnds func(context.Context, ...string) (kadm.ListedOffsets, error)) (map[int32]span, error) {
	starts, err := admin.ListStartOffsets(ctx, topic)
	if err = cmp.Or(err, starts.Error()); err != nil {
		return nil, topicError(topic, err)
	}
	ends, err := listEnds(ctx, topic)
	if err = cmp.Or(err, ends.Error()); err != nil {
		return nil, topicError(topic, err)
	}
	spans := map[int32]span{}
	for partition, end := range ends[topic] {
		spans[partition] = span{starts[topic][partition].Offset, end.Offset}
	}
	return spans, nil
}

// keepPartitions drops the spans of all but the chosen partitions, if any are chosen.
func keepPartitions(spans map[int32]span, topic string, chosen []int32) error {
	for _, partition := range chosen {
		if _, exists := spans[partition]; !exists {
			return errNoPartition(topic, partition, len(spans))
		}
	}
	maps.DeleteFunc(spans, func(partition int32, _ span) bool { return len(chosen) > 0 && !slices.Contains(chosen, partition) })
	return nil
}

func errNoPartition(topic string, partition int32, count int) error {
	return fmt.Errorf("topic %q has no partition %d: its last is %d", topic, partition, count-1)
}

// A position is a place in any partition: an offset, or else the first record at or after a time.
// The zero value is the start.
type position struct {
	offset int64
	time   time.Time
}

var endPosition = position{offset: math.MaxInt64}

// parsePosition takes a bare number for an offset. Unix time needs its @.
func parsePosition(text string) (position, error) {
	switch text {
	case "start", "beginning":
		return position{}, nil
	case "end":
		return endPosition, nil
	}
	if offset, err := strconv.ParseUint(text, 10, 63); err == nil {
		return position{offset: int64(offset)}, nil
	}
	if at, err := human.ParseTime(text, time.Now()); err == nil {
		return position{time: at}, nil
	}
	return position{}, fmt.Errorf("must be start, end, an offset, or a time such as -1h or 2026-03-01 10:00, not %q", text)
}

// within returns the position's offset in each span. One that lies outside stands for the nearer end.
func (p position) within(ctx context.Context, admin *kadm.Client, topic string, spans map[int32]span) (_ map[int32]int64, err error) {
	var byTime kadm.ListedOffsets
	if !p.time.IsZero() {
		byTime, err = admin.ListOffsetsAfterMilli(ctx, max(p.time.UnixMilli(), 0), topic)
		if err = cmp.Or(err, byTime.Error()); err != nil {
			return nil, topicError(topic, err)
		}
	}
	offsets := map[int32]int64{}
	for partition, s := range spans {
		offset := p.offset
		if found, ok := byTime.Lookup(topic, partition); ok {
			offset = found.Offset
		}
		offsets[partition] = min(max(offset, s.start), s.end)
	}
	return offsets, nil
}
