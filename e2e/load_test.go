//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/bench"
	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/internal/testsize"
)

// These tests run to a count, not to a time, and assert no speed: "make bench" measures that.
var (
	loadRecords      = testsize.Pick(300_000, 6_000_000)
	loadSegmentBytes = strconv.Itoa(testsize.Pick(4<<20, 64<<20))
)

func TestProducerPerformanceWhileSegmentsRoll(t *testing.T) {
	const topic = "perf"
	b := startWeir(t, released)
	createTopic(t, b, topic, 1, "segment.bytes", loadSegmentBytes)
	output, failures := run(t, java(t, "org.apache.kafka.tools.ProducerPerformance",
		"--bootstrap-server", b.Addr, "--topic", topic, "--command-property", "acks=all",
		"--record-size", "100", "--num-records", strconv.Itoa(loadRecords), "--throughput", "-1"), nil)
	// A retry would be logged as a warning, and a failure printed.
	if len(failures) > 0 || bytes.Contains(output, []byte(" WARN ")) || !bytes.Contains(output, fmt.Appendf(nil, "%d records sent", loadRecords)) {
		t.Fatalf("ProducerPerformance printed:\n%.2000s\n%.2000s", output, failures)
	}
	checkLoad(t, b, topic, loadRecords)
}

func TestWeirBenchWhileSegmentsRoll(t *testing.T) {
	const topic = "generated"
	b := startWeir(t, released)
	output, _ := run(t, command(t, released(t), "bench", "produce", "-b", b.Addr, "--json", "--pid", strconv.Itoa(b.PID()),
		"--topic", topic, "--keep", "--partitions", "1", "--set", "segment.bytes="+loadSegmentBytes,
		"--record-bytes", "100", "--max-bytes", strconv.Itoa(120*loadRecords), "--duration", "1h"), nil)
	var result bench.Result
	check(t, json.Unmarshal(output, &result))
	if result.Records < int64(loadRecords) {
		t.Fatalf("weir bench printed %s, want at least %d records", output, loadRecords)
	}
	checkLoad(t, b, topic, int(result.UntimedRecords+result.Records))
}

func checkLoad(t *testing.T, b *launch.Broker, topic string, records int) {
	t.Helper()
	if segments := len(segmentFiles(t, b, topic, ".log")); segments < 5 {
		t.Errorf("the load made %d segments, want at least 5", segments)
	}
	read := 0
	readTopic(t, b, topic, func(r *kgo.Record) {
		if r.Offset != int64(read) || len(r.Value) != 100 {
			t.Fatalf("record %d has offset %d and %d bytes", read, r.Offset, len(r.Value))
		}
		read++
	})
	if read != records {
		t.Errorf("read %d records, but %d were acknowledged", read, records)
	}
}
