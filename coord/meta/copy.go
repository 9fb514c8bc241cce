package meta

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// originPath records what a store is a copy of. Every transaction of a Copy rewrites it under a
// version check, which fences a rival run and the late writes of an interrupted one.
const originPath = "/origin"

type originNode struct {
	header
	ClusterID string `json:"cluster_id"`
	Revision  int64  `json:"revision"`
}

// Copy makes an empty store hold the cluster that is in from, whose broker must be stopped.
//
// Until the copy is whole, to holds no cluster and cannot be formatted. After an error Copy may be run
// again, also if from has changed meanwhile. Repeating a finished copy changes nothing, even if the
// cluster has since run on to. A store that holds anything else is refused untouched.
func Copy(ctx context.Context, from, to Store) error {
	before, err := readRevision(ctx, from)
	if err != nil {
		return fmt.Errorf("read the metadata to copy: %w", err)
	}
	source, err := TakeSnapshot(ctx, from)
	if err != nil {
		return fmt.Errorf("read the metadata to copy: %w", err)
	}
	if source.Revision != before.Revision {
		return errors.New("the metadata to copy is changing: stop its broker first")
	}
	return copyTree(ctx, source.nodes, originNode{current, source.ClusterID, source.Revision}, to)
}

func copyTree(ctx context.Context, source nodeMap, origin originNode, to Store) error {
	nodes, err := to.Read(ctx, originPath, RevisionPath)
	if err != nil {
		return err
	}
	begun, finished := nodes[0], nodes[1].Exists
	var earlier originNode
	if begun.Exists {
		if err := decode(originPath, begun, &earlier); err != nil {
			return err
		}
		if earlier.ClusterID != origin.ClusterID {
			return fmt.Errorf("the target holds a copy of cluster %q, not of %q: choose an empty one", earlier.ClusterID, origin.ClusterID)
		}
	}
	if begun.Exists && finished {
		if earlier.Revision != origin.Revision {
			return fmt.Errorf("the target was copied at revision %d, and the source has since gone on to %d: choose an empty one",
				earlier.Revision, origin.Revision)
		}
		return nil
	}
	names, err := to.Children(ctx, "/")
	if err != nil {
		return err
	}
	for _, name := range names {
		if _, ours := source["/"+name]; !begun.Exists || !ours && "/"+name != originPath {
			return fmt.Errorf("the target is not empty, it holds %q: choose an empty one", "/"+name)
		}
	}
	if !begun.Exists {
		// With clusterPath taken, no Open can format the store.
		if err := to.Commit(ctx, putOp(originPath, false, origin), Op{Kind: OpCreate, Path: clusterPath, Data: source[clusterPath]}); err != nil {
			return fmt.Errorf("start the copy: %w", err)
		}
	}
	if err := finishCopy(ctx, to, source, Op{Kind: OpSet, Path: originPath, Data: encode(origin), Version: begun.Version}); err != nil {
		return fmt.Errorf("the copy was interrupted, run it again: %w", err)
	}
	return nil
}

// finishCopy writes what to still lacks. Each transaction opens with fence, at the next version.
func finishCopy(ctx context.Context, to Store, source nodeMap, fence Op) error {
	target, err := readTree(ctx, to)
	if err != nil {
		return err
	}
	ops, size := []Op{fence}, 0
	for _, op := range copyOps(source, target) {
		ops = append(ops, op)
		size += len(op.Path) + len(op.Data)
		if op.Path == RevisionPath || size >= fullTransactionBytes || len(ops) >= fullTransactionOps {
			if err := to.Commit(ctx, ops...); err != nil {
				return err
			}
			fence.Version++
			ops, size = []Op{fence}, 0
		}
	}
	return nil
}

// copyOps turns target into source. RevisionPath, which makes a tree a cluster, comes last.
func copyOps(source, target nodeMap) (ops []Op) {
	// A parent sorts before its children.
	for _, p := range slices.Backward(slices.Sorted(maps.Keys(target))) {
		if _, wanted := source[p]; !wanted {
			ops = append(ops, deleteOp(p))
		}
	}
	for _, p := range slices.Sorted(maps.Keys(source)) {
		switch data, exists := target[p]; {
		case p == RevisionPath:
		case !exists:
			ops = append(ops, Op{Kind: OpCreate, Path: p, Data: source[p]})
		case !bytes.Equal(data, source[p]):
			ops = append(ops, Op{Kind: OpSet, Path: p, Data: source[p], Version: AnyVersion})
		}
	}
	return append(ops, Op{Kind: OpCreate, Path: RevisionPath, Data: source[RevisionPath]})
}
