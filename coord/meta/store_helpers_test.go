package meta_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-mq/weir/coord/meta"
)

// newEmbedded makes an empty store, and returns the function that opens a session with it.
func newEmbedded(t testing.TB) func() meta.Store {
	e, err := meta.OpenEmbedded(filepath.Join(t.TempDir(), "meta.db"))
	must(t, err)
	t.Cleanup(func() { must(t, e.Close()) })
	return e.Connect
}

// A tappedStore lets a test see, or stand in for, reads and commits.
type tappedStore struct {
	meta.Store
	onRead   func(paths []string)
	onCommit func(ops []meta.Op, commit func() error) error
}

func (s *tappedStore) Read(ctx context.Context, paths ...string) ([]meta.Node, error) {
	if s.onRead != nil {
		s.onRead(paths)
	}
	return s.Store.Read(ctx, paths...)
}

func (s *tappedStore) Commit(ctx context.Context, ops ...meta.Op) error {
	commit := func() error { return s.Store.Commit(ctx, ops...) }
	if s.onCommit != nil {
		return s.onCommit(ops, commit)
	}
	return commit()
}

var errLost = errors.New("connection lost")

// failingAt fails a store's nth transaction, counted from 1, after storing it or not.
func failingAt(s meta.Store, n int, stored bool) meta.Store {
	return &tappedStore{Store: s, onCommit: func(_ []meta.Op, commit func() error) error {
		switch n--; {
		case n != 0:
			return commit()
		case stored:
			return cmp.Or(commit(), errLost)
		}
		return errLost
	}}
}

func create(path, data string) meta.Op {
	return meta.Op{Kind: meta.OpCreate, Path: path, Data: []byte(data)}
}

func ephemeral(path string) meta.Op { return meta.Op{Kind: meta.OpCreateEphemeral, Path: path} }

func remove(path string, version int32) meta.Op {
	return meta.Op{Kind: meta.OpDelete, Path: path, Version: version}
}

func check(path string, version int32) meta.Op {
	return meta.Op{Kind: meta.OpCheck, Path: path, Version: version}
}

func set(path, data string, version int32) meta.Op {
	return meta.Op{Kind: meta.OpSet, Path: path, Data: []byte(data), Version: version}
}

func commit(t *testing.T, s meta.Store, ops ...meta.Op) {
	t.Helper()
	must(t, s.Commit(t.Context(), ops...))
}

// wantNodes compares nodes with a list of "data@version", or "-" for one that does not exist.
func wantNodes(t *testing.T, s meta.Store, want string, paths ...string) {
	t.Helper()
	nodes, err := s.Read(t.Context(), paths...)
	must(t, err)
	got := slices.Repeat([]string{"-"}, len(nodes))
	for i, n := range nodes {
		if n.Exists {
			got[i] = fmt.Sprintf("%s@%d", n.Data, n.Version)
		}
	}
	if strings.Join(got, " ") != want {
		t.Fatalf("%v hold %v, want %s", paths, got, want)
	}
}

func wantFired(t *testing.T, watch <-chan struct{}) {
	t.Helper()
	select {
	case <-watch:
	case <-time.After(10 * time.Second):
		t.Fatal("the watch did not fire")
	}
}

// dump returns the data of every node under root, by path.
func dump(t *testing.T, s meta.Store, root string) map[string]string {
	t.Helper()
	names, err := s.Children(t.Context(), root)
	must(t, err)
	all := map[string]string{}
	for _, name := range names {
		p := strings.TrimSuffix(root, "/") + "/" + name
		nodes, err := s.Read(t.Context(), p)
		must(t, err)
		all[p] = string(nodes[0].Data)
		maps.Copy(all, dump(t, s, p))
	}
	return all
}
