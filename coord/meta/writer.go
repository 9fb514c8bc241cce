package meta

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
)

// ZooKeeper drops a connection that sends over 1 MiB. A transaction is closed once it has reached
// either of the first two bounds, so it is at most one node and the revision larger.
const (
	fullTransactionBytes = 256 << 10
	fullTransactionOps   = 500
	maxNodeBytes         = 512 << 10
)

// ErrFenced means that another controller has claimed the store. The Writer is of no further use.
var ErrFenced = errors.New("another controller has taken over")

// ErrTooLarge means that a change was refused whole, because one of its nodes is too large to store.
var ErrTooLarge = errors.New("metadata node is too large")

// Writer is the right to change a store, held under one controller epoch. It is not safe for
// concurrent use.
type Writer struct {
	store    Store
	image    *Image
	revision revisionNode
	inDoubt  bool // a write failed, so the store may be ahead of image
}

// Open returns the newest image of a store. An empty store becomes that of a new cluster with the
// given id. One that holds anything else, or that cannot be read whole, is left untouched.
func Open(ctx context.Context, store Store, clusterID string) (*Image, error) {
	im, err := Load(ctx, store, nil)
	if !errors.Is(err, ErrNoCluster) {
		return im, err
	}
	// The nodes exist if another broker was quicker, and then the second load finds its cluster.
	if err := format(ctx, store, clusterID); err != nil && !errors.Is(err, ErrNodeExists) {
		return nil, err
	}
	if im, err = Load(ctx, store, nil); errors.Is(err, ErrNoCluster) {
		if nodes, err := store.Read(ctx, originPath); err == nil && nodes[0].Exists {
			return nil, errors.New("the metadata store holds an unfinished copy: run weir cluster adopt, or weir cluster restore, again")
		}
		return nil, errors.New("the metadata store is in use by something other than Weir: choose an empty one")
	}
	return im, err
}

// Claim takes over from the controller of an image of the store, with one version-checked write that
// raises the controller epoch and so fences every earlier Writer. It returns ErrFenced if another
// broker has done so first.
func Claim(ctx context.Context, store Store, over *Image, controllerID int32) (*Writer, error) {
	im, revision, err := load(ctx, store, over)
	if err != nil {
		return nil, err
	}
	if revision.ControllerEpoch != over.ControllerEpoch {
		return nil, ErrFenced
	}
	revision.ControllerID = controllerID
	revision.ControllerEpoch++
	w := &Writer{store: store, image: im, revision: revision}
	if err := w.settle(ctx, putOp(controllerPath, true, controllerNode{current, controllerID, revision.ControllerEpoch})); err != nil {
		return nil, err
	}
	return w, nil
}

func format(ctx context.Context, store Store, clusterID string) error {
	ops := []Op{
		putOp(RevisionPath, false, revisionNode{header: current, Revision: 1, ControllerID: -1}),
		putOp(clusterPath, false, clusterNode{current, clusterID}),
		putOp(controllerPath, false, controllerNode{current, -1, 0}),
		putOp(producerIDsPath, false, producerIDsNode{header: current}),
	}
	for _, path := range folderPaths {
		ops = append(ops, putOp(path, false, current))
	}
	return store.Commit(ctx, ops...)
}

// Image returns the newest image that the Writer knows to be stored.
func (w *Writer) Image() *Image { return w.image }

// Sync finds out how much of a failed Commit was stored, and brings Image up to that. It does nothing
// unless one has failed.
func (w *Writer) Sync(ctx context.Context) error {
	if !w.inDoubt {
		return nil
	}
	im, revision, err := load(ctx, w.store, w.image)
	if err != nil {
		return err
	}
	if revision.ControllerEpoch != w.revision.ControllerEpoch {
		return ErrFenced
	}
	w.image, w.revision = im, revision
	return w.settle(ctx)
}

// settle writes a revision with only the given ops, so that no write that is still on its way can land, and then
// deletes the nodes that an interrupted change left outside the image.
func (w *Writer) settle(ctx context.Context, first ...Op) error {
	if err := w.write(ctx, w.image.Draft(), []step{{first, w.revision.Unfinished}}); err != nil {
		return err
	}
	if w.revision.Unfinished == "" {
		return nil
	}
	w.inDoubt = true
	id, err := parseTopicID(w.revision.Unfinished)
	if err != nil {
		return err
	}
	names, err := w.store.Children(ctx, topicPath(id))
	if err != nil {
		return err
	}
	pages := pageCount(len(partitionsOf(w.image.TopicByID(id))))
	var ops []Op
	for _, name := range names {
		if page, err := strconv.Atoi(name); err == nil && page >= pages {
			ops = append(ops, deleteOp(pagePath(id, page)))
		}
	}
	if pages == 0 {
		ops = append(ops, deleteOp(topicPath(id)))
	}
	return w.write(ctx, w.image.Draft(), append(topicSteps(id, ops), step{}))
}

// Commit stores a draft of Image, which then returns the result. After an error other than
// ErrTooLarge any prefix of the change may be stored, and Sync must succeed before the next draft is made.
func (w *Writer) Commit(ctx context.Context, d *Draft) error {
	if w.inDoubt || d.base != w.image {
		return errors.New("the draft is not of the stored image")
	}
	steps := diff(d)
	if len(steps) == 0 {
		return nil
	}
	for _, s := range steps {
		for _, op := range s.ops {
			if len(op.Data) > maxNodeBytes {
				return fmt.Errorf("%w: %s would take %d bytes of at most %d", ErrTooLarge, op.Path, len(op.Data), maxNodeBytes)
			}
		}
	}
	return w.write(ctx, d, steps)
}

// write packs steps into transactions, and takes d as the image once they are all stored.
func (w *Writer) write(ctx context.Context, d *Draft, steps []step) error {
	w.inDoubt = true
	var ops []Op
	var size int
	for i, s := range steps {
		for _, op := range s.ops {
			ops = append(ops, op)
			size += len(op.Path) + len(op.Data)
		}
		if i == len(steps)-1 || size >= fullTransactionBytes || len(ops) >= fullTransactionOps {
			if err := w.transact(ctx, ops, s.unfinished); err != nil {
				return err
			}
			ops, size = nil, 0
		}
	}
	w.image, w.inDoubt = w.revision.stamp(d), false
	return nil
}

func (w *Writer) transact(ctx context.Context, ops []Op, unfinished string) error {
	next := w.revision.next(ops, unfinished)
	fence := Op{Kind: OpSet, Path: RevisionPath, Data: encode(next), Version: w.revision.version}
	if err := w.store.Commit(ctx, append([]Op{fence}, ops...)...); err != nil {
		if err := w.resolve(ctx, next, err); err != nil {
			return err
		}
	}
	w.revision = next
	return nil
}

// resolve returns nil if the transaction that was to write next is stored in spite of its error.
func (w *Writer) resolve(ctx context.Context, next revisionNode, commitErr error) error {
	stored, err := readRevision(ctx, w.store)
	switch {
	case err != nil || stored.Revision < next.Revision:
		return commitErr
	case stored.ControllerEpoch != next.ControllerEpoch || stored.ControllerID != next.ControllerID:
		return ErrFenced
	case errors.Is(commitErr, ErrBadVersion) || !bytes.Equal(encode(stored), encode(next)):
		// The revision is that of another write: a late one of ours, or a rival's claim under our id.
		return commitErr
	}
	return nil
}
