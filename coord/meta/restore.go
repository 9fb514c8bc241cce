package meta

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"
)

const restorePath = "/restore"

// ProducerIDsPerBlock is the most producer ids that one revision gives out.
const ProducerIDsPerBlock = 1000

// ErrOccupied means that a snapshot was not restored, because the store holds a cluster.
var ErrOccupied = errors.New("the metadata store holds a cluster")

// A Restore is an operator's word that the brokers are to go on from metadata which may be older than
// their data.
type Restore struct {
	// From is the revision of that metadata.
	From int64 `json:"from"`
	// Revision is the first one since. It is the time in milliseconds, which no cluster's revisions
	// keep up with, so that it is above every revision that has been lost.
	Revision int64 `json:"revision"`
	// Pending says that the brokers' inventories have yet to be merged in. Until then none may join.
	Pending bool `json:"pending,omitempty"`
}

type restoreNode struct {
	header
	Restore
}

// Restore puts the snapshot into an empty store, with a pending Restore. Until it is whole the store
// holds no cluster, and after an error it may be run again.
func (s *Snapshot) Restore(ctx context.Context, to Store, now time.Time) error {
	switch im, err := Load(ctx, to, nil); {
	case err == nil:
		return fmt.Errorf("%w, %s, at revision %d", ErrOccupied, im.ClusterID, im.Revision)
	case !errors.Is(err, ErrNoCluster):
		return err
	}
	revision, err := readRevision(ctx, s.nodes)
	if err != nil {
		return err
	}
	nodes := maps.Clone(s.nodes)
	for _, op := range restoreOps(s.Image, revision, now) {
		nodes[op.Path] = op.Data
	}
	return copyTree(ctx, nodes, originNode{current, s.ClusterID, s.Revision}, to)
}

// RestoreInPlace starts a Restore from what a store holds, which it returns. No broker may be present.
func RestoreInPlace(ctx context.Context, store Store, now time.Time) (*Image, error) {
	im, revision, err := load(ctx, store, nil)
	if err != nil {
		return nil, err
	}
	present, err := store.Children(ctx, PresencePath)
	if err != nil {
		return nil, err
	}
	if len(present) > 0 {
		return nil, fmt.Errorf("brokers %v are running: stop them, or if they are down, wait for their sessions to expire", present)
	}
	return im, store.Commit(ctx, restoreOps(im, revision, now)...)
}

func restoreOps(im *Image, revision revisionNode, now time.Time) []Op {
	restore := Restore{From: im.Revision, Revision: max(im.Revision+1, now.UnixMilli()), Pending: true}
	if im.Restore.Pending {
		restore.From = im.Restore.From
	}
	revision.Revision, revision.History = restore.Revision, nil
	return []Op{
		{Kind: OpSet, Path: RevisionPath, Data: encode(revision), Version: revision.version},
		putOp(restorePath, im.Restore != Restore{}, restoreNode{current, restore}),
		putOp(producerIDsPath, true, producerIDsNode{current, max(im.NextProducerID, restore.Revision*ProducerIDsPerBlock)}),
	}
}
