package main

import (
	"context"
	"math"

	"github.com/twmb/franz-go/pkg/kgo"
)

// widestLook bounds the offsets of a partition that lastRecords holds at once.
const widestLook = 1 << 20

// lastRecords narrows each span to its last n records. Counting offsets back from the end would
// give too few, since markers, aborted records and compaction all use them up. So it reads backwards in
// ever wider steps.
func lastRecords(ctx context.Context, flags *clientFlags, topic string, spans map[int32]span, n int) (map[int32]span, error) {
	narrowed, missing := map[int32]span{}, map[int32]int{}
	for partition, s := range spans {
		if narrowed[partition] = s; s.end-s.start > int64(n) {
			narrowed[partition], missing[partition] = span{s.end, s.end}, n
		}
	}
	for width := int64(min(n, widestLook)); len(missing) > 0; width = min(width*8, widestLook) {
		look, seen := map[int32]span{}, offsetLists{}
		for partition := range missing {
			end := narrowed[partition].start
			look[partition] = span{max(end-width, spans[partition].start), end}
		}
		c := consumer{flags: flags, topic: topic, left: math.MaxUint64, toEnd: true}
		if err := c.read(ctx, look, seen); err != nil {
			return nil, err
		}
		for partition, s := range look {
			if spare := len(seen[partition]) - missing[partition]; spare >= 0 {
				s.start = seen[partition][spare]
			}
			narrowed[partition] = span{s.start, spans[partition].end}
			if missing[partition] -= len(seen[partition]); missing[partition] <= 0 || s.start == spans[partition].start {
				delete(missing, partition)
			}
		}
	}
	return narrowed, nil
}

// offsetLists is a sink that keeps each partition's offsets.
type offsetLists map[int32][]int64

func (l offsetLists) add(_ *kgo.FetchPartition, r *kgo.Record) error {
	l[r.Partition] = append(l[r.Partition], r.Offset)
	return nil
}

func (offsetLists) flush() error { return nil }
