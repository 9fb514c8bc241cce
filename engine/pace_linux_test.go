package engine

import (
	"log/slog"
	"os"
	"syscall"
	"testing"
)

func TestReservedSpaceIsUnseenAndGivenBack(t *testing.T) {
	const reserve = 1 << 20
	settings, topic := testStorage(), testTopic()
	settings.PreallocateBytes, topic.SegmentBytes = reserve, 8<<20
	store, err := Open(Options{Dir: t.TempDir(), BrokerID: 1, Settings: settings, Logger: slog.Default()})
	wantError(t, err, nil)
	l := store.Log(Name{"t", TopicID{1}, 0})
	l.Configure(&topic, nil)
	first := func() (size, unused int64) {
		info, err := os.Stat(segmentPath(l.dir, 0, logSuffix))
		wantError(t, err, nil)
		return info.Size(), info.Sys().(*syscall.Stat_t).Blocks*512 - info.Size()
	}

	batch := batchOf(5<<20, 1)
	_, err = produce(l, batch)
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
