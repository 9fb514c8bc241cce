package engine

import (
	"testing"
	"time"
)

func TestRollBySize(t *testing.T) {
	withRig(t, func(r *rig) {
		r.topic.SegmentBytes = int64(3 * smallBytes)
		r.fill(7, small)
		r.fill(1, large) // more than a segment, so alone in one
		r.fill(1, small)
		r.hasSegments(0, 3, 6, 7, 8)
		r.holds(0, 9)
	})
}

func TestRollByAge(t *testing.T) {
	withRig(t, func(r *rig) {
		r.topic.SegmentMs = 100
		for _, timestamp := range []int64{1000, 1100, 1101, 500, 1201, 1202} {
			r.add(batchOf(small, timestamp))
			r.restart()
		}
		r.hasSegments(0, 2, 5)
	})
	withRig(t, func(r *rig) {
		r.topic.SegmentMs = 100
		for range 4 {
			r.add(batchOf(small, noTimestamp))
			pass(60 * time.Millisecond)
		}
		r.hasSegments(0, 2)
	})
}

func TestRollBeforeOffsetsOutgrowTheIndex(t *testing.T) {
	withRig(t, func(r *rig) {
		entries := []Entry{{Batch: batchOf(small, 0)}, {Batch: batchOf(small, 0)}, {Batch: batchOf(small, 0)}}
		entries[1].Batch.SetBaseOffset(1 << 40)
		r.must(appendCopies(r.log, entries, 0))
		r.hasSegments(0, 1)
		equal(r, "a copy that goes backward is refused", entries[2].Err != nil, true)
	})
}
