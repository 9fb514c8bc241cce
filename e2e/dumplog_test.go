//go:build e2e

package e2e

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestDumpLogSegmentsVerifiesOurFiles(t *testing.T) {
	const topic, batches, perBatch = "dumped", 200, 50
	b := startWeir(t, raced)
	createTopic(t, b, topic, 1, "segment.bytes", "1048576", "key.index", "true")
	var producers []*kgo.Client
	for _, codec := range codecs {
		producers = append(producers, connect(t, b, kgo.ProducerBatchCompression(franzCodecs[codec])))
	}
	random, base := rand.NewChaCha8([32]byte{}), time.Now().Add(-time.Hour)
	for i := range batches {
		var records []*kgo.Record
		for range perBatch {
			noise := make([]byte, 300)
			_, _ = random.Read(noise) // never fails
			// Times rise overall, but not within a batch nor from each batch to the next.
			at := base.Add(time.Duration(uint64(i)*100+random.Uint64()%50+uint64(i%3)*150) * time.Millisecond)
			records = append(records, &kgo.Record{Topic: topic, Timestamp: at, Value: hex.AppendEncode(nil, noise)})
		}
		check(t, producers[i%len(producers)].ProduceSync(bounded(t), records...).FirstErr())
	}
	eventually(t, "a key index is built", func() bool {
		built, err := filepath.Glob(filepath.Join(b.DataDir, topic+"-0", "*.keyindex"))
		return err == nil && len(built) > 0
	})
	check(t, b.Stop())

	logs, indexes, timeIndexes := segmentFiles(t, b, topic, ".log"), segmentFiles(t, b, topic, ".index"), segmentFiles(t, b, topic, ".timeindex")
	if len(logs) < 3 || len(indexes) != len(logs) || len(timeIndexes) != len(logs) {
		t.Fatalf("got %d logs, %d indexes and %d time indexes, want at least 3 of each", len(logs), len(indexes), len(timeIndexes))
	}
	all := slices.Concat(logs, indexes, timeIndexes)
	output, complaints := dumpLogSegments(t, all, "--deep-iteration")
	if complaints != "" {
		t.Fatalf("DumpLogSegments complains:\n%s", complaints)
	}
	for _, want := range []struct {
		lines   string
		atLeast int
	}{
		{`(?m)^\| offset: \d+ CreateTime`, batches * perBatch},
		{`(?m)^baseOffset: .* isvalid: true$`, batches},
		{`(?m)^offset: \d+ position: [1-9]`, batches / 2},
		{`(?m)^timestamp: [1-9]\d+ offset: \d+$`, batches / 10},
	} {
		if got := len(regexp.MustCompile(want.lines).FindAllIndex(output, -1)); got < want.atLeast {
			t.Errorf("%d lines match %s, want at least %d", got, want.lines, want.atLeast)
		}
	}
	output, complaints = dumpLogSegments(t, slices.Concat(indexes, timeIndexes), "--index-sanity-check")
	if passed := bytes.Count(output, []byte("passed sanity check")); complaints != "" || passed < len(indexes) {
		t.Fatalf("%d of %d indexes passed the sanity check:\n%s", passed, len(indexes), complaints)
	}

	// The tool exits with 0 whatever it finds, so its silence above counts only if damage breaks it.
	for file, at := range map[string]int{
		indexes[0]:     8 + 3,  // the second entry's offset
		timeIndexes[0]: 12 + 7, // the second entry's time
		logs[0]:        17,     // the first batch's CRC
	} {
		flipBit(t, file, at)
		if _, complaints := dumpLogSegments(t, []string{file}); complaints == "" {
			t.Errorf("damage to %s went unnoticed", file)
		}
		flipBit(t, file, at)
	}
}

// faults are what DumpLogSegments reports on standard output, among the data.
var faults = regexp.MustCompile(`(?m)^.*(isvalid: false|invalid bytes|Ignoring unknown file| WARN | ERROR ).*$`)

// firstRecord is a complaint that Kafka 4.4 makes of its own files too, for the first record of
// every segment but the first.
var firstRecord = regexp.MustCompile(`(?m)^Non-consecutive offsets in .*\n  -1 is followed by \d+\n`)

func dumpLogSegments(t *testing.T, files []string, flags ...string) (output []byte, complaints string) {
	t.Helper()
	output, stderr := run(t, java(t, "org.apache.kafka.tools.DumpLogSegments", append(flags, "--files", strings.Join(files, ","))...), nil)
	return output, string(firstRecord.ReplaceAll(stderr, nil)) + string(bytes.Join(faults.FindAll(output, 10), []byte("\n")))
}
