// Package controller decides every change to the cluster's metadata.
//
// A rule is a function that changes a [meta.Draft]. It does no I/O and has no clock or randomness (ids
// are passed in), so a simulation can run it. A rule that returns an error has changed nothing, so
// several may share a draft and fail one by one; the error carries the protocol's code.
//
// A [Controller] runs rules, one [Controller.Update] at a time, and stores what they change.
package controller

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/refusal"
)

// storeTimeout bounds how long one update waits for the store.
const storeTimeout = 30 * time.Second

// Config is what a Controller needs.
type Config struct {
	Store    meta.Store // stays the caller's to close
	BrokerID int32
	// ClusterID is the data folder's. An empty store takes it; a store with another is refused.
	ClusterID string
	Settings  *config.Broker
	Logger    *slog.Logger
	// OnImage, if set, gets every image in order: the first before Start returns, and each later one
	// before the change's caller gets its answer. It must not wait for another update.
	OnImage func(*meta.Image)
}

// Controller is the one writer of a cluster's metadata. It has no goroutine of its own, and is safe
// for concurrent use.
type Controller struct {
	cfg   Config
	image atomic.Pointer[meta.Image]

	turn   chan struct{} // a lock that a caller can give up waiting for; it guards writer
	writer *meta.Writer  // nil once closed
}

// Start takes control of the store, fencing any earlier controller.
func Start(ctx context.Context, cfg Config) (*Controller, error) {
	if cfg.ClusterID == "" {
		return nil, errors.New("the controller needs a cluster id")
	}
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	writer, err := meta.Claim(ctx, cfg.Store, cfg.ClusterID, cfg.BrokerID)
	if err != nil {
		return nil, err
	}
	c := &Controller{cfg: cfg, turn: make(chan struct{}, 1), writer: writer}
	c.publish()
	return c, nil
}

// Close waits for a running update. Later ones are refused.
func (c *Controller) Close() {
	c.turn <- struct{}{}
	c.writer = nil
	<-c.turn
}

// Image returns the newest stored image.
func (c *Controller) Image() *meta.Image { return c.image.Load() }

// Update runs rule on a draft of the newest image, then stores and publishes the result. If rule
// returns an error, nothing changes. After any other error, some of the change may yet take effect.
// ctx ends only the wait for earlier updates: a client that leaves does not interrupt a write.
func (c *Controller) Update(ctx context.Context, rule func(*meta.Draft) error) error {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return refusal.New(kerr.RequestTimedOut, "gave up waiting for the controller: %v", ctx.Err())
	}
	if c.writer == nil {
		return refusal.New(kerr.NotController, "the controller has stopped")
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	if err := c.writer.Sync(ctx); err != nil {
		return c.storeRefusal(err)
	}
	defer c.publish()
	draft := c.writer.Image().Draft()
	if err := rule(draft); err != nil {
		return err
	}
	if err := c.writer.Commit(ctx, draft); err != nil {
		return c.storeRefusal(err)
	}
	return nil
}

// UpdateEach runs rule for each of a request's n items in one update, and returns each item's
// outcome. With validateOnly, nothing is stored.
func (c *Controller) UpdateEach(ctx context.Context, n int, validateOnly bool, rule func(d *meta.Draft, i int) error) []error {
	errs := make([]error, n)
	each := func(d *meta.Draft) error {
		for i := range errs {
			errs[i] = rule(d, i)
		}
		return nil
	}
	var err error
	if validateOnly {
		err = each(c.Image().Draft())
	} else {
		err = c.Update(ctx, each)
	}
	for i := range errs {
		errs[i] = cmp.Or(errs[i], err)
	}
	return errs
}

func (c *Controller) publish() {
	im := c.writer.Image()
	if c.image.Swap(im) != im && c.cfg.OnImage != nil {
		c.cfg.OnImage(im)
	}
}

// storeRefusal logs a failure of the store, and turns it into what a client may be told.
func (c *Controller) storeRefusal(err error) error {
	c.cfg.Logger.Error("cannot store a metadata change", "error", err)
	switch {
	case errors.Is(err, meta.ErrFenced):
		return refusal.New(kerr.NotController, "%v", err)
	case errors.Is(err, meta.ErrTooLarge):
		return refusal.New(kerr.PolicyViolation, "%v", err)
	}
	return refusal.New(kerr.RequestTimedOut, "the metadata store did not confirm the change; the controller's log has the cause")
}

// Register records a broker that has started, as the rule [Register] does.
func (c *Controller) Register(ctx context.Context, b meta.Broker) (epoch int64, err error) {
	err = c.Update(ctx, func(d *meta.Draft) (err error) {
		epoch, err = Register(d, b)
		return err
	})
	return epoch, err
}

// ConfirmRemovals records that a broker has deleted its replicas of the given topics.
func (c *Controller) ConfirmRemovals(ctx context.Context, broker int32, ids []meta.TopicID) error {
	return c.Update(ctx, func(d *meta.Draft) error {
		ConfirmRemovals(d, broker, ids)
		return nil
	})
}

// AllocateProducerIDs returns a block of ids that nobody has had, or ever will.
func (c *Controller) AllocateProducerIDs(ctx context.Context) (ProducerIDBlock, error) {
	var block ProducerIDBlock
	if err := c.Update(ctx, func(d *meta.Draft) error {
		block = AllocateProducerIDs(d)
		return nil
	}); err != nil {
		return ProducerIDBlock{}, err
	}
	return block, nil
}

// AutoCreateTopics creates topics with the default shape, and returns the outcome for each name.
// A topic that exists already counts as a success.
func (c *Controller) AutoCreateTopics(ctx context.Context, names []string) []error {
	return c.UpdateEach(ctx, len(names), false, func(d *meta.Draft, i int) error {
		if d.Topic(names[i]) != nil {
			return nil
		}
		spec := TopicSpec{ID: NewTopicID(), Name: names[i], Partitions: UseDefault, ReplicationFactor: UseDefault}
		_, err := CreateTopic(d, c.cfg.Settings, spec)
		return err
	})
}

// NewTopicID returns a random id. Its text never starts with '-', which a command line would take
// for a flag.
func NewTopicID() (id meta.TopicID) {
	_, _ = rand.Read(id[:]) // never fails
	id[0] &= 0x7f
	return id
}
