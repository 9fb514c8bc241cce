package member

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/pause"
	"github.com/weir-mq/weir/internal/peer"
)

// expiryMargin is how much later than its timeout ZooKeeper may end a session.
const expiryMargin = 5 * time.Second

// announce makes the broker present. If a broker with its id already is, that may be a dead
// run of this one, or a duplicate.
func (m *Member) announce(ctx context.Context) error {
	self := m.cfg.Self
	giveUp := time.Now().Add(m.cfg.Settings.Cluster.SessionTimeout + expiryMargin)
	for replace, told := false, false; ; {
		err := meta.Announce(ctx, m.cfg.Store, self.ID, self.Presence, replace)
		if err == nil {
			return nil
		}
		present, readErr := meta.ReadPresences(ctx, m.cfg.Store)
		if readErr != nil {
			return fmt.Errorf("cannot announce this broker: %w", errors.Join(err, readErr))
		}
		other, taken := present[self.ID]
		if other.Run == self.Run { // only the answer was lost
			return nil
		}
		if replace = false; taken {
			// An address that this broker is bound to cannot be another's.
			dialErr := error(syscall.ECONNREFUSED)
			if other.Addr() != self.Addr() {
				dialErr = probe(ctx, other.Addr())
			}
			// The port of a frozen broker accepts too, but the cluster has then taken it for dead.
			if dialErr == nil && m.Image().Live(self.ID) || time.Now().After(giveUp) {
				return fmt.Errorf("broker id %d is in use by the broker at %s: stop that one, or choose another --broker-id", self.ID, other.Addr())
			}
			replace = other.FolderID == self.FolderID && errors.Is(dialErr, syscall.ECONNREFUSED)
		}
		if !replace {
			if taken && !told {
				told = true
				m.cfg.Logger.Info("waiting for the session of another broker with this id to expire", "address", other.Addr())
			}
			pause.For(ctx, retryDelay)
		}
	}
}

func probe(ctx context.Context, addr string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	conn, err := peer.Dial(ctx, peer.Endpoint{Addr: addr})
	if err == nil {
		_ = conn.Close() // it has answered, which is all that was asked
	}
	return err
}

// followPresence reads which brokers are present, and waits for that to change. It also
// announces this broker again when its session has expired.
func (m *Member) followPresence() error {
	changed, err := m.cfg.Store.WatchChildren(m.ctx, meta.PresencePath)
	if err != nil {
		return err
	}
	present, err := meta.ReadPresences(m.ctx, m.cfg.Store)
	if err != nil {
		return err
	}
	self := m.cfg.Self
	switch own, exists := present[self.ID]; {
	case !exists:
		return meta.Announce(m.ctx, m.cfg.Store, self.ID, self.Presence, false)
	case own.Run != self.Run:
		m.yield(own)
		return nil
	}
	delete(present, self.ID)
	m.watchPeers(present)
	m.signal()
	m.wait(changed)
	return nil
}
