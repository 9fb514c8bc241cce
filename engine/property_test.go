package engine

import (
	"math"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/testsize"
)

func anyStorage(choose func(int) int) config.Storage {
	s := testStorage()
	s.JournalBytes = pick[int64](choose, 64<<10, 16<<10, 4<<10)
	s.JournalMaxAppendBytes = pick[int64](choose, 1<<10, 0, 1<<20)
	s.CheckpointBytes = pick[int64](choose, 1<<30, 1)
	s.PreallocateBytes, s.WriteBackBytes, s.ReadAheadBytes = pick[int64](choose, 0, 64), pick[int64](choose, 0, 4096), pick[int64](choose, 0, 500)
	s.MaxOpenFiles, s.MaxMaps, s.SyncWorkers = pick(choose, 100, 1, 4), pick(choose, 100, 1), pick(choose, 4, 1)
	return s
}

func anyTopic(choose func(int) int) config.Topic {
	t := testTopic()
	t.Fsync = pick(choose, config.FsyncAlways, config.FsyncAlways, config.FsyncInterval, config.FsyncNever)
	t.FlushMessages, t.FlushMs = pick[int64](choose, math.MaxInt64, 7), pick[int64](choose, math.MaxInt64, math.MaxInt64, 50, 0)
	t.SegmentBytes, t.SegmentMs = pick[int64](choose, 5000, 1, 1200, 1<<30), pick[int64](choose, math.MaxInt64, 300)
	t.IndexIntervalBytes, t.SegmentIndexBytes = pick[int64](choose, 256, 0, 4096), pick[int64](choose, 1<<20, 36)
	t.RetentionMs, t.RetentionBytes = pick[int64](choose, -1, 200), pick[int64](choose, -1, 0, 4000)
	return t
}

// A failure prints its seed, which -rapid.seed takes.
func TestStoreAgreesWithModel(t *testing.T) {
	setChecks(t, testsize.Pick(100, 5000))
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			choose := func(ways int) int { return rapid.IntRange(0, ways-1).Draw(t, "choice") }
			w := newWorld(choose, anyStorage(choose), anyTopic(choose), anyTopic(choose))
			err := w.run(func() {
				requireNoError("open", w.open())
				for range rapid.IntRange(40, 200).Draw(t, "steps") {
					// Rapid favours small numbers, which would starve the last steps.
					i := int(rapid.Uint32().Draw(t, "step") * 2654435761 >> 8 % uint32(len(everyStep)+2))
					if i < len(everyStep) {
						requireNoError("step "+strconv.Itoa(i), everyStep[i](w, pick(choose, w.models...)))
					} else {
						w.recover(pick(choose, memdisk.Some, memdisk.All, memdisk.Nothing))
					}
				}
				w.recover(memdisk.Some)
			})
			if err != nil {
				t.Fatal(err)
			}
		})
	})
}
