package machine

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/pause"
	"github.com/weir-mq/weir/replication"
	"github.com/weir-mq/weir/wire/record"
)

const (
	// loadPatience is how long a request waits for its shard to load.
	loadPatience = time.Second
	// commitTimeout is how long a step waits for the followers.
	commitTimeout = 5 * time.Second
	// reloadDelay follows a load or a write that has failed.
	reloadDelay = 100 * time.Millisecond
	loadBytes   = 1 << 20
	// cutBytes is the size from which Step.MayCut ends a batch.
	cutBytes = 256 << 10
)

// A shard is one partition, for one reign of its leader.
type shard struct {
	partition *replication.Partition
	reign     int32
	newState  func() State
	log       *slog.Logger
	workers   *sync.WaitGroup
	ctx       context.Context
	cancel    context.CancelFunc

	mu      sync.Mutex
	session *session      // nil while loading
	loaded  chan struct{} // closed when session is next set
}

// A session is one load of a shard, until it is dropped.
type session struct {
	*shard
	ctx    context.Context
	drop   context.CancelFunc
	state  State
	tail   replication.Commit // covers all that has been applied
	timers map[*Timer]struct{}
}

func newShard(p *replication.Partition, reign int32, newState func() State, log *slog.Logger, workers *sync.WaitGroup) *shard {
	sh := &shard{partition: p, reign: reign, newState: newState, log: log, workers: workers, loaded: make(chan struct{})}
	sh.ctx, sh.cancel = context.WithCancel(context.Background())
	return sh
}

// run keeps the shard loaded until its reign ends.
func (sh *shard) run() {
	for delay := reloadDelay; sh.ctx.Err() == nil; {
		se := &session{shard: sh, state: sh.newState(), timers: map[*Timer]struct{}{}}
		se.ctx, se.drop = context.WithCancel(sh.ctx)
		if err := se.load(); err == nil {
			se.serve()
		} else if !kerr.IsRetriable(err) && sh.ctx.Err() == nil {
			sh.log.Error("cannot load a coordinator's state", "error", err)
			delay = min(2*delay, time.Minute)
		}
		se.drop()
		pause.For(sh.ctx, delay)
	}
}

// load applies the whole log, once that has committed.
func (se *session) load() error {
	tail, offset, err := se.partition.Tail()
	if err == nil {
		err = se.partition.Wait(se.ctx, tail)
	}
	se.tail = tail
	purged := se.partition.Purged()
	var data []byte
	for err == nil && offset < tail.End && se.ctx.Err() == nil {
		var fetched replication.Fetched
		watch := replication.Watch{Notify: func() {}}
		fetched, err = se.partition.Fetch(replication.Fetch{
			Offset: offset, KnownEpoch: engine.NoEpoch, LastEpoch: engine.NoEpoch, MaxBytes: loadBytes, AtLeastOne: true, MayBlock: true,
		}, &watch)
		watch.Cancel()
		if err != nil || fetched.Length == 0 { // compaction has emptied the rest
			break
		}
		if data, err = fetched.AppendTo(data[:0]); err == nil {
			from := offset
			if offset, err = se.applyBatches(data); err != nil {
				se.partition.Suspect(from)
			}
		}
	}
	if err == nil && se.partition.Purged() != purged {
		// A record may have been applied, and the tombstone or marker that ends it missed.
		return kerr.CoordinatorLoadInProgress
	}
	return cmp.Or(err, se.ctx.Err()) // a state that is half loaded must take no step
}

func (se *session) applyBatches(data []byte) (end int64, err error) {
	for len(data) > 0 {
		var batch record.Batch
		if batch, data, err = record.Split(data); err == nil {
			err = se.applyBatch(batch)
		}
		if err != nil {
			return 0, fmt.Errorf("at offset %d or later: %w", end, err)
		}
		end = batch.LastOffset() + 1
	}
	return end, nil
}

func (se *session) applyBatch(batch record.Batch) error {
	if err := batch.CheckCRC(); err != nil || batch.Count() == 0 {
		return err
	}
	if batch.IsControl() {
		marker, err := batch.Marker()
		if err == nil {
			se.state.ApplyMarker(marker, Origin{batch.BaseOffset(), batch.MaxTimestamp(), marker.ProducerID})
		}
		return err
	}
	for r, err := range batch.Records() {
		if err == nil {
			err = se.state.Apply(Record{r.Key, r.Value}, Origin{r.Offset, r.Timestamp, batch.ProducerID()})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// serve offers a loaded session to requests until it is dropped.
func (se *session) serve() {
	se.mu.Lock()
	se.session = se
	close(se.loaded)
	se.stepAlone(se.state.Loaded)
	se.mu.Unlock()

	<-se.ctx.Done()
	se.mu.Lock()
	defer se.mu.Unlock()
	se.session, se.loaded = nil, make(chan struct{})
	for t := range se.timers {
		t.Stop()
	}
	se.state.Dropped()
}

// do runs a request's step, and waits for its commit.
func (sh *shard) do(ctx context.Context, handle func(*Step)) error {
	s, err := sh.tryStep(handle)
	if s == nil && err == nil {
		sh.mu.Lock()
		loaded := sh.loaded
		sh.mu.Unlock()
		select {
		case <-loaded:
		case <-time.After(loadPatience):
		case <-sh.ctx.Done():
		case <-ctx.Done():
		}
		s, err = sh.tryStep(handle)
	}
	switch {
	case err != nil:
		return err
	case s == nil:
		return kerr.CoordinatorLoadInProgress
	}
	return s.finish()
}

// tryStep returns no step if the shard is not loaded.
func (sh *shard) tryStep(handle func(*Step)) (*Step, error) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	switch {
	case sh.ctx.Err() != nil:
		return nil, kerr.NotCoordinator
	case sh.serving():
		return sh.session.step(handle), nil
	case !sh.reigns(): // it will never load
		return nil, kerr.NotCoordinator
	}
	return nil, nil
}

// serving says whether the shard can take a step. The caller holds the lock.
func (sh *shard) serving() bool { return sh.session != nil && sh.session.ctx.Err() == nil }

func (sh *shard) reigns() bool {
	reign, leading := sh.partition.Reign()
	return leading && reign == sh.reign
}
