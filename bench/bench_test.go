package bench_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir-mq/weir/bench"
	"github.com/weir-mq/weir/wire/record"
)

// The runs share a topic name, so each also shows that the one before removed its topic.
func TestProduceConsumeAndLatencyOnTopicsThatKeepOrReencodeBatches(t *testing.T) {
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
			wantCounted(t, fmt.Sprintf("%s on %d connections", name, load.Connections), mustRun(t, run, load))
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
	for range 2 { // the second finds that the first has not removed it
		_, err := bench.Produce(t.Context(), load)
		wantFailure(t, err, "exists")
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
		_, err := bench.Latency(t.Context(), load)
		wantFailure(t, err, want)
	}
}

func TestRunsOfClientsAndCompactionReadBackWhatTheyWrote(t *testing.T) {
	load := smallLoad(t)
	for name, run := range map[string]runFunc{
		"franz-go's producer": bench.FranzProduce, "franz-go's consumer": bench.FranzConsume, "idempotent": bench.Idempotent, "compaction": bench.Compaction,
	} {
		wantCounted(t, name, mustRun(t, run, load))
	}
}
