package meta_test

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/weir-mq/weir/coord/meta"
)

func TestInterruptedRestoreHoldsNoClusterAndCanBeRepeated(t *testing.T) {
	from := newSource(t)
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

func TestInventoryCountsOnlyWholeAndForItsRestore(t *testing.T) {
	s := newEmbedded(t)()
	must(t, snapshot(t, smallSource(t)).Restore(t.Context(), s, restoredAt))
	restore := load(t, s, nil).Restore
	want := func(restore meta.Restore, inventories ...meta.Inventory) {
		t.Helper()
		got, err := meta.ReadInventories(t.Context(), s, restore)
		must(t, err)
		for _, inventory := range inventories {
			if !reflect.DeepEqual(got[inventory.BrokerID], inventory) {
				t.Fatalf("broker %d has %d topics of %d", inventory.BrokerID, len(got[inventory.BrokerID].Topics), len(inventory.Topics))
			}
		}
		if len(got) != len(inventories) {
			t.Fatalf("got %d inventories, want %d", len(got), len(inventories))
		}
	}
	small, large := meta.Inventory{BrokerID: 10}, meta.Inventory{BrokerID: 1}
	for i := range 8000 {
		large.Topics = append(large.Topics, meta.Holding{ID: topicID(i), Name: strconv.Itoa(i), Partitions: []int32{0}})
	}
	must(t, meta.PutInventory(t.Context(), s, restore, small))
	wantError(t, meta.PutInventory(t.Context(), failingAt(s, 2, false), restore, large), errLost)
	want(restore, small)
	must(t, meta.PutInventory(t.Context(), s, restore, large))
	must(t, meta.BecomeMerger(t.Context(), s))
	wantError(t, meta.BecomeMerger(t.Context(), s), meta.ErrNodeExists)
	want(restore, small, large)
	want(meta.Restore{Revision: restore.Revision + 1})

	large.Topics = large.Topics[:1]
	must(t, meta.PutInventory(t.Context(), s, restore, large))
	want(restore, small, large)
	must(t, meta.ClearInventories(t.Context(), s))
	want(restore)
}

func TestStampRisesOnlyFromTheOneBefore(t *testing.T) {
	s := smallSource(t)
	must(t, meta.SetStamp(t.Context(), s, 1, meta.Stamp{FolderID: "f", Run: "r", Count: 4}))
	for range 2 {
		must(t, meta.RaiseStamp(t.Context(), s, 1, meta.Stamp{FolderID: "f", Run: "r", Count: 5}))
	}
	before := dump(t, s, "/")
	for _, stamp := range []meta.Stamp{{FolderID: "f", Run: "r", Count: 7}, {FolderID: "f", Run: "replaced", Count: 6}} {
		wantText(t, meta.RaiseStamp(t.Context(), s, 1, stamp), "not as this broker left it")
	}
	if stamp, err := meta.ReadStamp(t.Context(), s, 1); err != nil || stamp.Count != 5 || !maps.Equal(dump(t, s, "/"), before) {
		t.Errorf("the stamp is %+v (%v)", stamp, err)
	}
}

func TestLateStampOfADeadRunChangesNothing(t *testing.T) {
	s := smallSource(t)
	// The first round finds no node, and the second finds one.
	for round, run := range []string{"second", "fourth"} {
		var late func() error
		count := int64(round)
		dying := &tappedStore{Store: s, onCommit: func(_ []meta.Op, commit func() error) error {
			late = commit
			return os.ErrDeadlineExceeded
		}}
		wantError(t, meta.SetStamp(t.Context(), dying, 1, meta.Stamp{FolderID: "f", Run: "dead", Count: count}), os.ErrDeadlineExceeded)
		must(t, meta.SetStamp(t.Context(), s, 1, meta.Stamp{FolderID: "f", Run: run, Count: count}))
		if late() == nil {
			t.Errorf("the dead run's stamp %d has landed", count)
		}
		must(t, meta.RaiseStamp(t.Context(), s, 1, meta.Stamp{FolderID: "f", Run: run, Count: count + 1}))
	}
}

func TestFirstStampGoesOverALateOne(t *testing.T) {
	s, want := smallSource(t), meta.Stamp{FolderID: "f", Run: "next", Count: 5}
	must(t, meta.SetStamp(t.Context(), s, 1, meta.Stamp{FolderID: "f", Run: "dead", Count: 4}))
	overtaken := &tappedStore{Store: s}
	overtaken.onCommit = func(_ []meta.Op, commit func() error) error {
		overtaken.onCommit = nil
		must(t, meta.RaiseStamp(t.Context(), s, 1, meta.Stamp{FolderID: "f", Run: "dead", Count: 5}))
		return commit()
	}
	must(t, meta.SetStamp(t.Context(), overtaken, 1, want))
	if stamp, err := meta.ReadStamp(t.Context(), s, 1); err != nil || stamp != want {
		t.Errorf("the stamp is %+v (%v)", stamp, err)
	}
}

func TestEmbeddedFileOfANewerFormatIsNotWrittenTo(t *testing.T) {
	for bucket, value := range map[string]string{"nodes": "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x07" + `{"format":10,"x":1}`, "others": ""} {
		path := filepath.Join(t.TempDir(), "meta.db")
		db, err := bbolt.Open(path, 0o600, nil)
		must(t, err)
		must(t, db.Update(func(tx *bbolt.Tx) error {
			b, err := tx.CreateBucket([]byte(bucket))
			must(t, err)
			return b.Put([]byte("/\x00revision"), []byte(value))
		}))
		must(t, db.Close())
		before, err := os.ReadFile(path)
		must(t, err)
		_, err = meta.OpenEmbedded(path)
		wantError(t, err, meta.ErrNewerFormat)
		if after, err := os.ReadFile(path); err != nil || !bytes.Equal(after, before) {
			t.Errorf("the file with the bucket %s has changed (%v)", bucket, err)
		}
	}
}
