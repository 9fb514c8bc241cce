package compare

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/weir-mq/weir/bench"
)

// A section is one table of the report.
type section struct {
	name, title string
	note        string // stands above the table
	rows        []row
}

var sections = []section{
	{name: "core", title: "Producing and fetching", rows: coreRows},
	{name: "wide", title: "Real clients and other work", rows: wideRows},
	{name: "security", title: "TLS and ACLs", rows: securityRows},
	{name: "search", title: "Search", rows: searchRows},
	{name: "size", title: "Start-up, memory and size", rows: sizeRows},
	{
		name: "failover", title: "Failover", rows: failoverRows,
		note: "The longest that any write waited, with three Weir brokers. No record was lost or repeated.",
	},
}

// A row is a load, the brokers that take it, and what their figures are judged by.
type row struct {
	name, title string
	drive       driver
	floor       driver // the same work with no broker; nil if there is no such measure
	load        bench.Load

	metric metric
	goal   goal
	more   []reading // further lines of the report, from the same rounds

	durability durability
	weirFlags  []string
	nodes      int  // brokers on each side; 0 is one
	weirOnly   bool // Kafka takes no part
	tls        bool // the load goes to a TLS listener of the one node
	// fresh gives each round brokers of its own, with empty folders and not yet started: see
	// [side.start]. They get no warm-up, and are killed afterwards. Without it, a row has running
	// brokers, shares Kafka with other rows, and must delete its topics.
	fresh         bool
	kafkaSettings []string // key=value, for fresh brokers

	warmUp   warmUp
	once     bool // one round, whatever Options.Rounds says
	unsteady bool // three times the rounds, since the machine's own noise can decide one
}

func (r row) rounds(usual int) int {
	switch {
	case r.once:
		return 1
	case r.unsteady:
		return 3 * usual
	}
	return usual
}

// A driver runs one round. The load comes with the side's brokers and durability and the round's
// limits filled in. An error that is errors.ErrUnsupported means that this machine cannot run the
// row, which is reported but is no failure.
type driver func(context.Context, *side, bench.Load) (sample, error)

// generator makes a driver of one of package bench's runs.
func generator(run func(context.Context, bench.Load) (bench.Result, error)) driver {
	return func(ctx context.Context, _ *side, load bench.Load) (sample, error) {
		result, err := run(ctx, load)
		return sample{Result: result}, err
	}
}

// A sample is what one round measured.
type sample struct {
	bench.Result
	Figures map[string]float64 `json:"figures,omitempty"` // whatever a Result has no field for
}

// warmUp bounds how long Kafka runs a row's load before it is measured, in units of Options.WarmUp.
// Between the bounds it runs while it is getting faster. The zero value is from one round to 0.4.
type warmUp struct {
	least, most float64
	none        bool // for Weir neither
}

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

// A reading is one line of the report.
type reading struct {
	title  string
	metric metric
	goal   goal
}

func (r row) readings() []reading { return append([]reading{{r.title, r.metric, r.goal}}, r.more...) }

// A metric is the figure that a line shows.
type metric struct {
	unit          string
	of            func(sample) float64
	lowerIsBetter bool
	neutral       bool // it explains another figure, and has no ratio
}

var (
	records   = metric{unit: "records/s", of: func(s sample) float64 { return s.RecordsPerSecond }}
	megabytes = metric{unit: "MB/s", of: func(s sample) float64 { return s.MBPerSecond }}
	p99       = metric{unit: "ms", of: func(s sample) float64 { return s.Delivered.P99 }, lowerIsBetter: true}
	perCPU    = metric{unit: "records per CPU-second", of: sample.RecordsPerCPUSecond}
	memory    = metric{unit: "MiB", of: func(s sample) float64 { return float64(s.BrokerMemoryBytes) / mib }, lowerIsBetter: true}
)

// figureOf is the metric for one of a sample's Figures, of which less is better.
func figureOf(name, unit string) metric {
	return metric{unit: unit, of: func(s sample) float64 { return s.Figures[name] }, lowerIsBetter: true}
}

// rateOf is figureOf for one of which more is better.
func rateOf(name, unit string) metric {
	return metric{unit: unit, of: func(s sample) float64 { return s.Figures[name] }}
}

const (
	kib = 1 << 10
	mib = 1 << 20
)

// shape is a load with one batch in each request.
func shape(connections, partitions, recordBytes, batchBytes int) bench.Load {
	return bench.Load{Connections: connections, Partitions: partitions, PartitionsPerRequest: 1, RecordBytes: recordBytes, BatchBytes: batchBytes}
}

func allRows() (rows []row) {
	for _, s := range sections {
		rows = append(rows, s.rows...)
	}
	return rows
}

// RowNames lists the rows in the order of the report.
func RowNames() (names []string) {
	for _, r := range allRows() {
		names = append(names, r.name)
	}
	return names
}

// selectRows returns the named rows, or all for no names.
func selectRows(names []string) ([]row, error) {
	for _, name := range names {
		if !slices.Contains(RowNames(), name) {
			return nil, fmt.Errorf("no row is named %q: choose from %s", name, strings.Join(RowNames(), ", "))
		}
	}
	return slices.DeleteFunc(allRows(), func(r row) bool { return len(names) > 0 && !slices.Contains(names, r.name) }), nil
}
