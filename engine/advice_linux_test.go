package engine

import (
	"os"
	"syscall"
	"testing"
)

func TestReservedSpaceIsUnseenAndGivenBack(t *testing.T) {
	const reserve = 1 << 20
	settings, topic := testStorage(), testTopic()
	settings.PreallocateBytes, topic.SegmentBytes = reserve, 8<<20
	store, l := openOnDisk(t, t.TempDir(), settings, topic)
	first := func() (size, unused int64) {
		info, err := os.Stat(segmentPath(l.dir, 0, logSuffix))
		wantError(t, err, nil)
		return info.Size(), info.Sys().(*syscall.Stat_t).Blocks*512 - info.Size()
	}

	batch := batchOf(5<<20, 1)
	_, err := produce(l, batch)
	wantError(t, err, nil)
	size, unused := first()
	equal(t, "the file's size", size, int64(len(batch)))
	equal(t, "space is reserved", unused >= reserve, true)

	_, err = produce(l, batch)
	wantError(t, err, nil)
	wantError(t, store.Close(), nil)
	size, unused = first()
	equal(t, "the sealed file's size", size, int64(len(batch)))
	equal(t, "its reserve is gone", unused < reserve/2, true)
}
