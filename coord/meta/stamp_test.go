package meta_test

import (
	"maps"
	"os"
	"testing"

	"github.com/weir-mq/weir/coord/meta"
)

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
