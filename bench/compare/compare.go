// Package compare runs the same loads against Weir and Apache Kafka, in turn on one machine, and
// reports them side by side.
//
// Kafka is started once and kept warm. Weir is started for each row, with the row's flags. Only
// one of them is under load at a time, and rounds alternate, so that a machine whose speed drifts
// favours neither. The failover rows follow, with Weir alone.
package compare

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/weir-mq/weir/bench"
	"github.com/weir-mq/weir/bench/launch"
)

// Options says what to compare and how thoroughly.
type Options struct {
	Weir      string // the binary
	Jars      launch.Jars
	KafkaHeap string
	Dir       string // both brokers' data goes in a temporary folder under it

	// StartZooKeeper runs a server for the failover rows, with its files in dir.
	StartZooKeeper func(dir string) (ZooKeeper, error)

	Rows       []string // none means all
	Rounds     int      // measured ones
	RoundTime  time.Duration
	RoundBytes int64 // a round stops writing here, and its data is deleted before the next
	WarmUp     time.Duration
	Sustain    time.Duration
	// ManyPartitions is the size of the topic in the failover rows that have many.
	ManyPartitions int

	Progress io.Writer
}

// retentionCheck has both brokers free the disk while a sustained row runs.
const retentionCheck = "log.retention.check.interval.ms=1000"

// noJoinDelay spares each round of the rebalance row an unmeasured wait for its group to form.
const noJoinDelay = "group.initial.rebalance.delay.ms=0"

// Run measures the rows.
func Run(ctx context.Context, o Options) (_ *Report, err error) {
	selected, err := selectRows(o.Rows)
	if err != nil {
		return nil, err
	}
	if o.Rounds < 1 || o.RoundTime <= 0 || o.RoundBytes <= 0 || o.Sustain <= 0 || o.ManyPartitions < 1 {
		return nil, errors.New("the rounds, their time and bytes, the sustained time and the partitions must be positive")
	}
	if o.Dir, err = os.MkdirTemp(o.Dir, "weir-bench-"); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(o.Dir)) }()
	report, err := newReport(ctx, &o)
	if err != nil {
		return nil, err
	}

	if report.Rows, err = o.runRows(ctx, selected); err != nil {
		return nil, err
	}
	if report.Failover, err = o.runFailovers(ctx); err != nil {
		return nil, err
	}
	return report, nil
}

// runRows measures the rows that have both brokers in them.
func (o *Options) runRows(ctx context.Context, selected []row) (outcomes []Outcome, err error) {
	if len(selected) == 0 {
		return nil, nil
	}
	fmt.Fprintln(o.Progress, "Starting Kafka", o.Jars.Version)
	kafka, err := launch.Kafka(ctx, o.Jars, filepath.Join(o.Dir, "kafka"), o.KafkaHeap,
		retentionCheck, noJoinDelay, "log.segment.delete.delay.ms=100", "log.initial.task.delay.ms=100")
	if err != nil {
		return nil, err
	}
	if err := kafka.Start(ctx); err != nil {
		return nil, err
	}
	defer kafka.Kill() // its data is about to go, so there is nothing to wait for
	if err := o.warmUp(ctx, smallRequests, &side{name: "Kafka", broker: kafka}, o.WarmUp, 4*o.WarmUp); err != nil {
		return nil, err
	}
	for _, r := range selected {
		outcome, err := o.runRow(ctx, r, kafka)
		if err != nil {
			return nil, fmt.Errorf("row %s: %w", r.name, err)
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes, nil
}

// side is one broker's part in a row.
type side struct {
	name     string
	broker   *launch.Broker
	settings map[string]string // of the topic
	written  int64             // bytes, in its last round
	results  []bench.Result
}

// warmUp runs a row's load, unmeasured, for at least the least time, and then up to the most while
// the JVM is still getting faster.
func (o *Options) warmUp(ctx context.Context, r row, kafka *side, least, most time.Duration) error {
	const gain, levelRounds = 1.05, 2
	r.load.Rate *= 10 // the JVM compiles by count of calls
	var best float64
	for start, level := time.Now(), 0; ; level++ {
		result, err := o.round(ctx, r, kafka, warmUpRound)
		if err != nil {
			return err
		}
		if efficiency := result.RecordsPerCPUSecond(); efficiency > best*gain {
			best, level = efficiency, 0
		}
		if spent := time.Since(start); spent >= most || spent >= least && level >= levelRounds {
			return nil
		}
	}
}

func (o *Options) runRow(ctx context.Context, r row, kafka *launch.Broker) (_ Outcome, err error) {
	flags := append([]string{"--set", retentionCheck, "--set", noJoinDelay}, r.durability.weirFlags...)
	weir, err := launch.Weir(o.Weir, filepath.Join(o.Dir, "weir-"+r.name), flags...)
	if err != nil {
		return Outcome{}, err
	}
	if err := weir.Start(ctx); err != nil {
		return Outcome{}, err
	}
	defer func() { err = errors.Join(err, weir.Stop(), os.RemoveAll(weir.DataDir)) }()

	sides := []*side{{name: "Kafka", broker: kafka, settings: r.durability.kafkaSettings}, {name: "Weir", broker: weir}}
	rounds := 1
	if !r.sustained {
		rounds = o.Rounds
		if err := o.warmUp(ctx, r, sides[0], 0, o.WarmUp/2); err != nil {
			return Outcome{}, err
		}
		if _, err := o.round(ctx, r, sides[1], warmUpRound); err != nil {
			return Outcome{}, err
		}
	}
	for n := range rounds {
		for _, s := range sides {
			result, err := o.round(ctx, r, s, n+1)
			if err != nil {
				return Outcome{}, err
			}
			s.results = append(s.results, result)
		}
	}
	return Outcome{Name: r.name, Kafka: sides[0].results, Weir: sides[1].results, row: r}, nil
}

// sustain returns how long a broker runs a sustained row.
func (o *Options) sustain(r row, kafka bool) time.Duration {
	if kafka && r.briefKafka {
		return o.Sustain / 3
	}
	return o.Sustain
}

// warmUpRound is the number of a round that is not measured.
const warmUpRound = 0

// round runs a row's load once, and returns when its data has left the disk.
func (o *Options) round(ctx context.Context, r row, s *side, number int) (bench.Result, error) {
	load := r.load
	load.Brokers, load.PIDs = []string{s.broker.Addr}, []int{s.broker.PID()}
	load.Duration, load.MaxBytes = o.RoundTime, o.RoundBytes
	if r.sustained {
		load.Duration, load.MaxBytes = o.sustain(r, s.name == "Kafka"), 0
		s.written = o.RoundBytes
	}
	load.Settings = make(map[string]string)
	maps.Copy(load.Settings, r.load.Settings)
	maps.Copy(load.Settings, s.settings)

	label := fmt.Sprint("round ", number)
	if number == warmUpRound {
		label = "warm-up"
	} else if err := settle(ctx, min(2*s.written, o.RoundBytes)); err != nil {
		return bench.Result{}, err
	}
	result, err := r.drive(ctx, o.Jars, load)
	if err != nil {
		return result, fmt.Errorf("%s: %w\n%s", s.name, err, s.broker.Output())
	}
	s.written = result.WrittenBytes
	fmt.Fprintf(o.Progress, "%-15s %-8s %-6s %s %s\n", r.name, label, s.name, figure(r.metric.of(result)), r.metric.unit)
	return result, awaitRemoval(ctx, s.broker.DataDir)
}
