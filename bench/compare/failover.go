package compare

import (
	"context"
	"slices"
	"time"

	"github.com/weir-mq/weir/bench"
	"github.com/weir-mq/weir/bench/launch"
)

const (
	failoverTopic   = bench.TopicPrefix + "failover"
	failoverRate    = 3000
	fewPartitions   = 12
	failoverTimeout = 2 * time.Minute // of a round
)

// A failover is something that befalls a cluster of three under a steady load.
type failover struct {
	many       bool // partitions
	controller bool // is the victim
	// majority sets commit.quorum, and has the victim lead nothing.
	majority bool
	// once is for a fault that takes long by its nature.
	once  bool
	fault func(context.Context, *trial) error
}

var failoverRows = []row{
	failover{fault: kill}.row("kill", "`kill -9` of a broker", 2),
	failover{fault: kill, controller: true}.row("kill-controller", "`kill -9` of the controller", 2),
	failover{fault: kill, many: true, once: true}.row("kill-many", "`kill -9` of a broker, 3,000 partitions", 2),
	failover{fault: kill, many: true, controller: true, once: true}.row("kill-controller-many", "`kill -9` of the controller, 3,000 partitions", 2),
	failover{fault: freeze, once: true}.row("freeze", "SIGSTOP of a broker", 8),
	failover{fault: freeze, controller: true, once: true}.row("freeze-controller", "SIGSTOP of the controller", 8),
	failover{fault: roll}.row("rolling", "SIGTERM and restart of each broker in turn", 2),
	failover{fault: freeze, majority: true, once: true}.row("majority", "SIGSTOP of a follower, with `commit.quorum=majority`", 0.5),
}

// row judges a failover by the longest that a write waited, in seconds.
func (f failover) row(name, title string, limit float64) row {
	r := row{
		name: name, title: title, nodes: 3, weirOnly: true, fresh: true, drive: f.drive,
		metric: figureOf("stall", "s"), goal: goal{limit: limit, everyRound: true},
	}
	if f.once {
		r.once = true
	}
	return r
}

// A trial is the cluster of one round.
type trial struct {
	*launch.Cluster
	victim *launch.Broker
}

func kill(_ context.Context, t *trial) error {
	t.victim.Kill()
	return nil
}

func freeze(ctx context.Context, t *trial) error {
	if err := t.victim.Freeze(); err != nil {
		return err
	}
	return t.Await(ctx, failoverTopic, func(p launch.Partition) bool { return !slices.Contains(p.ISR, t.victim.ID) })
}

func roll(ctx context.Context, t *trial) error {
	for _, b := range t.Brokers {
		if err := b.Stop(); err != nil {
			return err
		}
		if err := b.Start(ctx); err != nil {
			return err
		}
		if err := t.Await(ctx, failoverTopic, launch.InSync); err != nil {
			return err
		}
	}
	return nil
}

func (f failover) drive(ctx context.Context, s *side, _ bench.Load) (sample, error) {
	partitions := fewPartitions
	if f.many {
		partitions = sized(s, 30, 3000)
	}
	stall, err := (&trial{Cluster: s.cluster}).run(ctx, f, partitions)
	return sample{Figures: map[string]float64{"stall": stall.Seconds()}}, err
}

func (t *trial) run(ctx context.Context, f failover, partitions int) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, failoverTimeout)
	defer cancel()
	if err := t.prepare(ctx, f, partitions); err != nil {
		return 0, err
	}
	load, err := bench.StartSteady(bench.SteadyLoad{Brokers: t.Addrs(), Topic: failoverTopic, Partitions: partitions, RecordBytes: 100, Rate: failoverRate})
	if err != nil {
		return 0, err
	}
	defer load.Close()
	// The first writes make the partitions' folders, and the next ones queue behind them.
	for range 3 {
		if _, err := load.AwaitProgress(ctx); err != nil {
			return 0, err
		}
	}
	if err := f.fault(ctx, t); err != nil {
		return 0, err
	}
	stall, err := load.AwaitProgress(ctx)
	if err != nil {
		return 0, err
	}
	t.killFrozen()
	return stall, load.Verify(ctx, t.Addrs())
}

// killFrozen spares the check a wait for a broker that will never answer.
func (t *trial) killFrozen() {
	if !t.victim.Running() {
		t.victim.Kill()
	}
}

// prepare starts the brokers, picks the victim and makes the topic.
func (t *trial) prepare(ctx context.Context, f failover, partitions int) (err error) {
	if err := launch.StartAll(ctx, t.Brokers...); err != nil {
		return err
	}
	if t.victim, err = t.Controller(ctx); err != nil {
		return err
	}
	if !f.controller {
		t.victim = t.Brokers[int(t.victim.ID)%len(t.Brokers)]
	}
	if f.majority {
		others := slices.DeleteFunc(slices.Clone(t.Brokers), func(b *launch.Broker) bool { return b == t.victim })
		return t.CreateTopic(ctx, failoverTopic, partitions, others, []*launch.Broker{t.victim}, "commit.quorum", "majority")
	}
	return t.CreateTopic(ctx, failoverTopic, partitions, t.Brokers, nil)
}
