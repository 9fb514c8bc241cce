package member

import (
	"context"
	"errors"
	"time"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/replication/rules"
)

const (
	// superviseInterval is how often the member looks at the cluster unprompted.
	superviseInterval = 500 * time.Millisecond
	// maintainInterval spaces the controller's passes over all partitions.
	maintainInterval = 100 * time.Millisecond
)

// supervise sees to it that the cluster has a controller, and does the controller's rounds
// when that is this broker.
func (m *Member) supervise() {
	var maintained time.Time
	balanced := time.Now()
	for next := time.Duration(0); m.ctx.Err() == nil; {
		select {
		case <-m.changed:
		case <-time.After(next):
		case <-m.ctx.Done():
			return
		}
		next = superviseInterval

		err := m.settleController()
		c := m.Controller()
		if err == nil && c != nil {
			err = m.fenceDead(c)
		}
		if err == nil && c != nil {
			if next = time.Until(maintained.Add(maintainInterval)); next <= 0 {
				cluster := m.cfg.Settings.Cluster
				balance := cluster.BalanceLeaders && time.Since(balanced) >= cluster.LeaderBalanceInterval
				err = c.Maintain(m.ctx, balance)
				if maintained, next = time.Now(), superviseInterval; balance {
					balanced = maintained
				}
			}
		}
		if err != nil {
			if !errors.Is(err, meta.ErrFenced) {
				m.complain("cannot act as controller", err)
			}
			next = retryDelay
		}
	}
}

// settleController steps down if another broker has taken over, and takes over from one that
// is gone. Rivals are told apart by the one version-checked write of meta.Claim.
func (m *Member) settleController() error {
	im := m.Image()
	if c := m.Controller(); c != nil {
		if c.Image().ControllerEpoch >= im.ControllerEpoch {
			return nil
		}
		m.resign()
	}
	if id := im.ControllerID; id != m.cfg.Self.ID {
		p, present := m.peer(id)
		if !present {
			present, err := m.readPresences()
			if _, back := present[id]; back || err != nil {
				return err
			}
		} else if p.deadAt == nil || p.deadAt.ControllerEpoch != im.ControllerEpoch {
			return nil
		}
	}

	c, err := controller.Start(m.ctx, controller.Config{
		Store: m.cfg.Store, BrokerID: m.cfg.Self.ID, Settings: m.cfg.Settings, Logger: m.cfg.Logger, OnImage: m.publish,
	}, im)
	if err != nil {
		return err
	}
	if err := c.Apply(m.ctx, func(d *meta.Draft) { controller.ApplyCommitSettings(d, m.cfg.Settings) }); err != nil {
		c.Close()
		return err
	}
	m.controller.Store(c)
	if len(im.Brokers) > 1 {
		m.cfg.Logger.Info("this broker is now the controller", "epoch", c.Image().ControllerEpoch)
	}
	return nil
}

func (m *Member) resign() {
	if c := m.controller.Swap(nil); c != nil {
		c.Close()
	}
}

// readPresences asks the store, for when the last news of it may be older than an image.
func (m *Member) readPresences() (map[int32]meta.Presence, error) {
	ctx, cancel := context.WithTimeout(m.ctx, callTimeout)
	defer cancel()
	return meta.ReadPresences(ctx, m.cfg.Store)
}

// fenceDead fences the brokers whose session has ended, whose port has closed, or that have fallen silent.
func (m *Member) fenceDead(c *controller.Controller) (err error) {
	var dead []rules.Peer
	var present map[int32]meta.Presence
	im := c.Image()
	for id, b := range im.Brokers {
		switch p, known := m.peer(id); {
		case b.Fenced, b.Run == m.cfg.Self.Run:
		case known && p.Run == b.Run:
			if p.deadAt != nil && p.deadAt.Current(b.Peer()) {
				dead = append(dead, b.Peer())
			}
		default:
			if present == nil {
				if present, err = m.readPresences(); err != nil {
					return err
				}
			}
			// This broker's own last run needs no fence: it is about to register, which does as much.
			if p, exists := present[id]; !exists || p.Run != b.Run && id != m.cfg.Self.ID {
				dead = append(dead, b.Peer())
			}
		}
	}
	if len(dead) == 0 {
		return nil
	}
	if err := c.Apply(m.ctx, func(d *meta.Draft) { controller.Fence(d, time.Now(), dead...) }); err != nil {
		return err
	}
	for _, peer := range dead {
		m.cfg.Logger.Warn("a broker is gone, and its partitions go to the others", "broker", peer.ID)
	}
	return nil
}
