package member

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/pause"
)

const (
	// restorePollInterval is how often a broker looks whether the others have reported.
	restorePollInterval = 250 * time.Millisecond
	// mergeTimeout bounds the end of a restore, which rewrites every partition's state.
	mergeTimeout = 10 * time.Minute
)

// A Restorer is a broker's part in a pending restore, which comes before it may join.
type Restorer struct {
	Store     meta.Store
	Settings  *config.Broker
	Logger    *slog.Logger
	Inventory meta.Inventory
	// Alone says that no other broker can use the store.
	Alone bool
}

// Run reports the inventory, and returns an image once the restore has ended. Whichever broker first
// finds all inventories there ends it. A report stays when its broker gives up waiting.
func (r Restorer) Run(ctx context.Context, im *meta.Image) (*meta.Image, error) {
	if err := meta.PutInventory(ctx, r.Store, im.Restore, r.Inventory); err != nil {
		return nil, fmt.Errorf("cannot report what this broker holds to the restore: %w", err)
	}
	var awaited []int32
	for ; ; pause.For(ctx, restorePollInterval) {
		next, missing, err := r.step(ctx, im)
		switch {
		case err == nil && !next.Restore.Pending:
			return next, nil
		case ctx.Err() != nil && len(awaited) > 0:
			return nil, fmt.Errorf("the restore has yet to hear from brokers %v: start each, with an empty --data-dir if its data is lost, and then this one again", awaited)
		case ctx.Err() != nil:
			return nil, errors.New("the restore has not ended in time: start every broker, and then this one again")
		case err != nil:
			return nil, fmt.Errorf("cannot finish the restore: %w: start this broker again", err)
		case len(missing) > 0 && !slices.Equal(missing, awaited):
			r.Logger.Info("the metadata has been restored; waiting for the other brokers to report what they hold", "brokers", missing)
		}
		im, awaited = next, missing
	}
}

func (r Restorer) step(ctx context.Context, known *meta.Image) (im *meta.Image, missing []int32, err error) {
	if im, err = meta.Load(ctx, r.Store, known); err != nil || !im.Restore.Pending {
		return im, nil, err
	}
	inventories, err := meta.ReadInventories(ctx, r.Store, im.Restore)
	if err != nil {
		return nil, nil, err
	}
	if missing, complete := controller.Inventories(inventories).Missing(im); !complete && !r.Alone {
		return im, missing, nil
	}
	if err := meta.BecomeMerger(ctx, r.Store); errors.Is(err, meta.ErrNodeExists) {
		return im, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), mergeTimeout)
	defer cancel()
	// The last merger may have finished since the load, and must then not be fenced.
	if im, err = meta.Load(ctx, r.Store, im); err == nil && im.Restore.Pending {
		im, err = r.merge(ctx, im, inventories)
	}
	if err != nil {
		return nil, nil, err
	}
	return im, nil, meta.ClearInventories(ctx, r.Store)
}

func (r Restorer) merge(ctx context.Context, over *meta.Image, inventories controller.Inventories) (*meta.Image, error) {
	writer, err := meta.Claim(ctx, r.Store, over, r.Inventory.BrokerID)
	if err != nil {
		return nil, err
	}
	d := writer.Image().Draft()
	unset, lostUsers := controller.EndRestore(d, r.Settings, inventories, time.Now())
	if err := writer.Commit(ctx, d); err != nil {
		return nil, err
	}
	for _, name := range slices.DeleteFunc(unset, controller.IsInternal) {
		r.Logger.Warn("the settings of a restored topic are lost; it keeps every record until they are given again", "topic", name)
	}
	for _, name := range lostUsers {
		r.Logger.Warn("the backup lacks the present password of a user, who is left out: make it again with weir user create", "user", name)
	}
	r.Logger.Info("the restore is complete", "topics", writer.Image().TopicCount())
	return writer.Image(), nil
}
