// Package compare runs the same loads against Weir and Apache Kafka, in turn on one machine, and
// reports them side by side.
//
// Kafka is kept warm from row to row. Weir is started for each row, with the row's flags. Only one
// of them is under load at a time, and rounds alternate, so that a machine whose speed drifts
// favours neither.
package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir-mq/weir/bench/launch"
)

// Options says what to compare and how thoroughly.
type Options struct {
	Weir      string // the binary
	Jars      launch.Jars
	KafkaHeap string
	Dir       string // the brokers' data goes in a temporary folder under it

	// StartZooKeeper runs a server for Weir's clusters, with its files in dir.
	StartZooKeeper func(dir string) (ZooKeeper, error)

	Rows       []string // none means all
	Rounds     int      // measured ones
	RoundTime  time.Duration
	RoundBytes int64         // a round stops writing here, and its data is deleted before the next
	WarmUp     time.Duration // the least for one Kafka node; 0 skips every warm-up
	Sustain    time.Duration
	// Tiny shrinks every size and time, the above too, to what shows that a row works.
	Tiny bool

	Progress io.Writer // must be safe for concurrent use
}

// ZooKeeper is a running server.
type ZooKeeper interface {
	Addr() string
	Kill() error
}

// runner has what outlives a row.
type runner struct {
	*Options
	kafka     *side     // warm; nil until a row needs it
	zooKeeper ZooKeeper // the same
	outcomes  map[string]Outcome
	written   map[string]int64 // by row, the most bytes in a round on any side
}

// Measure runs the rows. One that fails, or an interruption, gives an error and the results so far.
func Measure(ctx context.Context, o Options) (*Run, error) {
	selected, err := selectRows(o.Rows)
	if err != nil {
		return nil, err
	}
	if o.Tiny {
		o.Rounds, o.RoundTime, o.RoundBytes, o.WarmUp, o.Sustain = 1, 100*time.Millisecond, 10*mib, 0, 500*time.Millisecond
	}
	if o.Rounds < 1 || o.RoundTime <= 0 || o.RoundBytes <= 0 || o.Sustain <= 0 {
		return nil, errors.New("the rounds, their time and bytes, and the sustained time must be positive")
	}
	run, err := newRun(ctx, &o)
	if err != nil {
		return nil, err
	}
	lanes := [][]row{selected}
	if o.Tiny { // nothing is being measured, so the rows that mostly wait can run beside the rest
		lanes = make([][]row, 2)
		for _, r := range selected {
			lane := min(r.sharedNodes(), 1)
			lanes[lane] = append(lanes[lane], r)
		}
	}
	var running sync.WaitGroup
	runners, errs := make([]runner, len(lanes)), make([]error, len(lanes))
	for i, rows := range lanes {
		runners[i].Options = new(o)
		running.Go(func() { errs[i] = runners[i].runRows(ctx, rows) })
	}
	running.Wait()
	for _, r := range runners {
		maps.Copy(run.Rows, r.outcomes)
	}
	return run, errors.Join(errs...)
}

func (r *runner) runRows(ctx context.Context, selected []row) (err error) {
	if r.Dir, err = os.MkdirTemp(r.Dir, "weir-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	r.outcomes, r.written = make(map[string]Outcome), make(map[string]int64)

	// Rows that share a Kafka run together, so that no other's JVMs idle beside them.
	slices.SortStableFunc(selected, func(a, b row) int { return cmp.Compare(a.sharedNodes(), b.sharedNodes()) })
	var failed []string
	for _, row := range selected {
		start := time.Now()
		outcome, err := r.runRow(ctx, row)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if errors.Is(err, errors.ErrUnsupported) {
			outcome = Outcome{NotRun: err.Error()}
		} else if err != nil {
			fmt.Fprintf(r.Progress, "%s failed: %v\n", row.name, err)
			outcome, failed = Outcome{Failure: err.Error()}, append(failed, row.name)
			if err := r.dropKafka(); err != nil { // the row may have left it in any state
				return err
			}
		}
		outcome.Seconds = time.Since(start).Seconds()
		r.outcomes[row.name] = outcome
		fmt.Fprintf(r.Progress, "%-20s took %.1f s\n", row.name, outcome.Seconds)
	}
	if len(failed) > 0 {
		return fmt.Errorf("these rows failed: %s", strings.Join(failed, ", "))
	}
	return nil
}

// sharedNodes is the size of the warm Kafka that the row needs, or 0 for none.
func (r row) sharedNodes() int {
	if r.weirOnly || r.fresh {
		return 0
	}
	return max(r.nodes, 1)
}

func (r *runner) close() error {
	err := r.dropKafka()
	if r.zooKeeper != nil {
		err = errors.Join(err, r.zooKeeper.Kill())
	}
	return errors.Join(err, os.RemoveAll(r.Dir))
}

func (r *runner) dropKafka() error {
	kafka := r.kafka
	if r.kafka = nil; kafka == nil {
		return nil
	}
	return kafka.discard()
}

// warmKafka returns the Kafka that the row shares with others. The TLS rows have their own, since the
// JVM compiles for the kind of connection that it has seen.
func (r *runner) warmKafka(ctx context.Context, nodes int, tls bool) (_ *side, err error) {
	if r.kafka != nil && len(r.kafka.cluster.Brokers) == nodes && (r.kafka.tls != nil) == tls {
		return r.kafka, nil
	}
	if err := r.dropKafka(); err != nil {
		return nil, err
	}
	fmt.Fprintf(r.Progress, "Starting Kafka %s, nodes: %d\n", r.Jars.Version, nodes)
	small := smallRequests
	small.tls = tls
	small.nodes, small.load.Replicas, small.warmUp = nodes, nodes, warmUp{least: float64(nodes), most: float64(nodes + 2)}
	if r.kafka, err = r.newSide(ctx, kafkaSide, small); err != nil {
		return nil, err
	}
	return r.kafka, r.kafka.warm(ctx, small)
}

func (r *runner) runRow(ctx context.Context, row row) (outcome Outcome, err error) {
	var sides []*side
	if nodes := row.sharedNodes(); nodes > 0 {
		kafka, err := r.warmKafka(ctx, nodes, row.tls)
		if err != nil {
			return Outcome{}, err
		}
		sides = append(sides, kafka)
	}
	if !row.fresh {
		weir, startErr := r.newSide(ctx, weirSide, row)
		if startErr != nil {
			return Outcome{}, startErr
		}
		defer func() { err = errors.Join(err, weir.discard()) }()
		sides = append(sides, weir)
	}
	for _, s := range sides {
		if err := s.warm(ctx, row); err != nil {
			return Outcome{}, err
		}
	}

	outcome.Samples = make(map[product][]sample)
	for n := range row.rounds(r.Rounds) {
		for _, p := range row.products() {
			var result sample
			if i := slices.IndexFunc(sides, func(s *side) bool { return s.product == p }); i >= 0 {
				result, err = sides[i].round(ctx, row, n+1)
			} else {
				result, err = r.freshRound(ctx, p, row, n+1)
			}
			if err != nil {
				return Outcome{}, err
			}
			outcome.Samples[p] = append(outcome.Samples[p], result)
		}
	}
	return outcome, nil
}

// products lists who takes part in the row, in the order of their turns.
func (r row) products() []product {
	return slices.DeleteFunc([]product{kafkaSide, weirSide, floorSide}, func(p product) bool {
		return p == kafkaSide && r.weirOnly || p == floorSide && r.floor == nil
	})
}

// freshRound runs a round on a side that lasts no longer.
func (r *runner) freshRound(ctx context.Context, p product, row row, number int) (sample, error) {
	s, err := r.newSide(ctx, p, row)
	if err != nil {
		return sample{}, err
	}
	result, err := s.round(ctx, row, number)
	return result, errors.Join(err, s.discard())
}
