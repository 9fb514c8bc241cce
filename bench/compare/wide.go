package compare

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir-mq/weir/bench"
)

var (
	twice = goal{ratio: 2}

	// brief suits a row whose code in Kafka earlier rows have warmed.
	brief = warmUp{most: 0.15}

	// The loads of the coordinators count each operation as a record.
	commits      = metric{unit: "commits/s", of: records.of}
	transactions = metric{unit: "transactions/s", of: records.of}
	timeOfEach   = metric{unit: "ms", of: func(s sample) float64 { return 1000 / s.RecordsPerSecond }, lowerIsBetter: true}
	medianTime   = metric{unit: "ms", of: func(s sample) float64 { return s.Acknowledged.P50 }, lowerIsBetter: true}
	wholeTime    = metric{unit: "ms", of: func(s sample) float64 { return 1000 * s.Seconds }, lowerIsBetter: true}
)

// The coordinators come last, since they leave internal topics for Kafka to compact.
var wideRows = slices.Concat(clientRows, workRows, coordinatorRows, shareRows)

var coordinatorRows = []row{
	{
		name: "commits", title: "Offset commits, one at a time in each of 16 groups",
		durability: neitherSyncs, drive: generator(bench.Commits), load: shape(16, 16, 100, 0), metric: commits, goal: twice,
	},
	{
		name: "commits-wide", title: "Commits of 60 partitions each, in 300 groups",
		durability: neitherSyncs, drive: generator(bench.Commits), load: bench.Load{Connections: 300, Partitions: 60, PartitionsPerRequest: 60, RecordBytes: 1},
		warmUp: brief, metric: commits, goal: twice,
	},
	{
		name: "transactions", title: "Transactions of one 100 B record, 16 producers",
		durability: neitherSyncs, drive: generator(bench.Transactions), load: shape(16, 16, 100, 0), metric: transactions, goal: twice,
	},
	{
		name: "transactions-paused", title: "Median time of a transaction after a pause of 25 to 50 ms, 40 producers",
		durability: neitherSyncs, drive: generator(pausedTransactions), load: shape(40, 10, 700, 0), metric: medianTime, goal: twice,
	},
	{
		name: "rebalance", title: "A rebalance of 200 members of a classic group, 200 partitions",
		durability: neitherSyncs, drive: generator(bench.Rebalance), load: shape(200, 200, 100, 0), metric: timeOfEach, goal: twice,
	},
	{
		name: "rebalance-small", title: "A rebalance of 7 members, 30 partitions",
		durability: neitherSyncs, drive: generator(bench.Rebalance), load: shape(7, 30, 100, 0), warmUp: brief, metric: timeOfEach, goal: twice,
	},
}

// pausedTransactions pauses for longer than Kafka's back-off for a transaction that comes too soon.
func pausedTransactions(ctx context.Context, load bench.Load) (bench.Result, error) {
	return bench.PausedTransactions(ctx, load, 25*time.Millisecond)
}

// part has a round write only one in so many of the bytes that it may.
func part(divisor int64, drive driver) driver {
	return func(ctx context.Context, s *side, load bench.Load) (sample, error) {
		load.MaxBytes /= divisor
		return drive(ctx, s, load)
	}
}

// rolling makes segments roll several times a minute even at 100,000 records/s, and keeps the
// disk from filling at a hundred times that.
func rolling(load bench.Load) bench.Load {
	load.Settings = map[string]string{"segment.bytes": fmt.Sprint(64 << 20), "retention.bytes": fmt.Sprint(512 << 20)}
	return load
}
