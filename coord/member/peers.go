package member

import (
	"context"
	"errors"
	"sync"
	"syscall"
	"time"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/peer"
)

const (
	// A dying process may close a connection a moment before it closes its listener.
	redialDelay = 10 * time.Millisecond
	// unreachableDelay follows a dial that has failed.
	unreachableDelay = 500 * time.Millisecond
	maxStrikes       = 10
)

// peers is the other brokers that are present.
type peers struct {
	mu   sync.Mutex
	byID map[int32]*watchedPeer
}

type watchedPeer struct {
	meta.Presence
	stop context.CancelFunc
	// refusedAt is the image that was newest when the broker's port, which had been open,
	// refused a connection. That counts against what the broker was then, and no later.
	refusedAt *meta.Image
}

// watchPeers keeps a connection to each of the given brokers, and to no other.
func (m *Member) watchPeers(present map[int32]meta.Presence) {
	m.peers.mu.Lock()
	defer m.peers.mu.Unlock()
	for id, p := range m.peers.byID {
		if present[id] != p.Presence {
			p.stop()
			delete(m.peers.byID, id)
		}
	}
	for id, presence := range present {
		if m.peers.byID[id] == nil {
			ctx, stop := context.WithCancel(m.ctx)
			p := &watchedPeer{Presence: presence, stop: stop}
			m.peers.byID[id] = p
			m.workers.Go(func() { m.watchPeer(ctx, p) })
		}
	}
}

// watchPeer notices a broker's death without waiting for its session to expire: the kernel
// closes a dead process's connections, and refuses new ones.
func (m *Member) watchPeer(ctx context.Context, p *watchedPeer) {
	var reachable bool
	var strikes int
	var trustFrom time.Time
	for ctx.Err() == nil {
		conn, err := peer.Dial(ctx, p.Addr())
		if err == nil {
			reachable = true
			_, _ = conn.Receive() // nothing is ever sent, so this waits for the connection's end
			_ = conn.Close()
		}
		if err == nil || errors.Is(err, syscall.ECONNRESET) { // a listener that closes resets its backlog
			pause(ctx, redialDelay)
			continue
		}
		if reachable && errors.Is(err, syscall.ECONNREFUSED) && time.Now().After(trustFrom) {
			m.peers.mu.Lock()
			p.refusedAt = m.Image()
			m.peers.mu.Unlock()
			m.signal()
			// If this run is heard of again the verdict was wrong. Then its session alone
			// decides, for twice as long each time.
			reachable, strikes = false, min(strikes+1, maxStrikes)
			trustFrom = time.Now().Add(m.cfg.Settings.Cluster.SessionTimeout << strikes)
		}
		pause(ctx, unreachableDelay)
	}
}

// peer returns what is known of another broker, and false if it is not present.
func (m *Member) peer(id int32) (watchedPeer, bool) {
	m.peers.mu.Lock()
	defer m.peers.mu.Unlock()
	if p := m.peers.byID[id]; p != nil {
		return *p, true
	}
	return watchedPeer{}, false
}
