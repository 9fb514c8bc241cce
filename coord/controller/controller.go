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
	"github.com/weir-mq/weir/replication/rules"
)

// storeTimeout bounds how long one update waits for the store.
const storeTimeout = 10 * time.Second

// Config is what a Controller needs.
type Config struct {
	Store    meta.Store // stays the caller's to close
	BrokerID int32
	Settings *config.Broker
	Logger   *slog.Logger
	// OnImage, if set, gets every image in order: the first before Start returns, and each later one
	// before the change's caller gets its answer. It must not wait for another update.
	OnImage func(*meta.Image)
}

// Controller is the one writer of a cluster's metadata. It has no goroutine of its own, and is safe
// for concurrent use.
type Controller struct {
	cfg   Config
	ctx   context.Context
	image atomic.Pointer[meta.Image]

	turn    chan struct{} // a lock that a caller can give up waiting for; it guards the rest
	writer  *meta.Writer  // nil once closed
	ballots Ballots
}

// Start takes over from the controller of an image, as [meta.Claim] does. The end of ctx interrupts
// any later write.
func Start(ctx context.Context, cfg Config, over *meta.Image) (*Controller, error) {
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	claimCtx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	writer, err := meta.Claim(claimCtx, cfg.Store, over, cfg.BrokerID)
	if err != nil {
		return nil, err
	}
	c := &Controller{cfg: cfg, ctx: ctx, turn: make(chan struct{}, 1), writer: writer, ballots: Ballots{}}
	c.publish()
	return c, nil
}

// Close waits for a running update. Later ones are refused.
func (c *Controller) Close() {
	c.turn <- struct{}{}
	c.writer = nil
	<-c.turn
}

// Wait waits for a running update.
func (c *Controller) Wait() {
	c.turn <- struct{}{}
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
	ctx, cancel := context.WithTimeout(c.ctx, storeTimeout)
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

// Apply is Update for a rule that cannot fail.
func (c *Controller) Apply(ctx context.Context, rule func(*meta.Draft)) error {
	return c.Update(ctx, func(d *meta.Draft) error {
		rule(d)
		return nil
	})
}

// Hear takes in a broker's notes, and holds the elections that they allow.
func (c *Controller) Hear(ctx context.Context, from rules.Peer, notes []rules.Note) error {
	return c.Apply(ctx, func(d *meta.Draft) {
		now := time.Now()
		Hear(d, c.ballots, from, notes, now)
		Elect(d, c.cfg.Settings, c.ballots, now)
	})
}

// Maintain holds the elections that time allows, and runs the rule [Maintain].
func (c *Controller) Maintain(ctx context.Context, balanceLeaders bool) error {
	return c.Apply(ctx, func(d *meta.Draft) {
		now := time.Now()
		Elect(d, c.cfg.Settings, c.ballots, now)
		Maintain(d, c.cfg.Settings, balanceLeaders, now)
	})
}

// ElectUnclean runs the rule [ElectUnclean] on each partition, and returns the outcomes.
func (c *Controller) ElectUnclean(ctx context.Context, ids []rules.ID) []error {
	return c.UpdateEach(ctx, len(ids), false, func(d *meta.Draft, i int) error {
		return ElectUnclean(d, c.ballots, ids[i], time.Now())
	})
}

func (c *Controller) publish() {
	im := c.writer.Image()
	if c.image.Swap(im) != im && c.cfg.OnImage != nil {
		c.cfg.OnImage(im)
	}
}

// storeRefusal logs a failure of the store, and turns it into what a client may be told.
func (c *Controller) storeRefusal(err error) error {
	if c.ctx.Err() == nil {
		c.cfg.Logger.Error("cannot store a metadata change", "error", err)
	}
	switch {
	case errors.Is(err, meta.ErrFenced):
		return refusal.New(kerr.NotController, "%v", err)
	case errors.Is(err, meta.ErrTooLarge):
		return refusal.New(kerr.PolicyViolation, "%v", err)
	}
	return refusal.New(kerr.RequestTimedOut, "the metadata store did not confirm the change; the controller's log has the cause")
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
		_, err := CreateTopic(d, c.cfg.Settings, shapeInternal(spec, c.cfg.Settings))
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
