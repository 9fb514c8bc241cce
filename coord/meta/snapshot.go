package meta

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
)

// A Snapshot is a store's lasting nodes at one revision, those of kinds that this release does not
// know included, and the image that they make.
type Snapshot struct {
	*Image
	nodes nodeMap
}

// TakeSnapshot reads a store, which may be in use.
func TakeSnapshot(ctx context.Context, store Reader) (*Snapshot, error) {
	var nodes nodeMap
	// A pass that overlaps a write may mix two revisions. The next pass reads that write's paths again.
	for known := int64(0); ; {
		revision, err := readRevision(ctx, store)
		if err != nil {
			return nil, err
		}
		if nodes != nil && revision.Revision == known {
			nodes[RevisionPath] = encode(revision)
			return newSnapshot(ctx, nodes)
		}
		if paths, ok := revision.changedSince(known); ok {
			err = readEach(ctx, store, paths, nodes.put)
		} else {
			nodes, err = readTree(ctx, store)
		}
		if err != nil {
			return nil, err
		}
		known = revision.Revision
	}
}

func newSnapshot(ctx context.Context, nodes nodeMap) (*Snapshot, error) {
	im, err := Load(ctx, nodes, nil)
	if err != nil {
		return nil, err
	}
	return &Snapshot{im, nodes}, nil
}

// lasting says whether a node belongs in a copy of its store. The others are about sessions, or about
// a copy or restore of this very store.
func lasting(p string) bool {
	return p != originPath && path.Dir(p) != PresencePath && path.Dir(p) != restorePath
}

// readTree returns the lasting nodes.
func readTree(ctx context.Context, store Reader) (nodeMap, error) {
	nodes := nodeMap{}
	for level := []string{"/"}; len(level) > 0; {
		children := make([][]string, len(level))
		err := pipeline(ctx, len(level), func(ctx context.Context, i int) error {
			names, err := store.Children(ctx, level[i])
			if errors.Is(err, ErrNoNode) { // deleted since it was listed
				return nil
			}
			for _, name := range names {
				if p := path.Join(level[i], name); lasting(p) {
					children[i] = append(children[i], p)
				}
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		level = slices.Concat(children...)
		if err := readEach(ctx, store, level, nodes.put); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

// A nodeMap is a tree in memory: the data of each node by its path.
type nodeMap map[string][]byte

func (m nodeMap) put(p string, node Node) error {
	if delete(m, p); node.Exists {
		m[p] = node.Data
	}
	return nil
}

func (m nodeMap) Read(_ context.Context, paths ...string) ([]Node, error) {
	nodes := make([]Node, len(paths))
	for i, p := range paths {
		nodes[i].Data, nodes[i].Exists = m[p]
	}
	return nodes, nil
}

func (m nodeMap) Children(_ context.Context, parent string) (names []string, err error) {
	if _, exists := m[parent]; !exists && parent != "/" {
		return nil, fmt.Errorf("%s: %w", parent, ErrNoNode)
	}
	for p := range m {
		if path.Dir(p) == parent {
			names = append(names, path.Base(p))
		}
	}
	slices.Sort(names)
	return names, nil
}
