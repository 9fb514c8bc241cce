package replication

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/pause"
	"github.com/weir-mq/weir/replication/rules"
)

// tickInterval is how often leaders look at the clock when nothing else happens.
const tickInterval = 200 * time.Millisecond

// A Manager holds a broker's replicas.
type Manager struct {
	brokerID   int32
	store      *engine.Store
	settings   *config.Broker
	controller Controller
	log        *slog.Logger
	complaints rate.Sometimes

	ctx          context.Context
	cancel       context.CancelFunc
	workersMu    sync.RWMutex // orders the start of a worker with Close
	workers      sync.WaitGroup
	diskSlots    chan struct{} // bounds the chores and truncations that run at once
	leisureSlots chan struct{} // the same for the chores that nothing waits for

	applyMu     sync.Mutex
	fetchers    map[int32]*fetcher // guarded by applyMu
	cluster     atomic.Pointer[Cluster]
	topics      sync.Map // engine.TopicID to []*Partition, nil where the broker has no replica
	assignments atomic.Int64

	ticked set[*Partition] // the leaders that have followers
	feeds  set[*Feed]
	outbox outbox
	pace   pace
}

// NewManager returns a manager with no replicas.
func NewManager(store *engine.Store, settings *config.Broker, controller Controller, log *slog.Logger) *Manager {
	m := &Manager{
		brokerID:     settings.ID,
		store:        store,
		settings:     settings,
		controller:   controller,
		log:          log,
		complaints:   rate.Sometimes{Interval: time.Second},
		diskSlots:    make(chan struct{}, settings.Storage.SyncWorkers),
		leisureSlots: make(chan struct{}, leisurelyChores),
		fetchers:     map[int32]*fetcher{},
		outbox:       outbox{posted: make(chan struct{}, 1), notes: map[rules.ID]rules.Note{}},
	}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.cluster.Store(new(Cluster))
	m.background(m.deliver)
	m.background(m.tick)
	return m
}

// Close ends every replica's role, fails the requests that wait, and stops all work. It may be
// called more than once.
func (m *Manager) Close() {
	m.workersMu.Lock()
	m.cancel()
	m.workersMu.Unlock()
	m.applyMu.Lock()
	m.topics.Range(func(id, _ any) bool {
		stopAll(m.Replicas(id.(engine.TopicID)))
		return true
	})
	m.applyMu.Unlock()
	m.workers.Wait()
}

func stopAll(partitions []*Partition) {
	for _, p := range partitions {
		if p != nil {
			p.stop()
		}
	}
}

// Replicas returns a topic's replicas by partition, with nil where this broker has none. The
// slice must not be changed.
func (m *Manager) Replicas(id engine.TopicID) []*Partition {
	replicas, _ := m.topics.Load(id)
	partitions, _ := replicas.([]*Partition)
	return partitions
}

func (m *Manager) replica(id rules.ID) *Partition {
	if replicas := m.Replicas(id.Topic); id.Partition >= 0 && int(id.Partition) < len(replicas) {
		return replicas[id.Partition]
	}
	return nil
}

// fetcherFor returns the fetcher that copies from a broker. The caller holds applyMu.
func (m *Manager) fetcherFor(leader int32) *fetcher {
	f := m.fetchers[leader]
	if f == nil {
		f = newFetcher(m, leader)
		m.fetchers[leader] = f
		m.background(f.run)
	}
	return f
}

func (m *Manager) tick() {
	for pause.For(m.ctx, tickInterval) {
		for _, p := range m.ticked.all() {
			p.mu.Lock()
			p.step(time.Now())
			p.mu.Unlock()
		}
	}
}

// background runs work on a goroutine that Close waits for. It returns false after Close.
func (m *Manager) background(work func()) bool {
	m.workersMu.RLock()
	defer m.workersMu.RUnlock()
	if m.ctx.Err() != nil {
		return false
	}
	m.workers.Go(work)
	return true
}

// complain logs an error that may keep coming, at most once a second.
func (m *Manager) complain(message string, details ...any) {
	if m.ctx.Err() == nil {
		m.complaints.Do(func() { m.log.Error(message, details...) })
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// A set is safe for concurrent use. Its zero value is empty.
type set[T comparable] struct {
	mu      sync.Mutex
	members map[T]struct{}
}

func (s *set[T]) set(item T, member bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !member {
		delete(s.members, item)
		return
	}
	if s.members == nil {
		s.members = map[T]struct{}{}
	}
	s.members[item] = struct{}{}
}

func (s *set[T]) all() []T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.members))
}
