package compare

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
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

// ZooKeeper is a running server.
type ZooKeeper interface {
	Addr() string
	Kill() error
}

// A failover is a row in which something befalls a cluster of three under a steady load.
type failover struct {
	name, title, goal string
	many              bool // partitions
	controller        bool // is the victim
	// majority sets commit.quorum, and has the victim lead nothing.
	majority bool
	// once is for a row that takes long by its nature.
	once  bool
	fault func(context.Context, *trial) error
}

var failovers = []failover{
	{name: "kill", title: "`kill -9` of a broker", goal: "under 2", fault: kill},
	{name: "kill-controller", title: "`kill -9` of the controller", goal: "under 2", controller: true, fault: kill},
	{name: "kill-many", title: "`kill -9` of a broker", goal: "under 2", many: true, once: true, fault: kill},
	{name: "kill-controller-many", title: "`kill -9` of the controller", goal: "under 2", many: true, controller: true, once: true, fault: kill},
	{name: "freeze", title: "SIGSTOP of a broker", goal: "under 8", once: true, fault: freeze},
	{name: "freeze-controller", title: "SIGSTOP of the controller", goal: "under 8", controller: true, once: true, fault: freeze},
	{name: "rolling", title: "SIGTERM and restart of each broker in turn", goal: "no failed write", fault: roll},
	{
		name: "majority", title: "SIGSTOP of a follower until it leaves the ISR, with `commit.quorum=majority`", goal: "no stall",
		majority: true, once: true, fault: freeze,
	},
}

// A trial is the cluster of one round.
type trial struct {
	launch.Cluster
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

// Stalls has, for each round of a failover row, the longest that a write waited.
type Stalls struct {
	Name       string    `json:"name"`
	Partitions int       `json:"partitions"`
	Seconds    []float64 `json:"seconds"`

	row failover
}

func (o *Options) runFailovers(ctx context.Context) (all []Stalls, err error) {
	selected := slices.DeleteFunc(slices.Clone(failovers), func(f failover) bool { return len(o.Rows) > 0 && !slices.Contains(o.Rows, f.name) })
	if len(selected) == 0 {
		return nil, nil
	}
	zooKeeper, err := o.StartZooKeeper(filepath.Join(o.Dir, "zookeeper"))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, zooKeeper.Kill()) }()

	for _, f := range selected {
		stalls, rounds := Stalls{Name: f.name, Partitions: fewPartitions, row: f}, o.Rounds
		if f.many {
			stalls.Partitions = o.ManyPartitions
		}
		if f.once && len(o.Rows) == 0 {
			rounds = 1
		}
		for n := range rounds {
			name := fmt.Sprint(f.name, "-", n+1)
			t := &trial{Cluster: launch.Cluster{Binary: o.Weir, Dir: filepath.Join(o.Dir, name), ZooKeeper: zooKeeper.Addr() + "/" + name}}
			stall, err := t.run(ctx, f, stalls.Partitions)
			if t.Kill(); err != nil {
				return nil, fmt.Errorf("row %s: %w\n%s", f.name, err, t.Output())
			}
			if err := os.RemoveAll(t.Dir); err != nil {
				return nil, err
			}
			fmt.Fprintf(o.Progress, "%-20s round %d %.2f s\n", f.name, n+1, stall.Seconds())
			stalls.Seconds = append(stalls.Seconds, stall.Seconds())
		}
		all = append(all, stalls)
	}
	return all, nil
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
	if err := settle(ctx, 0); err != nil {
		return err
	}
	for range 3 {
		if _, err := t.Add(); err != nil {
			return err
		}
	}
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
