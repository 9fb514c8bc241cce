package compare

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/weir-mq/weir/bench"
	"github.com/weir-mq/weir/bench/launch"
)

// durability is how each broker is set up for a row.
type durability struct {
	name          string
	weirFlags     []string
	kafkaSettings map[string]string // of the topic
}

var (
	neitherSyncs = durability{name: "neither", weirFlags: []string{"--fsync", "never"}}
	bothSync     = durability{name: "both", weirFlags: []string{"--fsync", "always"}, kafkaSettings: map[string]string{"flush.messages": "1"}}
	defaults     = durability{name: "Weir only"}
)

// metric is the figure that a row is judged by.
type metric struct {
	unit          string
	of            func(bench.Result) float64
	lowerIsBetter bool
}

var (
	records   = metric{unit: "records/s", of: func(r bench.Result) float64 { return r.RecordsPerSecond }}
	megabytes = metric{unit: "MB/s", of: func(r bench.Result) float64 { return r.MBPerSecond }}
	p99       = metric{unit: "ms", of: func(r bench.Result) float64 { return r.Delivered.P99 }, lowerIsBetter: true}

	// The loads of the coordinators count each operation as a record.
	commits      = metric{unit: "commits/s", of: records.of}
	transactions = metric{unit: "transactions/s", of: records.of}
	timeOfEach   = metric{unit: "ms", of: func(r bench.Result) float64 { return 1000 / r.RecordsPerSecond }, lowerIsBetter: true}
)

type driver func(context.Context, launch.Jars, bench.Load) (bench.Result, error)

func generator(run func(context.Context, bench.Load) (bench.Result, error)) driver {
	return func(ctx context.Context, _ launch.Jars, load bench.Load) (bench.Result, error) { return run(ctx, load) }
}

// row is one line of the report.
type row struct {
	name, title string
	durability  durability
	drive       driver
	load        bench.Load
	metric      metric
	sustained   bool // one long run in place of several rounds
	// briefKafka gives Kafka a third of that run. It is warm by then, and a shorter run has fewer
	// slow windows. A producer that must itself warm up would count against it, so gets the whole.
	briefKafka bool
}

// shape is a load with one batch in each request.
func shape(connections, partitions, recordBytes, batchBytes int) bench.Load {
	return bench.Load{Connections: connections, Partitions: partitions, PartitionsPerRequest: 1, RecordBytes: recordBytes, BatchBytes: batchBytes}
}

func atRate(rate int, load bench.Load) bench.Load {
	load.Rate = rate
	return load
}

// rolling makes segments roll several times a minute even at 100,000 records/s, and keeps the
// disk from filling at a hundred times that.
func rolling(load bench.Load) bench.Load {
	load.Settings = map[string]string{"segment.bytes": fmt.Sprint(64 << 20), "retention.bytes": fmt.Sprint(512 << 20)}
	return load
}

const (
	kib = 1 << 10
	mib = 1 << 20
)

var (
	produce = generator(bench.Produce)

	smallRequests = row{
		name: "small", title: "One 100 B record a request, 16 connections",
		durability: neitherSyncs, drive: produce, load: shape(16, 16, 100, 0), metric: records,
	}

	rows = []row{
		smallRequests,
		{
			name: "batches", title: "16 KiB batches of 100 B records, 4 connections",
			durability: neitherSyncs, drive: produce, load: shape(4, 4, 100, 16*kib), metric: records,
		},
		{
			name: "large", title: "1 MiB batches of 1 KiB records, 4 connections",
			durability: neitherSyncs, drive: produce, load: shape(4, 4, kib, mib), metric: megabytes,
		},
		{
			name: "synced", title: "1 KiB batches of 100 B records, 16 connections",
			durability: bothSync, drive: produce, load: shape(16, 16, 100, kib), metric: records,
		},
		{
			name: "defaults", title: "16 KiB batches of 100 B records, 16 connections",
			durability: defaults, drive: produce, load: shape(16, 16, 100, 16*kib), metric: records,
		},
		{
			name: "fetch", title: "Catch-up fetch from the page cache, 4 connections",
			durability: neitherSyncs, drive: generator(bench.Consume), load: shape(4, 4, kib, 64*kib), metric: megabytes,
		},
		{
			name: "latency", title: "p99 from send to a waiting consumer, 2,000 records/s",
			durability: neitherSyncs, drive: generator(bench.Latency), load: atRate(2000, shape(1, 1, 100, 0)), metric: p99,
		},
		{
			name: "sustained", title: "`weir bench produce`, 16 KiB batches, 4 connections", sustained: true, briefKafka: true,
			durability: defaults, drive: produce, load: rolling(shape(4, 4, 100, 16*kib)), metric: records,
		},
		{
			name: "sustained-java", title: "Kafka's `ProducerPerformance`, 4 partitions", sustained: true,
			durability: defaults, drive: bench.ProducerPerformance, load: rolling(shape(1, 4, 100, 0)), metric: records,
		},
		// These come last, since they leave internal topics for Kafka to compact.
		{
			name: "commits", title: "Offset commits, one at a time in each of 16 groups",
			durability: neitherSyncs, drive: generator(bench.Commits), load: shape(16, 16, 100, 0), metric: commits,
		},
		{
			name: "transactions", title: "Transactions of one 100 B record, 16 producers",
			durability: neitherSyncs, drive: generator(bench.Transactions), load: shape(16, 16, 100, 0), metric: transactions,
		},
		{
			name: "rebalance", title: "A rebalance of 200 members of a classic group, 200 partitions",
			durability: neitherSyncs, drive: generator(bench.Rebalance), load: shape(200, 200, 100, 0), metric: timeOfEach,
		},
	}
)

// RowNames lists the rows in the order that they run.
func RowNames() []string {
	var names []string
	for _, r := range rows {
		names = append(names, r.name)
	}
	for _, f := range failovers {
		names = append(names, f.name)
	}
	return names
}

// selectRows checks the names, and returns the side-by-side rows among them, or all for no names.
func selectRows(names []string) ([]row, error) {
	for _, name := range names {
		if !slices.Contains(RowNames(), name) {
			return nil, fmt.Errorf("no row is named %q: choose from %s", name, strings.Join(RowNames(), ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return len(names) > 0 && !slices.Contains(names, r.name) }), nil
}
