package meta

import (
	"context"
	"errors"
	"fmt"
	"strconv"
)

const stampsPath = "/brokers/stamps"

// A Stamp is a count that a broker raises in its data folder and then in the store, so that at a start
// it shows which of the two has gone back. Only that broker writes it, and it is part of no revision.
type Stamp struct {
	FolderID string `json:"folder_id"`
	Run      string `json:"run"`
	Count    int64  `json:"count"`
}

type stampNode struct {
	header
	Stamp
}

func stampPath(id int32) string { return stampsPath + "/" + strconv.Itoa(int(id)) }

// ReadStamp returns a broker's stamp, which is zero if it has none.
func ReadStamp(ctx context.Context, store Store, id int32) (Stamp, error) {
	stamp, _, err := readStampNode(ctx, store, id)
	return stamp, err
}

func readStampNode(ctx context.Context, store Store, id int32) (Stamp, Node, error) {
	nodes, err := store.Read(ctx, stampPath(id))
	if err != nil || !nodes[0].Exists {
		return Stamp{}, Node{}, err
	}
	var doc stampNode
	err = decode(stampPath(id), nodes[0], &doc)
	return doc.Stamp, nodes[0], err
}

// SetStamp stores the first stamp of a run. It checks the node's version, so that a write which
// outlives its run cannot undo the stamps of the next.
func SetStamp(ctx context.Context, store Store, id int32, stamp Stamp) error {
	for {
		stored, node, err := readStampNode(ctx, store, id)
		if err != nil || stored == stamp {
			return err
		}
		op := putOp(stampPath(id), node.Exists, stampNode{current, stamp})
		op.Version = node.Version
		switch err := store.Commit(ctx, op); {
		case errors.Is(err, ErrNoNode):
			if err := overwrite(ctx, store, stampsPath, current); err != nil {
				return err
			}
		case !errors.Is(err, ErrBadVersion) && !errors.Is(err, ErrNodeExists) && !errors.Is(err, errConnectionLost):
			return err
		}
	}
}

// RaiseStamp stores a stamp in place of the one before it, and of no other: that would hide a
// rollback, or undo the stamp of a broker that has taken over the id. It may be repeated.
func RaiseStamp(ctx context.Context, store Store, id int32, stamp Stamp) error {
	stored, node, err := readStampNode(ctx, store, id)
	switch {
	case err != nil || stored == stamp:
		return err
	case stored != Stamp{stamp.FolderID, stamp.Run, stamp.Count - 1}:
		return fmt.Errorf("metadata node %s is not as this broker left it", stampPath(id))
	}
	return store.Commit(ctx, Op{Kind: OpSet, Path: stampPath(id), Data: encode(stampNode{current, stamp}), Version: node.Version})
}
