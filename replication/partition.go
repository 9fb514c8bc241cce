package replication

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/replication/rules"
)

// ErrNotLeader refuses a request that only a partition's leader can serve.
var ErrNotLeader = refusal.New(kerr.NotLeaderForPartition, "this broker does not lead the partition")

var errStorage = refusal.New(kerr.KafkaStorageError, "the partition's storage has failed; the broker's log has the cause")

// A Partition is this broker's replica of one partition.
type Partition struct {
	manager  *Manager
	id       rules.ID
	log      *engine.Log
	settings atomic.Pointer[config.Topic]

	// editMu lets one chore or truncation run at a time. roleMu keeps the role as it is
	// during a truncation, which is too slow for mu.
	editMu, roleMu sync.Mutex

	mu         sync.Mutex
	state      rules.State
	leader     *rules.Leader // at most one of leader and follower is set
	follower   *following
	reign      reign
	ties       []*tie // the latest of each follower
	appended   int64  // the bytes taken from producers
	owesBallot bool
	toldDamage bool          // under this state
	gaveWay    bool          // it has given the lead up for damage, on the word that others have everything
	hurry      chan struct{} // set while doChores runs
	watches    [markCount]watchList
}

// A reign is the last unbroken run of epochs in which this replica led, and how far it
// committed. It outlasts the role, so that a hand-over takes no producer's answer away.
type reign struct {
	firstEpoch, lastEpoch int32
	committed             int64
}

func (r reign) covers(epoch int32) bool { return r.firstEpoch <= epoch && epoch <= r.lastEpoch }

func newPartition(m *Manager, log *engine.Log) *Partition {
	p := &Partition{manager: m, id: rules.ID{Topic: log.Name().TopicID, Partition: log.Name().Partition}, log: log}
	p.state.Version, p.state.LeaderEpoch = -1, rules.NoEpoch
	for i := range p.watches {
		p.watches[i].partition = p
	}
	return p
}

// Settings returns the settings in force for the partition's topic.
func (p *Partition) Settings() *config.Topic { return p.settings.Load() }

// Size returns the bytes that the replica takes on disk.
func (p *Partition) Size() int64 { return p.log.Size() }

// Lag returns how many records that are known to be committed the replica has yet to copy.
func (p *Partition) Lag() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.follower == nil {
		return 0
	}
	marks, _ := p.marks()
	return max(p.follower.leaderCommitted-marks.End, 0)
}

func (p *Partition) marks() (rules.Marks, error) {
	offsets, err := p.log.Offsets()
	return rules.Marks(offsets), err
}

func (p *Partition) configure(settings *config.Topic) {
	if old := p.Settings(); old == nil || *old != *settings {
		p.settings.Store(settings)
		p.log.Configure(settings, p.synced)
	}
}

// assign gives the replica its settings and the role that a state has for it.
func (p *Partition) assign(state rules.State, settings *config.Topic, now time.Time) {
	p.configure(settings)
	p.roleMu.Lock()
	defer p.roleMu.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	if state.Version <= p.state.Version {
		return
	}
	m, old := p.manager, p.state
	marks, err := p.marks()
	m.outbox.withdraw(p.id)
	p.state, p.toldDamage = state, false
	p.gaveWay = state.Leader == rules.NoLeader && (p.gaveWay || p.leader != nil && p.isToCopyAfresh(state))

	switch {
	case state.LeaderEpoch == old.LeaderEpoch:
		if p.leader != nil {
			p.leader.Update(state, marks, now)
			p.watches[markCommitted].fire() // too few may be in sync now
			p.watches[markLow].fire()
		}
	case state.Leader == m.brokerID:
		if p.leader == nil || state.LeaderEpoch != old.LeaderEpoch+1 {
			p.reign = reign{firstEpoch: state.LeaderEpoch}
		}
		p.resign()
		p.reign.lastEpoch = state.LeaderEpoch
		p.leader = rules.NewLeader(m.brokerID, state, marks, p.log.Committed(), now)
	default:
		p.resign()
		if state.Leader != rules.NoLeader && err == nil {
			p.follower = &following{Follower: rules.Follower{LeaderEpoch: state.LeaderEpoch}, from: m.fetcherFor(state.Leader)}
			p.follower.from.add(p)
		}
	}

	m.ticked.set(p, p.leader != nil && len(state.Replicas) > 1)
	p.owesBallot = state.Leader == rules.NoLeader
	p.step(now)
}

// resign ends the replica's role, and wakes the requests that wait for it.
func (p *Partition) resign() {
	if p.follower != nil {
		p.follower.from.remove(p)
	}
	p.leader, p.follower, p.ties = nil, nil, nil
	for i := range p.watches {
		p.watches[i].fire()
	}
}

// stop ends the replica's role for good.
func (p *Partition) stop() {
	p.roleMu.Lock()
	defer p.roleMu.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.resign()
	p.owesBallot = false
	p.manager.ticked.set(p, false)
	p.manager.outbox.withdraw(p.id)
}

// synced is the log's observer.
func (p *Partition) synced() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watches[markDurable].fire()
	p.progressed()
}

// progressed passes on that the log's marks have changed. The caller holds the lock.
func (p *Partition) progressed() {
	if p.follower != nil {
		p.follower.from.report(p)
	}
	p.step(time.Now())
}

// step runs the rules, and acts on what they decide. The caller holds the lock.
func (p *Partition) step(now time.Time) {
	marks, err := p.marks()
	if p.owesBallot && (err != nil || marks.MayVote()) {
		ballot := &rules.Ballot{LeaderEpoch: p.state.LeaderEpoch, Position: marks.Position()}
		if p.owesBallot = false; err != nil || p.gaveWay {
			ballot.Position = rules.Unusable
		}
		p.manager.outbox.post(rules.Note{ID: p.id, Ballot: ballot})
	}
	if err != nil {
		return
	}
	p.tellDamage()
	if p.leader != nil {
		if p.leader.Step(marks, &p.manager.cluster.Load().env, now) {
			p.manager.outbox.post(rules.Note{ID: p.id, Proposal: p.leader.Pending()})
		}
		if p.reign.committed = p.leader.Committed(); p.reign.committed > p.log.Committed() {
			p.log.SetCommitted(p.reign.committed)
			p.watches[markCommitted].fire()
		}
	}
	p.startChores(marks)
}

// checkLeader refuses a request unless this replica leads, under the epoch that the client
// knows if it names one. The caller holds the lock.
func (p *Partition) checkLeader(knownEpoch int32) error {
	switch {
	case knownEpoch != rules.NoEpoch && knownEpoch < p.state.LeaderEpoch:
		return kerr.FencedLeaderEpoch
	case knownEpoch > p.state.LeaderEpoch:
		return kerr.UnknownLeaderEpoch
	case p.leader == nil:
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
	p.complain("a request failed on a storage error", err)
	return errStorage
}

func (p *Partition) complain(message string, err error) {
	p.manager.complain(message, "partition", p.log.Name(), "error", err)
}
