package machine

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"math"
	"slices"
	"sync"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/replication"
	"github.com/weir-mq/weir/wire/record"
)

// A Record is a change to a state. A nil Value is a tombstone.
type Record struct{ Key, Value []byte }

// Origin says where in the log a record stands.
type Origin struct {
	Offset, TimestampMs int64
	// ProducerID is -1 unless the record is part of a transaction, which a marker will end.
	ProducerID int64
}

// A State is one shard's state. Its methods are called under the shard's lock.
type State interface {
	// Apply takes in a record, whose bytes are valid only during the call. It must pass over
	// kinds of record that it does not know. An error keeps the shard from loading.
	Apply(r Record, at Origin) error
	// ApplyMarker ends a producer's transaction.
	ApplyMarker(m record.Marker, at Origin)
	// Loaded is the first step, once the log has been applied. It starts timers and unfinished work.
	Loaded(s *Step)
	// Dropped says that the state is no longer used. Requests that wait in it must be let go.
	Dropped()
}

// A Runtime runs the shards of one topic.
type Runtime[S State] struct {
	newState func() S
	log      *slog.Logger
	workers  sync.WaitGroup

	mu     sync.RWMutex
	count  int
	shards map[int32]*shard
	closed bool
}

// New returns a runtime with no shards.
func New[S State](newState func() S, log *slog.Logger) *Runtime[S] {
	return &Runtime[S]{newState: newState, log: log, shards: map[int32]*shard{}}
}

// PartitionFor returns the partition that holds a key, as Kafka chooses it.
func PartitionFor(key string, partitions int) int32 {
	var hash int32
	for _, unit := range utf16.Encode([]rune(key)) {
		hash = 31*hash + int32(unit)
	}
	if hash == math.MinInt32 {
		return 0
	}
	return max(hash, -hash) % int32(partitions)
}

// Follow loads the shards that this broker has come to lead, and drops those that it no longer
// does. replicas has an entry for each partition of the topic. It does not block.
func (r *Runtime[S]) Follow(replicas []*replication.Partition) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count = len(replicas)
	for index, sh := range r.shards {
		if !sh.reigns() || int(index) >= len(replicas) || replicas[index] != sh.partition {
			sh.cancel()
			delete(r.shards, index)
		}
	}
	for index, p := range replicas {
		if p == nil || r.closed || r.shards[int32(index)] != nil {
			continue
		}
		if reign, leading := p.Reign(); leading {
			sh := newShard(p, reign, func() State { return r.newState() }, r.log.With("partition", index), &r.workers)
			r.shards[int32(index)] = sh
			r.workers.Go(sh.run)
		}
	}
}

// Close drops every shard, and waits for all that they have started.
func (r *Runtime[S]) Close() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.Follow(nil)
	r.workers.Wait()
}

// Partition returns the partition that holds a key. It fails while there is no topic.
func (r *Runtime[S]) Partition(key string) (int32, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.count == 0 {
		return 0, kerr.NotCoordinator
	}
	return PartitionFor(key, r.count), nil
}

// Partitions returns those that this broker leads, in order.
func (r *Runtime[S]) Partitions() []int32 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Sorted(maps.Keys(r.shards))
}

func (r *Runtime[S]) shard(partition int32) *shard {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.shards[partition]
}

// Do runs a handler on the shard that holds a key, and returns its reply once that may be
// sent. The error is NOT_COORDINATOR, COORDINATOR_LOAD_IN_PROGRESS or COORDINATOR_NOT_AVAILABLE,
// and after the first and the last the handler's records may or may not take effect.
func Do[S State, Reply any](ctx context.Context, r *Runtime[S], key string, handle func(S, *Step) Reply) (reply Reply, err error) {
	partition, err := r.Partition(key)
	if err != nil {
		return reply, err
	}
	return DoOn(ctx, r, partition, handle)
}

// DoOn is Do for the shard of a partition.
func DoOn[S State, Reply any](ctx context.Context, r *Runtime[S], partition int32, handle func(S, *Step) Reply) (Reply, error) {
	var reply, none Reply
	sh := r.shard(partition)
	if sh == nil {
		return none, kerr.NotCoordinator
	}
	if err := sh.do(ctx, func(s *Step) { reply = handle(s.session.state.(S), s) }); err != nil {
		return none, err
	}
	return reply, nil
}

// Visit has a handler run on every shard that is loaded. It does not block. A shard that it
// misses has yet to run Loaded.
func (r *Runtime[S]) Visit(handle func(S, *Step)) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, sh := range r.shards {
		r.workers.Go(func() {
			sh.mu.Lock()
			defer sh.mu.Unlock()
			if sh.serving() {
				sh.session.stepAlone(func(s *Step) { handle(s.session.state.(S), s) })
			}
		})
	}
}

// WriteMarker ends a producer's transaction in one of the topic's partitions.
func (r *Runtime[S]) WriteMarker(ctx context.Context, partition int32, m record.Marker) error {
	refused, err := DoOn(ctx, r, partition, func(_ S, s *Step) error { return s.writeMarker(m) })
	return errors.Join(refused, err)
}

// coordinatorError is the one place where what went wrong with a log becomes a code for clients.
func coordinatorError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.NotEnoughReplicas), errors.Is(err, kerr.NotEnoughReplicasAfterAppend), errors.Is(err, kerr.RequestTimedOut):
		return kerr.CoordinatorNotAvailable
	}
	return kerr.NotCoordinator
}
