package bench_test

import (
	"context"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/weir-mq/weir/bench"
	"github.com/weir-mq/weir/broker"
	"github.com/weir-mq/weir/wire/record"
)

type runFunc func(context.Context, bench.Load) (bench.Result, error)

// smallLoad starts a broker and returns a load for it.
func smallLoad(t *testing.T) bench.Load {
	t.Helper()
	return loadFor(t, "127.0.0.1:0", map[string]string{"group.initial.rebalance.delay.ms": "0", "log.cleaner.backoff.ms": "10"})
}

func loadFor(t *testing.T, listen string, settings map[string]string) bench.Load {
	t.Helper()
	b, err := broker.Start(broker.Config{DataDir: t.TempDir(), Listen: listen, Logger: slog.New(slog.DiscardHandler), Settings: settings})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := b.Close(); err != nil {
			t.Error(err)
		}
	})
	return bench.Load{
		Brokers: []string{b.Addr()}, PIDs: []int{os.Getpid()}, Topic: "load",
		Partitions: 5, Connections: 2, PartitionsPerRequest: 2, RecordBytes: 100, BatchBytes: 1000,
		Duration: 200 * time.Millisecond, MaxBytes: 1 << 20, Rate: 500,
	}
}

func mustRun(t *testing.T, run runFunc, load bench.Load) bench.Result {
	t.Helper()
	result, err := run(t.Context(), load)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// The runs share a topic name, so each also shows that the one before removed its topic.
func TestEveryKindOfRunWithTopicsThatKeepOrReencodeBatches(t *testing.T) {
	load := smallLoad(t)
	load.Codec = record.LZ4
	for _, compression := range []string{"producer", "zstd"} {
		load.Settings = map[string]string{"compression.type": compression}
		for _, run := range []runFunc{bench.Produce, bench.Consume} {
			if r := mustRun(t, run, load); r.Records == 0 || r.MBPerSecond != r.RecordsPerSecond*100/1e6 {
				t.Errorf("got:\n%v", r)
			}
		}
		const batches, perBatch = 100, 8
		if r := mustRun(t, bench.Latency, load); r.Records != batches*perBatch || r.Delivered.P50 <= 0 || r.Acknowledged.Max < r.Acknowledged.P50 {
			t.Errorf("got:\n%v", r)
		}
	}
}

func TestCoordinatorRunsCountTheirOperations(t *testing.T) {
	load := smallLoad(t)
	load.Topic, load.BatchBytes = "", 0
	for _, load.Connections = range []int{1, 3, 8} { // fewer than the partitions, and more
		for name, run := range map[string]runFunc{"commits": bench.Commits, "transactions": bench.Transactions, "rebalance": bench.Rebalance} {
			if r := mustRun(t, run, load); r.Records == 0 || r.RecordsPerSecond != float64(r.Records)/r.Seconds {
				t.Errorf("%s on %d connections:\n%v", name, load.Connections, r)
			}
		}
	}
}

func TestProduceStopsAtMaxBytes(t *testing.T) {
	load := smallLoad(t)
	load.Duration, load.MaxBytes = time.Hour, 100_000
	const inFlightBytes = 2 * 5 * 2 * 1000
	if r := mustRun(t, bench.Produce, load); r.WrittenBytes < load.MaxBytes-1000 || r.WrittenBytes > load.MaxBytes+inFlightBytes {
		t.Errorf("wrote %d bytes", r.WrittenBytes)
	}
}

func TestATopicThatExistsIsLeftAlone(t *testing.T) {
	load := smallLoad(t)
	load.Keep = true
	mustRun(t, bench.Produce, load)
	load.Keep = false
	for range 2 {
		if _, err := bench.Produce(t.Context(), load); err == nil || !strings.Contains(err.Error(), "exists") {
			t.Fatalf("got %v", err)
		}
	}
}

func TestBadLoadsAreRefused(t *testing.T) {
	good := smallLoad(t)
	for want, spoil := range map[string]func(*bench.Load){
		"partitions must":   func(l *bench.Load) { l.Partitions = 0 },
		"replicas must":     func(l *bench.Load) { l.Replicas = -1 },
		"connections must":  func(l *bench.Load) { l.Connections = -1 },
		"at least 1 byte":   func(l *bench.Load) { l.RecordBytes = 0 },
		"request would":     func(l *bench.Load) { l.BatchBytes = 1 << 40 },
		"duration must":     func(l *bench.Load) { l.Duration = 0 },
		"rate must":         func(l *bench.Load) { l.Rate = 0 },
		"no.such.setting":   func(l *bench.Load) { l.Settings = map[string]string{"no.such.setting": "1"} },
		"MESSAGE_TOO_LARGE": func(l *bench.Load) { l.Settings = map[string]string{"max.message.bytes": "100"} },
	} {
		load := good
		spoil(&load)
		if _, err := bench.Latency(t.Context(), load); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRunsOfClientsAndCompactionReadBackWhatTheyWrote(t *testing.T) {
	load := smallLoad(t)
	for name, run := range map[string]runFunc{
		"franz-go's producer": bench.FranzProduce, "franz-go's consumer": bench.FranzConsume, "idempotent": bench.Idempotent, "compaction": bench.Compaction,
	} {
		if r := mustRun(t, run, load); r.Records == 0 || r.RecordsPerSecond != float64(r.Records)/r.Seconds {
			t.Errorf("%s:\n%v", name, r)
		}
	}
}
