package share

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/replication"
	"github.com/weir-mq/weir/wire/record"
)

const stateTopic = controller.ShareStateTopic

// A Cluster is what the service needs of the brokers, its own among them.
type Cluster interface {
	// Coordinator returns the broker that leads a group's partition of an internal topic, which it creates if need be.
	Coordinator(ctx context.Context, topic, group string) (int32, error)
	// Ask has another broker [Service.Serve] a message. It may send it twice.
	Ask(ctx context.Context, broker int32, message []byte) ([]byte, error)
	// CreateTopic makes a topic of the default shape, unless it exists.
	CreateTopic(name string, settings config.Values) error

	// Replica returns this broker's.
	Replica(Partition) (*replication.Partition, error)
	// Append checks a batch as Produce would, stores it as the partition's leader, and waits for its
	// commit. It refuses a topic that does not take dead letters.
	Append(ctx context.Context, to Partition, batch record.Batch) error
	// CreateGroup makes a share group that this broker coordinates, unless it exists. It refuses the id of another kind of group.
	CreateGroup(ctx context.Context, id string) error
	// FilesScarce says that replies must not keep files open.
	FilesScarce() bool
}

// A Service is one broker's part in the delivery of all share groups.
type Service struct {
	settings *config.Broker
	cluster  Cluster
	log      *slog.Logger
	shards   *machine.Runtime[*shard]
	image    atomic.Pointer[meta.Image]
	began    time.Time

	ctx     context.Context
	cancel  context.CancelFunc
	spawnMu sync.RWMutex // keeps workers from starting once Close waits for them
	workers sync.WaitGroup

	mu       sync.Mutex
	groups   map[string]*group
	sessions map[sessionKey]*session

	entries atomic.Int64  // of all sessions
	tickets atomic.Uint64 // name sessions and requests to the windows

	filling    chan struct{} // bounds the batches that are decompressed for dead letters at once
	complaints rate.Sometimes
}

// A group is kept while it has a session or a queue on this broker.
type group struct {
	service *Service
	id      string
	cached  atomic.Pointer[groupSettings]
	saver

	// These are guarded by the service's lock.
	queues   map[Partition]*queue
	sessions int
}

type groupSettings struct {
	config.Delivery
	from *meta.Image
}

// New returns a service that does nothing until Follow is called.
func New(settings *config.Broker, cluster Cluster, log *slog.Logger) *Service {
	s := &Service{settings: settings, cluster: cluster, log: log, began: time.Now(), groups: map[string]*group{}, sessions: map[sessionKey]*session{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.filling, s.complaints.Interval = make(chan struct{}, config.Cores()), time.Second
	s.image.Store(new(meta.Image))
	s.shards = machine.New(func() *shard {
		return &shard{service: s, groups: map[string]map[Partition]*stored{}}
	}, log.With("topic", stateTopic))
	return s
}

// Follow takes each new image once the replicas have their roles, with this broker's replicas of the state topic.
func (s *Service) Follow(im *meta.Image, replicas []*replication.Partition) {
	old := s.image.Swap(im) // a shard takes a topic that the image lacks for deleted, so that comes first
	s.shards.Follow(replicas)
	for _, is := range im.ChangesSince(old) {
		if is == nil {
			s.shards.Visit((*shard).dropOrphans)
			break
		}
	}
	s.dropQueues(func(q *queue) bool { return !q.reigns() })
}

// Close stops all work. What is not stored has not been told to anyone.
func (s *Service) Close() {
	s.spawnMu.Lock()
	s.cancel()
	s.spawnMu.Unlock()
	s.dropQueues(func(*queue) bool { return true })
	s.shards.Close()
	s.workers.Wait()
}

func (s *Service) dropQueues(doomed func(*queue) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range s.groups {
		for _, q := range g.queues {
			if doomed(q) {
				q.mu.Lock()
				q.drop(replication.ErrNotLeader)
				q.mu.Unlock()
			}
		}
	}
}

// spawn runs work on a goroutine, unless the service has been closed.
func (s *Service) spawn(work func()) {
	s.spawnMu.RLock()
	defer s.spawnMu.RUnlock()
	if s.ctx.Err() == nil {
		s.workers.Go(work)
	}
}

// millis is near the Unix time, so that it means something to the next leader, but it never jumps.
func (s *Service) millis(now time.Time) int64 {
	return s.began.UnixMilli() + now.Sub(s.began).Milliseconds()
}

func (g *group) delivery() *config.Delivery {
	s := g.service
	im, cached := s.image.Load(), g.cached.Load()
	if cached == nil || cached.from != im {
		cached = &groupSettings{s.settings.Group(im.BrokerSettings(s.settings.ID), im.GroupSettings(g.id)).Delivery, im}
		g.cached.Store(cached)
	}
	return &cached.Delivery
}

// forgetIfIdle is called under the service's lock.
func (g *group) forgetIfIdle() {
	if g.sessions == 0 && len(g.queues) == 0 {
		delete(g.service.groups, g.id)
	}
}
