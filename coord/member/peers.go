package member

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/pause"
	"github.com/weir-mq/weir/internal/peer"
)

const (
	// A dying process may close a connection a moment before it closes its listener.
	redialDelay = 10 * time.Millisecond
	// unreachableDelay follows a dial that has failed.
	unreachableDelay = 500 * time.Millisecond
	maxStrikes       = 10
	// pingsPerTimeout is how often a broker is asked for a sign of life, in one session timeout.
	pingsPerTimeout = 12
)

// peers is the other brokers that are present.
type peers struct {
	mu   sync.Mutex
	byID map[int32]*watchedPeer
}

type watchedPeer struct {
	meta.Presence
	stop    context.CancelFunc
	heardAt time.Time
	// deadAt is the image that was newest when the broker was found to be dead. That counts
	// against what the broker was then, and no later.
	deadAt *meta.Image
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

// watchPeer notices a broker's death without waiting for its session to expire, which ZooKeeper
// does only at its own ticks. The kernel closes a dead process's connections and refuses new
// ones, and a frozen process stops answering.
func (m *Member) watchPeer(ctx context.Context, p *watchedPeer) {
	var reachable bool
	var strikes int
	var trustFrom time.Time
	for ctx.Err() == nil {
		conn, err := peer.Dial(ctx, p.Endpoint(m.cfg.Keys))
		dead := reachable && errors.Is(err, syscall.ECONNREFUSED)
		if err == nil {
			// Silence may be this broker's own fault, unless it hears from most of the cluster.
			reachable, dead = true, m.ping(conn, p) && m.hearsMajority()
			_ = conn.Close()
		}
		if dead && time.Now().After(trustFrom) {
			m.peers.mu.Lock()
			p.deadAt = m.Image()
			m.peers.mu.Unlock()
			m.signal()
			// If this run is heard of again the verdict was wrong. Then its session alone
			// decides, for twice as long each time.
			reachable, strikes = false, min(strikes+1, maxStrikes)
			trustFrom = time.Now().Add(m.cfg.Settings.Cluster.SessionTimeout << strikes)
		}
		if err == nil || errors.Is(err, syscall.ECONNRESET) { // a listener that closes resets its backlog
			pause.For(ctx, redialDelay)
		} else {
			pause.For(ctx, unreachableDelay)
		}
	}
}

// ping asks for signs of life until the connection ends, and says whether that was because a
// broker that had been answering fell silent for a session timeout.
func (m *Member) ping(conn *peer.Conn, p *watchedPeer) (fellSilent bool) {
	timeout := m.cfg.Settings.Cluster.SessionTimeout
	request, err := json.Marshal(message{Op: opAwait, ClusterID: m.Image().ClusterID})
	for answered := false; err == nil; answered = true {
		conn.Patience = timeout
		if err = conn.Send(peer.Control, request); err == nil {
			_, err = conn.Receive()
		}
		if err != nil {
			return answered && errors.Is(err, os.ErrDeadlineExceeded)
		}
		m.peers.mu.Lock()
		p.heardAt = time.Now()
		m.peers.mu.Unlock()

		// Nothing more is sent, so this is a pause that the connection's end cuts short.
		conn.Patience = timeout / pingsPerTimeout
		if _, err = conn.Receive(); errors.Is(err, os.ErrDeadlineExceeded) {
			err = nil
		}
	}
	return false
}

// hearsMajority says whether this broker and those that answer it are most of those present.
func (m *Member) hearsMajority() bool {
	m.peers.mu.Lock()
	defer m.peers.mu.Unlock()
	heard := 1
	for _, p := range m.peers.byID {
		if time.Since(p.heardAt) < m.cfg.Settings.Cluster.SessionTimeout/2 {
			heard++
		}
	}
	return 2*heard > len(m.peers.byID)+1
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
