// Package member is a broker's part in its cluster. It announces the broker, follows the
// metadata, takes over as controller when there is none, and carries requests to whichever
// broker is the controller. A single node is a cluster of one, and runs the same code.
//
// Nothing here is needed for safety, which rests on the epochs in the metadata. This package
// only decides when to act, and a wrong guess that a broker is dead costs a failover.
package member

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/pause"
	"github.com/weir-mq/weir/internal/peer"
	"github.com/weir-mq/weir/replication/rules"
)

const (
	// retryDelay follows a failure of the store or of a request to the controller.
	retryDelay = 50 * time.Millisecond
	// complaintInterval is how often a failure that goes on is logged.
	complaintInterval = 10 * time.Second
)

// Config says how a broker takes part.
type Config struct {
	Store    meta.Store // stays the caller's to close
	Settings *config.Broker
	Logger   *slog.Logger
	Keys     *peer.Keys
	// Self has the broker's id, presence and rack.
	Self meta.Broker
	// Losses returns what the broker may have lost since the run that is on record.
	Losses func(recordedRun string) controller.Losses
	// OnImage gets images in order, from the first that has this run's registration on. It
	// may skip some, and must not wait for the controller.
	OnImage func(*meta.Image)
	// OnForward serves a client's request that another broker has passed to the controller.
	OnForward func(ctx context.Context, frame []byte) (reply []byte, err error)
	// OnFailure is told if the broker cannot stay in the cluster.
	OnFailure func(error)
}

// A Member is a broker in its cluster.
type Member struct {
	cfg        Config
	ctx        context.Context
	cancel     context.CancelFunc
	workers    sync.WaitGroup
	complaints rate.Sometimes

	publishMu  sync.Mutex
	registered bool // OnImage gets the images
	view       atomic.Pointer[view]
	controller atomic.Pointer[controller.Controller]
	leaving    atomic.Bool
	peers      peers
	changed    chan struct{} // wakes supervise
}

// New returns a member that starts from an image of the store, and has yet to Join.
func New(cfg Config, im *meta.Image) *Member {
	m := &Member{cfg: cfg, changed: make(chan struct{}, 1), complaints: rate.Sometimes{Interval: complaintInterval}}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.peers.byID = map[int32]*watchedPeer{}
	first := &view{Image: im, replaced: make(chan struct{})}
	first.term, first.endTerm = context.WithCancel(m.ctx)
	m.view.Store(first)
	return m
}

// Join announces and registers the broker. When it returns, OnImage has had an image.
func (m *Member) Join(ctx context.Context) error {
	if err := m.announce(ctx); err != nil {
		return err
	}
	// A first or only broker need not wait for a round of supervise.
	if err := m.settleController(); err != nil && !errors.Is(err, meta.ErrFenced) {
		return fmt.Errorf("cannot take over as controller: %w", err)
	}
	m.repeat("cannot follow the metadata", m.follow)
	m.repeat("cannot follow which brokers are present", m.followPresence)
	m.workers.Go(m.supervise)

	recordedRun := ""
	if record := m.Image().Brokers[m.cfg.Self.ID]; record != nil {
		recordedRun = record.Run
	}
	if err := m.register(ctx, m.cfg.Losses(recordedRun)); err != nil {
		return fmt.Errorf("cannot register with the cluster's controller: %w: check that this broker can reach the others at the addresses that they advertise", err)
	}
	m.repeat("cannot register again", m.stayRegistered)
	return nil
}

func (m *Member) register(ctx context.Context, losses controller.Losses) error {
	a, err := m.ask(ctx, message{Op: opRegister, Broker: &m.cfg.Self, Losses: losses})
	if err != nil {
		return err
	}
	return m.awaitRevision(ctx, a.Revision)
}

// stayRegistered waits until the broker has been taken for dead, and registers it again.
func (m *Member) stayRegistered() error {
	err := m.Await(m.ctx, func(im *meta.Image) bool {
		return m.otherRun(im) != nil || !im.Live(m.cfg.Self.ID) && !m.leaving.Load()
	})
	if err != nil {
		return err
	}
	if other := m.otherRun(m.Image()); other != nil {
		m.yield(other.Presence)
		return nil
	}
	m.cfg.Logger.Warn("the cluster has taken this broker for dead; registering again")
	return m.register(m.ctx, controller.Losses{})
}

// otherRun returns the registration of this broker's id if it is not this run's.
func (m *Member) otherRun(im *meta.Image) *meta.Broker {
	if record := im.Brokers[m.cfg.Self.ID]; record != nil && record.Run != m.cfg.Self.Run {
		return record
	}
	return nil
}

// yield ends the member, because another broker has taken its id.
func (m *Member) yield(to meta.Presence) {
	m.cancel()
	m.cfg.OnFailure(fmt.Errorf("the broker at %s has taken over broker id %d: give each broker an id of its own", to.Addr(), m.cfg.Self.ID))
}

// Leave hands the broker's partitions over and takes it out of every ISR, so that it can
// stop without stalling anyone. It gives up when ctx ends.
func (m *Member) Leave(ctx context.Context) error {
	m.leaving.Store(true)
	im, self := m.Image(), m.cfg.Self.ID
	if len(im.Brokers) == 1 || !im.Live(self) {
		return nil
	}
	// A controller that does not answer at all is not waited for as long as a hand-over.
	prompt, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	a, err := m.ask(prompt, message{Op: opStop})
	if err == nil {
		err = m.Await(ctx, func(im *meta.Image) bool { return im.Revision >= a.Revision && !controller.CanHandOver(im, self) })
	}
	if err == nil {
		err = m.Abandon(ctx)
	}
	return err
}

// Abandon has the broker counted as dead at once, and for the rest of its run.
func (m *Member) Abandon(ctx context.Context) error {
	if m.leaving.Store(true); len(m.Image().Brokers) == 1 {
		return nil
	}
	_, err := m.ask(ctx, message{Op: opLeave})
	return err
}

// Close stops all that the member runs. The broker stays present until its store is closed.
func (m *Member) Close() {
	m.cancel()
	m.workers.Wait()
	m.resign()
}

// Controller returns the controller if this broker is it, or nil.
func (m *Member) Controller() *controller.Controller { return m.controller.Load() }

// self returns this run's registration, whose epoch is 0 until it has one.
func (m *Member) self(im *meta.Image) rules.Peer {
	if record := im.Brokers[m.cfg.Self.ID]; record != nil && record.Run == m.cfg.Self.Run {
		return record.Peer()
	}
	return rules.Peer{ID: m.cfg.Self.ID}
}

func (m *Member) signal() {
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

func (m *Member) wait(event <-chan struct{}) {
	select {
	case <-event:
	case <-m.ctx.Done():
	}
}

// repeat runs step again and again until Close, with a pause after each failure.
func (m *Member) repeat(complaint string, step func() error) {
	m.workers.Go(func() {
		for m.ctx.Err() == nil {
			if err := step(); err != nil {
				m.complain(complaint, err)
				pause.For(m.ctx, retryDelay)
			}
		}
	})
}

func (m *Member) complain(complaint string, err error) {
	if err != nil && m.ctx.Err() == nil {
		m.complaints.Do(func() { m.cfg.Logger.Warn(complaint, "error", err) })
	}
}
