package engine

import (
	"errors"
	"testing"
	"time"

	"github.com/weir-mq/weir/engine/disk/memdisk"
)

func TestRetention(t *testing.T) {
	const now = 100
	for name, c := range map[string]struct {
		ms, bytes, committed, start int64
		compactOnly                 bool
	}{
		"no limit":          {-1, -1, 10, 0, false},
		"time":              {now - 6, -1, 10, 6, false},
		"time, to the ms":   {now - 5, -1, 10, 3, false},
		"time, everything":  {1, -1, 10, 10, false},
		"size":              {-1, int64(4 * smallBytes), 10, 6, false},
		"size, to the byte": {-1, int64(4*smallBytes + 1), 10, 3, false},
		"not yet committed": {1, 0, 5, 3, false},
		"no delete policy":  {1, 0, 10, 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.topic.SegmentBytes, r.topic.RetentionMs, r.topic.RetentionBytes = int64(3*smallBytes), c.ms, c.bytes
				r.topic.Delete = !c.compactOnly
				r.fill(10, small)
				r.log.SetCommitted(c.committed)
				r.must(r.store.Retain(now))
				equal(r, "files", len(r.segments()), int(10-c.start+2)/3)
				r.reboot(memdisk.Nothing)
				r.fill(1, small)
				r.holds(c.start, 11)
			})
		})
	}
}

func TestChoresRunByThemselves(t *testing.T) {
	withRig(t, func(r *rig) {
		r.storage.RetentionCheckInterval, r.storage.CheckpointInterval, r.topic.RetentionMs = time.Minute, time.Second, 1000
		r.restart()
		r.fill(3, small)
		r.log.SetCommitted(3)
		r.forget()
		pass(30 * time.Second)
		checkpoints, _ := r.count(memdisk.Rename, checkpointFile)
		equal(r, "checkpoints, of which an idle store needs none", checkpoints, 1)
		pass(30 * time.Second)
		r.holds(3, 3)
	})
}

func TestDeleteBefore(t *testing.T) {
	withRig(t, func(r *rig) {
		r.topic.SegmentBytes = int64(3 * smallBytes)
		r.fill(10, small)
		wantError(r, r.log.DeleteBefore(11), ErrOutOfRange)
		r.must(errors.Join(r.log.DeleteBefore(4), r.log.DeleteBefore(2)))
		r.reboot(memdisk.Nothing)
		r.hasSegments(3, 6, 9)
		r.holds(4, 10)
		_, err := readFrom(r.log, 3)
		wantError(r, err, ErrOutOfRange)
	})
}

func TestRangeOutlivesItsSegment(t *testing.T) {
	s, l := openOnDisk(t, t.TempDir(), testStorage(), testTopic())
	_, err := produce(l, batchOf(small, 0))
	wantError(t, err, nil)
	slice, err := l.Read(Query{Limit: 1, MaxBytes: 1 << 20})
	wantError(t, errors.Join(err, l.DeleteBefore(1), s.Remove(l)), nil)
	batches, err := batchesIn(slice)
	wantError(t, err, nil)
	equal(t, "batches", len(batches), 1)
	equal(t, "open files", s.files.open.Load(), 0)
}
