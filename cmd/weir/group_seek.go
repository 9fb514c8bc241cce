package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// A seekTarget is an offset or a time. An offset outside a partition stands for its nearer end.
type seekTarget struct {
	offset int64
	time   time.Time
}

func parseSeek(to string) (seekTarget, error) {
	if to == "start" {
		return seekTarget{}, nil
	}
	if to == "end" {
		return seekTarget{offset: 1<<63 - 1}, nil
	}
	if offset, err := strconv.ParseInt(to, 10, 64); err == nil && offset >= 0 {
		return seekTarget{offset: offset}, nil
	}
	if at, err := time.Parse(time.RFC3339, to); err == nil {
		return seekTarget{time: at}, nil
	}
	return seekTarget{}, fmt.Errorf("--to must be start, end, an offset, or a time such as 2026-03-01T10:00:00Z, not %q", to)
}

// An offsetMove is a change to a group's offset. From is -1 if it had none.
type offsetMove struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
}

func seek(ctx context.Context, admin *kadm.Client, name string, topics []string, target seekTarget, dryRun bool) ([]offsetMove, error) {
	committed, err := committedOffsets(ctx, admin, name)
	if err != nil {
		return nil, err
	}
	if len(topics) == 0 {
		if topics = sortedKeys(committed); len(topics) == 0 {
			return nil, fmt.Errorf("group %q has no offsets: name its topics with --topics", name)
		}
	}
	var moves []offsetMove
	var next kadm.Offsets
	for _, topic := range distinct(topics) {
		offsets, err := target.offsets(ctx, admin, topic)
		if err != nil {
			return nil, err
		}
		for _, partition := range sortedKeys(offsets) {
			moves = append(moves, offsetMove{topic, partition, committedAt(committed, topic, partition), offsets[partition]})
			next.AddOffset(topic, partition, offsets[partition], -1)
		}
	}
	if dryRun {
		return moves, nil
	}
	return moves, groupError(name, admin.CommitAllOffsets(ctx, name, next))
}

func (t seekTarget) offsets(ctx context.Context, admin *kadm.Client, topic string) (map[int32]int64, error) {
	spans, err := listSpans(ctx, admin, topic)
	if err != nil {
		return nil, err
	}
	var byTime kadm.ListedOffsets
	if !t.time.IsZero() {
		byTime, err = admin.ListOffsetsAfterMilli(ctx, max(t.time.UnixMilli(), 0), topic)
		if err = cmp.Or(err, byTime.Error()); err != nil {
			return nil, topicError(topic, err)
		}
	}
	offsets := map[int32]int64{}
	for partition, s := range spans {
		offset := t.offset
		if found, ok := byTime.Lookup(topic, partition); ok {
			offset = found.Offset
		}
		offsets[partition] = min(max(offset, s.start), s.end)
	}
	return offsets, nil
}
