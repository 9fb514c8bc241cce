package main

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
)

// An offsetMove is a change to a group's offset. From is -1 if it had none.
type offsetMove struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
}

func seek(ctx context.Context, admin *kadm.Client, name string, topics []string, target position, dryRun bool) ([]offsetMove, error) {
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
		spans, err := listSpans(ctx, admin, topic)
		if err != nil {
			return nil, err
		}
		offsets, err := target.within(ctx, admin, topic, spans)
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
