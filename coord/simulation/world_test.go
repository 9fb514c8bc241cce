package simulation

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/replication/rules"
)

const (
	tickLength = 100 * time.Millisecond
	faultTicks = 120
	healTicks  = 400 // the most that recovery may take
	maxDelay   = 40  // of one message, in ticks

	maxBrokers = 6
	// hub is the controller's place on the network. Brokers count from 1.
	hub       = 0
	topicName = "t"
)

// A sabotage takes one safeguard out, by having the brokers misuse the rules.
type sabotage int

const (
	intact            sabotage = iota
	noEpochTruncation          // followers truncate to their high watermark
	noElectionRule             // all ballots are alike
	noVouching                 // replicas claim an epoch that they have not recorded
	noSyncToVote               // replicas vote with a tail that is not durable
	noSyncOfEpochs             // under a relaxed policy, replicas vouch with a batch that is not synced
	noLosses                   // brokers own up to no lost records
)

// A link carries messages one way, in order until its connection is replaced.
type link struct{ blockedUntil, lastDue int }

// A world is one run.
type world struct {
	rand     *rand.Rand
	sabotage sabotage
	trace    func(format string, args ...any) // nil unless someone is reading
	seen     map[string]int                   // how often each hard situation came up
	failure  error

	// The run's temper. Each of the chances is in percent.
	relaxed                        bool
	writes, syncs, slow, faultRate int
	faults                         []fault
	maxLag                         time.Duration
	maxLagRecords                  int64

	tick    int
	now     time.Time
	healing bool
	due     [maxDelay + 1][]func() // a ring, by tick
	links   [maxBrokers + 1][maxBrokers + 1]link

	settings   *config.Broker
	image      *meta.Image
	ballots    controller.Ballots
	brokers    []*broker
	histories  []*history // by partition
	lastRecord int32
}

func newWorld(seed uint64, settings *config.Broker, s sabotage) *world {
	w := &world{
		rand: rand.New(rand.NewPCG(seed, 0)), sabotage: s, seen: map[string]int{},
		now: time.Unix(1e9, 0), settings: settings, image: &meta.Image{}, ballots: controller.Ballots{},
	}
	w.relaxed = w.chance(30)
	w.writes, w.syncs = pick(w, 5, 15, 40, 80), pick(w, 15, 50, 90)
	w.slow, w.faultRate = pick(w, 0, 2, 5, 15), pick(w, 10, 25, 50)
	w.maxLag, w.maxLagRecords = pick(w, 5*tickLength, 15*tickLength, 40*tickLength), pick[int64](w, 0, 0, 0, 8)
	// Each run has only some kinds of fault, so that those meet each other often.
	for len(w.faults) == 0 {
		for _, kind := range faultKinds {
			if w.chance(kind.chance) {
				for range pick(w, 1, 1, 3) {
					w.faults = append(w.faults, kind.inject)
				}
			}
		}
	}
	return w
}

func (w *world) chance(percent int) bool { return w.rand.IntN(100) < percent }

func pick[T any](w *world, among ...T) T { return among[w.rand.IntN(len(among))] }

func (w *world) failf(format string, args ...any) {
	if w.failure == nil {
		w.failure = fmt.Errorf("tick %d: "+format, append([]any{w.tick}, args...)...)
		w.logf("FAILED: %v", w.failure)
	}
}

func (w *world) logf(format string, args ...any) {
	if w.trace != nil {
		w.trace("%3d "+format, append([]any{w.tick}, args...)...)
	}
}

// run returns the first broken promise.
func (w *world) run() error {
	w.startCluster()
	for w.tick < faultTicks && w.failure == nil {
		if w.chance(w.faultRate) {
			pick(w, w.faults...)(w, pick(w, w.brokers...))
		}
		w.step()
	}
	w.heal()
	return w.failure
}

func (w *world) step() {
	for _, b := range w.brokers {
		b.work()
	}
	if w.tick%4 == 0 {
		w.maintain()
	}
	// A message can set off others that are due at once.
	due := &w.due[w.tick%len(w.due)]
	for i := 0; i < len(*due) && w.failure == nil; i++ {
		(*due)[i]()
	}
	*due = (*due)[:0]
	w.tick, w.now = w.tick+1, w.now.Add(tickLength)
}

func (w *world) after(ticks int, event func()) {
	due := &w.due[(w.tick+ticks)%len(w.due)]
	*due = append(*due, event)
}

func (w *world) delay() int {
	if !w.healing && w.chance(w.slow) {
		return w.rand.IntN(maxDelay)
	}
	return w.rand.IntN(2)
}

// stream sends a message behind the earlier ones of its link.
func (w *world) stream(from, to int32, deliver func()) {
	if l := &w.links[from][to]; w.tick >= l.blockedUntil {
		l.lastDue = max(l.lastDue, w.tick+w.delay())
		w.after(l.lastDue-w.tick, deliver)
	}
}

// reconnect lets later messages between two brokers overtake those on their way.
func (w *world) reconnect(a, b int32) { w.links[a][b].lastDue, w.links[b][a].lastDue = 0, 0 }

// post sends a message that may be overtaken, repeated or lost.
func (w *world) post(from, to int32, deliver func()) {
	copies := 1
	if !w.healing && w.chance(10) {
		copies = pick(w, 0, 2)
	}
	for ; copies > 0 && w.tick >= w.links[from][to].blockedUntil; copies-- {
		w.after(w.delay(), deliver)
	}
}

func (w *world) broker(id int32) *broker { return w.brokers[id-1] }

func partitionID(index int) rules.ID { return rules.ID{Partition: int32(index)} }

func states(im *meta.Image) []rules.State { return im.TopicByID(meta.TopicID{}).Partitions }
