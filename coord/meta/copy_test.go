package meta_test

import (
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/weir-mq/weir/coord/meta"
)

func TestCopyToEmbedded(t *testing.T) {
	testCopy(t, func(t *testing.T) meta.Store { return newEmbedded(t)() })
}

func testCopy(t *testing.T, newTarget func(*testing.T) meta.Store) {
	t.Run("whole", func(t *testing.T) { testWholeCopy(t, newTarget(t)) })
	t.Run("source changed", func(t *testing.T) { testCopyOfAChangedSource(t, newTarget(t)) })
	t.Run("rival", func(t *testing.T) { testRivalCopy(t, newTarget(t)) })
	t.Run("interrupted", func(t *testing.T) { testInterruptedCopy(t, newTarget) })
	t.Run("refused", func(t *testing.T) { testRefusedCopy(t, newTarget) })
}

func wantCopy(t *testing.T, from, to meta.Store) {
	t.Helper()
	got := dump(t, to, "/")
	delete(got, "/origin")
	if want := dump(t, from, "/"); !maps.Equal(got, want) {
		t.Fatalf("the copy's %d nodes differ from the source's %d", len(got), len(want))
	}
}

// wantUntouched runs a Copy that must write nothing, and returns its result.
func wantUntouched(t *testing.T, from, to meta.Store) error {
	t.Helper()
	return meta.Copy(t.Context(), from, &tappedStore{Store: to, onCommit: func(ops []meta.Op, _ func() error) error {
		t.Errorf("Copy wrote to %s", ops[0].Path)
		return errLost
	}})
}

func testWholeCopy(t *testing.T, to meta.Store) {
	from := largeSource(t)
	commit(t, from, ephemeral("/brokers/ids/1"))
	must(t, meta.Copy(t.Context(), from, to))
	commit(t, from, remove("/brokers/ids/1", 0))
	wantCopy(t, from, to)
	must(t, wantUntouched(t, from, to))

	must(t, update(t, claim(t, to, 2), drop(topicID(1))))
	must(t, wantUntouched(t, from, to))

	claim(t, from, 1)
	wantText(t, wantUntouched(t, from, to), "the source has since gone on")
}

func testInterruptedCopy(t *testing.T, newTarget func(*testing.T) meta.Store) {
	from := largeSource(t)
	var transactions int
	must(t, meta.Copy(t.Context(), from, &tappedStore{Store: newEmbedded(t)(), onCommit: func(_ []meta.Op, commit func() error) error {
		transactions++
		return commit()
	}}))
	if transactions < 3 {
		t.Fatalf("the copy takes only %d transactions", transactions)
	}
	for n := 1; n <= transactions; n++ {
		for _, stored := range []bool{false, true} {
			t.Run(strconv.Itoa(n)+" "+strconv.FormatBool(stored), func(t *testing.T) {
				to := newTarget(t)
				wantError(t, meta.Copy(t.Context(), from, failingAt(to, n, stored)), errLost)
				if empty, whole := n == 1 && !stored, n == transactions && stored; !empty && !whole {
					_, err := meta.Load(t.Context(), to, nil)
					wantError(t, err, meta.ErrNoCluster)
					if _, err := meta.Open(t.Context(), to, "cluster"); err == nil {
						t.Fatal("half a copy was opened")
					}
				}
				must(t, meta.Copy(t.Context(), from, to))
				wantCopy(t, from, to)
			})
		}
	}
}

func testCopyOfAChangedSource(t *testing.T, to meta.Store) {
	from := largeSource(t)
	wantError(t, meta.Copy(t.Context(), from, failingAt(to, 2, true)), errLost)
	must(t, update(t, claim(t, from, 1), func(d *meta.Draft) {
		drop(topicID(0))(d)
		d.NextProducerID = 1000
	}))
	must(t, meta.Copy(t.Context(), from, to))
	wantCopy(t, from, to)
	must(t, wantUntouched(t, from, to))
}

func testRivalCopy(t *testing.T, to meta.Store) {
	from, transactions := largeSource(t), 0
	wantError(t, meta.Copy(t.Context(), from, &tappedStore{Store: to, onCommit: func(_ []meta.Op, commit func() error) error {
		if transactions++; transactions == 2 {
			must(t, meta.Copy(t.Context(), from, to))
		}
		return commit()
	}}), meta.ErrBadVersion)
	wantCopy(t, from, to)
}

func testRefusedCopy(t *testing.T, newTarget func(*testing.T) meta.Store) {
	from := largeSource(t)
	for name, test := range map[string]struct {
		fill func(*testing.T, meta.Store)
		want string
	}{
		"a stray node": {func(t *testing.T, to meta.Store) { commit(t, to, create("/topics", "")) }, "not empty"},
		"a cluster":    {func(t *testing.T, to meta.Store) { claim(t, to, 1) }, "not empty"},
		"half a copy and more": {func(t *testing.T, to meta.Store) {
			wantError(t, meta.Copy(t.Context(), from, failingAt(to, 2, true)), errLost)
			commit(t, to, create("/stray", ""))
		}, `holds "/stray"`},
		"another's copy": {func(t *testing.T, to meta.Store) {
			other := newEmbedded(t)()
			_, err := meta.Open(t.Context(), other, "other")
			must(t, err)
			wantError(t, meta.Copy(t.Context(), other, failingAt(to, 1, true)), errLost)
		}, `copy of cluster "other"`},
	} {
		t.Run(name, func(t *testing.T) {
			to := newTarget(t)
			test.fill(t, to)
			wantText(t, wantUntouched(t, from, to), test.want, "choose an empty one")
		})
	}
}

func TestCopyRefusesASourceThatIsEmptyOrRunning(t *testing.T) {
	to := newEmbedded(t)()
	wantError(t, wantUntouched(t, newEmbedded(t)(), to), meta.ErrNoCluster)

	from := largeSource(t)
	running := &tappedStore{Store: from, onRead: func(paths []string) {
		if slices.Contains(paths, "/unknown") {
			claim(t, from, 1)
		}
	}}
	wantText(t, wantUntouched(t, running, to), "stop its broker")
}
