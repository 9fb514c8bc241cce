package compare

import (
	"context"
	"fmt"
	"time"

	"github.com/weir-mq/weir/bench"
)

var (
	twice = goal{ratio: 2}

	slowestWindow = reading{title: "Its slowest 5 s", metric: metric{unit: "records/s", of: func(s sample) float64 { return s.SlowestWindow }}}

	// The loads of the coordinators count each operation as a record.
	commits      = metric{unit: "commits/s", of: records.of}
	transactions = metric{unit: "transactions/s", of: records.of}
	timeOfEach   = metric{unit: "ms", of: func(s sample) float64 { return 1000 / s.RecordsPerSecond }, lowerIsBetter: true}
)

var wideRows = []row{
	{
		name: "sustained", title: "A minute of `weir bench produce` while segments roll, 16 KiB batches",
		durability: defaults, drive: sustained(produce, 3), load: rolling(shape(4, 4, 100, 16*kib)),
		rounds: 1, warmUp: warmUp{none: true},
		metric: records, goal: twice, more: []reading{slowestWindow},
	},
	{
		name: "sustained-java", title: "A minute of Kafka's `ProducerPerformance` while segments roll",
		durability: defaults, drive: sustained(producerPerformance, 1), load: rolling(shape(1, 4, 100, 0)),
		rounds: 1, warmUp: warmUp{none: true},
		metric: records, goal: twice, more: []reading{slowestWindow},
	},
	// These come last, since they leave internal topics for Kafka to compact.
	{
		name: "commits", title: "Offset commits, one at a time in each of 16 groups",
		durability: neitherSyncs, drive: generator(bench.Commits), load: shape(16, 16, 100, 0), metric: commits, goal: twice,
	},
	{
		name: "transactions", title: "Transactions of one 100 B record, 16 producers",
		durability: neitherSyncs, drive: generator(bench.Transactions), load: shape(16, 16, 100, 0), metric: transactions, goal: twice,
	},
	{
		name: "rebalance", title: "A rebalance of 200 members of a classic group, 200 partitions",
		durability: neitherSyncs, drive: generator(bench.Rebalance), load: shape(200, 200, 100, 0), metric: timeOfEach, goal: twice,
	},
}

// rolling makes segments roll several times a minute even at 100,000 records/s, and keeps the
// disk from filling at a hundred times that.
func rolling(load bench.Load) bench.Load {
	load.Settings = map[string]string{"segment.bytes": fmt.Sprint(64 << 20), "retention.bytes": fmt.Sprint(512 << 20)}
	return load
}

// sustained makes a round last for Options.Sustain, and Kafka's for that divided by kafkaDivisor.
// Kafka is warm by then, and a shorter run has fewer slow windows. A producer that must itself warm
// up would count against it, so needs the whole.
func sustained(drive driver, kafkaDivisor time.Duration) driver {
	return func(ctx context.Context, s *side, load bench.Load) (sample, error) {
		load.Duration, load.MaxBytes = s.Sustain, 0
		if s.product == kafkaSide {
			load.Duration /= kafkaDivisor
		}
		return drive(ctx, s, load)
	}
}

func producerPerformance(ctx context.Context, s *side, load bench.Load) (sample, error) {
	result, err := bench.ProducerPerformance(ctx, s.Jars, load)
	return sample{Result: result}, err
}
