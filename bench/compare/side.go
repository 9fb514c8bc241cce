package compare

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/weir-mq/weir/bench"
	"github.com/weir-mq/weir/bench/launch"
)

// product says whose turn a round is.
type product string

const (
	kafkaSide product = "Kafka"
	weirSide  product = "Weir"
	floorSide product = "floor"
)

const (
	// retentionCheck has both brokers free the disk while a sustained row runs.
	retentionCheck = "log.retention.check.interval.ms=1000"
	// noJoinDelay spares each round of the rebalance row an unmeasured wait for its group to form.
	noJoinDelay = "group.initial.rebalance.delay.ms=0"

	warmUpRound  = 0 // the number of a round that is not measured
	roundTimeout = 10 * time.Minute
	tinyCount    = 32 // the most partitions and connections that a tiny run leaves a load
)

// A side is one product's part in a row, and what a driver has to work with.
type side struct {
	*Options
	product product
	// cluster has no brokers on the floor's side. A driver may kill and restart them. Its Dir is
	// also for a driver's own files, and goes when the side does.
	cluster *launch.Cluster
	warming bool             // the round is not measured
	written map[string]int64 // the runner's

	tls     *tls.Config // nil unless the broker has a TLS listener
	tlsAddr string
}

// broker is the side's first or only broker.
func (s *side) broker() *launch.Broker { return s.cluster.Brokers[0] }

// sized picks by the scale of the run.
func sized[T any](s *side, tiny, full T) T {
	if s.Tiny {
		return tiny
	}
	return full
}

// newSide prepares a product's brokers, and starts them unless the row's driver does.
func (r *runner) newSide(ctx context.Context, p product, row row) (*side, error) {
	dir, err := os.MkdirTemp(r.Dir, string(p)+"-")
	if err != nil {
		return nil, err
	}
	s, nodes := &side{Options: r.Options, product: p, written: r.written, cluster: &launch.Cluster{Dir: dir}}, max(row.nodes, 1)
	switch p {
	case kafkaSide:
		settings := []string{retentionCheck, noJoinDelay, "log.segment.delete.delay.ms=100", "log.initial.task.delay.ms=100"}
		s.cluster, err = launch.KafkaCluster(ctx, r.Jars, dir, r.KafkaHeap, nodes, append(settings, row.kafkaSettings...)...)
	case weirSide:
		s.cluster.Flags = slices.Concat([]string{"--set", retentionCheck, "--set", noJoinDelay}, row.durability.weirFlags, row.weirFlags)
		err = r.addWeirs(s.cluster, nodes)
	}
	if err == nil && row.tls {
		err = s.addTLS()
	}
	if err != nil || row.fresh {
		return s, err
	}
	if err := s.start(ctx, new(bench.Load)); err != nil {
		return nil, errors.Join(err, s.discard())
	}
	return s, nil
}

func (r *runner) addWeirs(c *launch.Cluster, nodes int) (err error) {
	c.Binary = r.Weir
	if nodes > 1 {
		if r.zooKeeper == nil {
			zooKeeper, err := r.StartZooKeeper(filepath.Join(r.Dir, "zookeeper"))
			if err != nil {
				return err
			}
			r.zooKeeper = zooKeeper
		}
		c.ZooKeeper = r.zooKeeper.Addr() + "/" + filepath.Base(c.Dir)
	}
	for err == nil && len(c.Brokers) < nodes {
		_, err = c.Add()
	}
	return err
}

// start starts the side's brokers, none of which may be running, and aims a load at them.
func (s *side) start(ctx context.Context, load *bench.Load) error {
	err := launch.StartAll(ctx, s.cluster.Brokers...)
	load.Brokers, load.PIDs = s.cluster.Addrs(), s.cluster.PIDs()
	return err
}

// discard kills the brokers: their data is about to go, so there is nothing to wait for.
func (s *side) discard() error {
	s.cluster.Kill()
	return os.RemoveAll(s.cluster.Dir)
}

// warm runs a row's load unmeasured: on Weir once, and on Kafka until its rate levels off.
func (s *side) warm(ctx context.Context, r row) error {
	const gain, levelRounds = 1.05, 2
	if r.warmUp.none || s.WarmUp <= 0 {
		return nil
	}
	r.load.Rate *= 10 // the JVM compiles by count of calls
	var best float64
	for start, level := time.Now(), 0; ; level++ {
		result, err := s.round(ctx, r, warmUpRound)
		if err != nil || s.product != kafkaSide {
			return err
		}
		if efficiency := result.RecordsPerCPUSecond(); efficiency > best*gain {
			best, level = efficiency, 0
		}
		spent := float64(time.Since(start)) / float64(s.WarmUp)
		if spent >= cmp.Or(r.warmUp.most, 0.4) || spent >= r.warmUp.least && level >= levelRounds {
			return nil
		}
	}
}

// round runs a row's load once, and returns when its data has left the disk.
func (s *side) round(ctx context.Context, r row, number int) (sample, error) {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout+s.RoundTime+s.Sustain)
	defer cancel()
	label, drive, load, start := fmt.Sprint("round ", number), r.drive, s.aim(r), time.Now()
	if s.product == floorSide {
		drive = r.floor
	}
	if s.warming = number == warmUpRound; s.warming {
		label = "warm-up"
	} else if !s.Tiny {
		if err := settle(ctx, s.touchBytes(r)); err != nil {
			return sample{}, err
		}
	}
	result, err := drive(ctx, s, load)
	if err == nil && result.BrokerMemoryBytes == 0 {
		result.BrokerMemoryBytes, err = bench.MemoryBytes(s.cluster.PIDs()...)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return sample{}, err
	} else if err != nil {
		return sample{}, fmt.Errorf("%s: %w\n%s", s.product, err, s.cluster.Output())
	}
	for _, b := range s.cluster.Brokers {
		if err == nil && !r.fresh {
			err = awaitRemoval(ctx, b.DataDir)
		}
	}
	s.written[r.name] = max(s.written[r.name], result.WrittenBytes*int64(max(r.nodes, 1)))
	fmt.Fprintf(s.Progress, "%-20s %-8s %-6s %5.1f s  %s %s\n",
		r.name, label, s.product, time.Since(start).Seconds(), r.metric.format(r.metric.of(result)), r.metric.unit)
	return result, err
}

// touchBytes is how much page cache a round may fill: twice the most that one of the row has written.
func (s *side) touchBytes(r row) int64 {
	if written := s.written[r.name]; written > 0 {
		return min(2*written, s.RoundBytes)
	}
	return s.RoundBytes
}

// aim completes a row's load for one round on this side.
func (s *side) aim(r row) bench.Load {
	load := r.load
	load.Brokers, load.PIDs = s.cluster.Addrs(), s.cluster.PIDs()
	if r.tls {
		load.Brokers, load.TLS = []string{s.tlsAddr}, s.tls
	}
	load.Duration, load.MaxBytes = s.RoundTime, s.RoundBytes/int64(max(load.Replicas, 1))
	if r.load.MaxBytes > 0 {
		load.MaxBytes = min(load.MaxBytes, r.load.MaxBytes)
	}
	if s.Tiny {
		load.Partitions, load.Connections = min(load.Partitions, tinyCount), min(load.Connections, tinyCount)
	}
	load.Settings = make(map[string]string)
	maps.Copy(load.Settings, r.load.Settings)
	if s.product == kafkaSide {
		maps.Copy(load.Settings, r.durability.kafkaSettings)
	}
	return load
}
