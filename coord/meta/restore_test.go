package meta_test

import (
	"testing"
	"time"

	"github.com/weir-mq/weir/coord/meta"
)

func TestInterruptedRestoreHoldsNoClusterAndCanBeRepeated(t *testing.T) {
	from := largeSource(t)
	backup := snapshot(t, from)
	for n := 1; ; n++ {
		to := newEmbedded(t)()
		if backup.Restore(t.Context(), failingAt(to, n, false), restoredAt) == nil {
			if n <= 3 {
				t.Fatalf("the restore takes only %d transactions", n-1)
			}
			return
		}
		_, err := meta.Load(t.Context(), to, nil)
		wantError(t, err, meta.ErrNoCluster)
		must(t, backup.Restore(t.Context(), to, restoredAt.Add(time.Hour)))
		wantRestored(t, from, to)
	}
}

func TestRestoreInPlaceWaitsForBrokersAndEndsEveryImage(t *testing.T) {
	s := smallSource(t)
	w := claim(t, s, 1)
	_, err := meta.RestoreInPlace(t.Context(), s, restoredAt)
	wantText(t, err, "brokers [1] are running")

	commit(t, s, remove("/brokers/ids/1", 0))
	for _, now := range []time.Time{restoredAt, time.Unix(0, 0)} {
		known := load(t, s, nil)
		_, err = meta.RestoreInPlace(t.Context(), s, now)
		must(t, err)
		if im := load(t, s, nil); im.Revision <= known.Revision || im.Restore.From != w.Image().Revision {
			t.Errorf("revision %d is followed by %d, with the restore %+v", known.Revision, im.Revision, im.Restore)
		}
		_, err = meta.Load(t.Context(), s, known)
		wantError(t, err, meta.ErrReplaced)
	}
	wantError(t, update(t, w, drop(topicID(1))), meta.ErrBadVersion)
	wantError(t, w.Sync(t.Context()), meta.ErrReplaced)
}

func TestStoreThatWentBackIsNeitherFollowedNorClaimed(t *testing.T) {
	older, newer := newEmbedded(t)(), newEmbedded(t)()
	claim(t, older, 1)
	w := claim(t, newer, 1)
	must(t, update(t, w, put(newTopic(1, "a", 1))))
	_, err := meta.Load(t.Context(), older, w.Image())
	wantError(t, err, meta.ErrReplaced)
	_, err = meta.Claim(t.Context(), older, w.Image(), 1)
	wantError(t, err, meta.ErrReplaced)
}
