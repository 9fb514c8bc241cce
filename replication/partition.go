package replication

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/refusal"
)

// ErrNotLeader refuses a request that only a partition's leader can serve.
var ErrNotLeader = refusal.New(kerr.NotLeaderForPartition, "this broker does not lead the partition")

// State is what the controller has decided about a partition.
type State struct {
	Replicas, ISR       []int32
	Leader, LeaderEpoch int32
}

// A Partition is this broker's replica of one partition.
type Partition struct {
	manager  *Manager
	log      *engine.Log
	settings atomic.Pointer[config.Topic]

	mu      sync.Mutex
	state   State
	leading bool
	watches [markCount]watchList
}

func newPartition(m *Manager, log *engine.Log) *Partition {
	p := &Partition{manager: m, log: log}
	for i := range p.watches {
		p.watches[i].partition = p
	}
	return p
}

// Settings returns the settings in force for the partition's topic.
func (p *Partition) Settings() *config.Topic { return p.settings.Load() }

// Size returns the bytes that the replica takes on disk.
func (p *Partition) Size() int64 { return p.log.Size() }

func (p *Partition) assign(state State, settings *config.Topic) {
	if p.settings.Swap(settings) != settings {
		p.log.Configure(settings, p.synced)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	newEpoch := state.LeaderEpoch != p.state.LeaderEpoch
	p.state, p.leading = state, state.Leader == p.manager.brokerID
	p.advance()
	if newEpoch {
		p.fireAll()
	}
}

// stop ends the replica's role, and fails the requests that wait for it.
func (p *Partition) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.leading = false
	p.fireAll()
}

func (p *Partition) fireAll() {
	for i := range p.watches {
		p.watches[i].fire()
	}
}

// synced is the log's observer.
func (p *Partition) synced() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watches[markDurable].fire()
	p.advance()
}

// advance raises the high watermark as far as the rules allow.
func (p *Partition) advance() {
	offsets, err := p.log.Offsets()
	if err == nil && p.leading && offsets.Durable > p.log.Committed() {
		p.log.SetCommitted(offsets.Durable)
		p.watches[markCommitted].fire()
	}
}

// checkLeader refuses a request unless this replica leads, under the epoch that the client
// knows if it names one. The caller holds the lock.
func (p *Partition) checkLeader(knownEpoch int32) error {
	switch {
	case knownEpoch != engine.NoEpoch && knownEpoch < p.state.LeaderEpoch:
		return kerr.FencedLeaderEpoch
	case knownEpoch > p.state.LeaderEpoch:
		return kerr.UnknownLeaderEpoch
	case !p.leading:
		return ErrNotLeader
	}
	return nil
}

// storageRefusal gives an error of the log its protocol code. The cause may name paths, so
// it goes to the broker's log and not to the client.
func (p *Partition) storageRefusal(err error) error {
	if _, coded := errors.AsType[*kerr.Error](err); coded || err == nil || errors.Is(err, engine.ErrWouldBlock) {
		return err
	}
	p.manager.complain("a request failed on a storage error", "partition", p.log.Name(), "error", err)
	return errStorage
}

var errStorage = refusal.New(kerr.KafkaStorageError, "the partition's storage has failed; the broker's log has the cause")
