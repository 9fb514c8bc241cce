package meta

import (
	"context"
	"errors"
	"slices"
)

// The bounds of the history in RevisionPath. A reader that is further behind reads everything.
const (
	maxHistoryRevisions = 32
	maxHistoryPaths     = 1024
)

// ErrNoCluster means that no controller has used the store yet.
var ErrNoCluster = errors.New("the metadata store holds no cluster")

type revisionNode struct {
	header
	Revision        int64 `json:"revision"`
	ControllerID    int32 `json:"controller_id"`
	ControllerEpoch int64 `json:"controller_epoch"`
	// Unfinished is the id of the topic, if any, whose change goes on in the next transaction.
	Unfinished string `json:"unfinished,omitempty"`
	// History lists the paths that each of the last revisions wrote, this one last.
	History [][]string `json:"history"`

	version int32 // of the node in the store
}

func readRevision(ctx context.Context, store Reader) (revisionNode, error) {
	nodes, err := store.Read(ctx, RevisionPath)
	if err != nil {
		return revisionNode{}, err
	}
	if !nodes[0].Exists {
		return revisionNode{}, ErrNoCluster
	}
	r := revisionNode{version: nodes[0].Version}
	err = decode(RevisionPath, nodes[0], &r)
	return r, err
}

// next returns the revision that follows r by ops.
func (r revisionNode) next(ops []Op, unfinished string) revisionNode {
	paths := make([]string, len(ops))
	for i, op := range ops {
		paths[i] = op.Path
	}
	slices.Sort(paths)
	r.History = append(slices.Clone(r.History), slices.Compact(paths))
	for len(r.History) > maxHistoryRevisions || len(slices.Concat(r.History...)) > maxHistoryPaths {
		r.History = r.History[1:]
	}
	r.Revision++
	r.Unfinished = unfinished
	r.version++
	return r
}

// changedSince returns the paths written after a revision, if the history reaches back to it.
func (r revisionNode) changedSince(revision int64) (paths []string, ok bool) {
	first := int64(len(r.History)) - (r.Revision - revision)
	if first < 0 || revision > r.Revision || revision == 0 {
		return nil, false
	}
	return slices.Concat(r.History[first:]...), true
}

func (r revisionNode) stamp(d *Draft) *Image {
	d.Revision, d.ControllerID, d.ControllerEpoch = r.Revision, r.ControllerID, r.ControllerEpoch
	return d.Finish()
}
