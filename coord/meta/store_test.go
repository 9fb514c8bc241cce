package meta_test

import (
	"context"
	"slices"
	"testing"

	"github.com/weir-mq/weir/coord/meta"
)

// A storeFactory makes an empty store, and returns the function that opens a session with it.
type storeFactory func(t *testing.T) (connect func() meta.Store)

// testStoreContract checks what every Store must do.
func testStoreContract(t *testing.T, newStore storeFactory) {
	for name, test := range map[string]func(*testing.T, meta.Store, meta.Store){
		"versions":     testVersions,
		"children":     testChildren,
		"refusals":     testRefusals,
		"one winner":   testOneWinner,
		"watches":      testWatches,
		"session ends": testSessionEnd,
	} {
		t.Run(name, func(t *testing.T) {
			connect := newStore(t)
			test(t, connect(), connect())
		})
	}
}

func testVersions(t *testing.T, a, b meta.Store) {
	commit(t, a, create("/x", "one"), create("/x/y", ""), create("/z", "z"))
	commit(t, a, set("/x", "two", 0), check("/x", 1), set("/x", "three", meta.AnyVersion), check("/z", 0))
	wantNodes(t, b, "three@2 - @0 z@0", "/x", "/none", "/x/y", "/z")
	commit(t, b, remove("/x/y", 0), remove("/x", 2), create("/x", "anew"))
	wantNodes(t, a, "anew@0 -", "/x", "/x/y")
}

func testChildren(t *testing.T, a, _ meta.Store) {
	commit(t, a, create("/p", ""), create("/p/b", ""), create("/p/a", ""), create("/p/a/deep", ""), create("/pp", ""), create("/pp/c", ""))
	for path, want := range map[string][]string{"/": {"p", "pp"}, "/p": {"a", "b"}, "/p/b": nil} {
		if got, err := a.Children(t.Context(), path); err != nil || !slices.Equal(got, want) {
			t.Errorf("children of %s: %v, %v; want %v", path, got, err, want)
		}
	}
	_, err := a.Children(t.Context(), "/none")
	wantError(t, err, meta.ErrNoNode)
}

func testRefusals(t *testing.T, a, _ meta.Store) {
	commit(t, a, create("/p", "old"), create("/p/c", ""), ephemeral("/e"))
	for want, ops := range map[error][]meta.Op{
		meta.ErrNodeExists:      {create("/p/c", ""), ephemeral("/p/c")},
		meta.ErrNoNode:          {create("/none/c", ""), set("/none", "", meta.AnyVersion), remove("/none", 0), check("/none", 0)},
		meta.ErrBadVersion:      {set("/p/c", "", 1), remove("/p/c", 1), check("/p/c", 1)},
		meta.ErrNotEmpty:        {remove("/p", meta.AnyVersion)},
		meta.ErrEphemeralParent: {create("/e/c", "")},
	} {
		for _, op := range ops {
			wantError(t, a.Commit(t.Context(), set("/p", "new", 0), create("/q", ""), op), want)
			wantNodes(t, a, "old@0 @0 -", "/p", "/p/c", "/q")
		}
	}
}

func testOneWinner(t *testing.T, a, b meta.Store) {
	commit(t, a, create("/x", ""))
	errs := make(chan error)
	for _, s := range []meta.Store{a, b, a, b} {
		go func() { errs <- s.Commit(t.Context(), set("/x", "won", 0)) }()
	}
	for range 4 {
		if err := <-errs; err != nil {
			wantError(t, err, meta.ErrBadVersion)
		}
	}
	wantNodes(t, a, "won@1", "/x")
}

func testWatches(t *testing.T, a, b meta.Store) {
	_, err := a.WatchChildren(t.Context(), "/x")
	wantError(t, err, meta.ErrNoNode)
	for _, step := range []struct {
		watch       func(context.Context, string) (<-chan struct{}, error)
		quiet, loud meta.Op
	}{
		{a.WatchNode, create("/other", ""), create("/x", "")},
		{a.WatchNode, create("/x/c", ""), set("/x", "", 0)},
		{a.WatchChildren, set("/x/c", "", 0), create("/x/d", "")},
		{a.WatchChildren, set("/x", "", 1), remove("/x/c", 1)},
		{a.WatchNode, remove("/x/d", 0), remove("/x", 2)},
		{a.WatchNode, check("/other", 0), ephemeral("/x")},
		{a.WatchChildren, check("/x", 0), remove("/x", 0)},
	} {
		first, err := step.watch(t.Context(), "/x")
		must(t, err)
		commit(t, b, step.quiet)
		wantError(t, b.Commit(t.Context(), step.loud, check("/none", 0)), meta.ErrNoNode)
		second, err := step.watch(t.Context(), "/x")
		must(t, err)
		if second != first {
			t.Fatal("a repeated watch is a new one, so they would pile up")
		}
		select {
		case <-first:
			t.Fatalf("the watch fired before %+v", step.loud)
		default:
		}
		commit(t, b, step.loud)
		wantFired(t, first)
	}
}

func testSessionEnd(t *testing.T, a, b meta.Store) {
	commit(t, a, create("/ids", ""), ephemeral("/ids/a"), ephemeral("/ids/moved"), create("/ids/kept", ""))
	commit(t, b, ephemeral("/ids/b"), set("/ids/a", "still a's", 0), remove("/ids/moved", 0), ephemeral("/ids/moved"))
	own, err := a.WatchNode(t.Context(), "/never")
	must(t, err)
	other, err := b.WatchChildren(t.Context(), "/ids")
	must(t, err)

	must(t, a.Close())
	wantFired(t, own)
	wantFired(t, other)
	wantNodes(t, b, "- @0 @0 @0", "/ids/a", "/ids/b", "/ids/moved", "/ids/kept")
	wantError(t, a.Commit(t.Context(), create("/late", "")), meta.ErrClosed)
	must(t, a.Close())
}
