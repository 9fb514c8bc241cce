package meta

import (
	"context"
	"errors"
)

// The writes that go to a store directly, and are part of no revision.

// CatchUp makes later reads show all that was written before it, which in a new ZooKeeper session they
// need not. It changes nothing.
func CatchUp(ctx context.Context, store Store) error {
	err := commitRepeatably(ctx, store, Op{Kind: OpCheck, Path: RevisionPath, Version: AnyVersion})
	if errors.Is(err, ErrNoNode) {
		return nil
	}
	return err
}

// commitRepeatably sends an operation that may land twice, again whenever its connection is lost.
func commitRepeatably(ctx context.Context, store Store, op Op) error {
	for {
		if err := store.Commit(ctx, op); !errors.Is(err, errConnectionLost) {
			return err
		}
	}
}

// overwrite sets a node, whether or not it exists.
func overwrite(ctx context.Context, store Store, path string, doc document) error {
	err := commitRepeatably(ctx, store, putOp(path, false, doc))
	if errors.Is(err, ErrNodeExists) {
		return commitRepeatably(ctx, store, putOp(path, true, doc))
	}
	return err
}
