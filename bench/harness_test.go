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

func wantFailure(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error that says %q", err, part)
	}
}

// wantCounted requires some records, and the rate that follows from them.
func wantCounted(t *testing.T, what string, r bench.Result) {
	t.Helper()
	if r.Records == 0 || r.RecordsPerSecond != float64(r.Records)/r.Seconds {
		t.Errorf("%s:\n%v", what, r)
	}
}
