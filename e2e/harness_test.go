//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/wire/record"
)

const kafkaLibs = "../.cache/kafka"

var (
	binDir string

	// raced stops at the first data race. Most tests use it.
	raced = compiled("weir-race", "1", "-race")
	// released is what users run, for tests of memory and of bulk.
	released = compiled("weir", "0")
)

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "weir-e2e-"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(binDir) }()
	defer stopSharedZooKeeper()
	if err := os.Setenv("GORACE", "halt_on_error=1 atexit_sleep_ms=0"); err != nil {
		panic(err)
	}
	m.Run()
}

// build gives the path of a build of weir.
type build func(*testing.T) string

// compiled builds on first use.
func compiled(name, cgo string, flags ...string) build {
	compile := sync.OnceValues(func() ([]byte, error) {
		cmd := exec.Command("go", append(append([]string{"build"}, flags...), "-o", filepath.Join(binDir, name), "../cmd/weir")...)
		cmd.Env = append(os.Environ(), "CGO_ENABLED="+cgo)
		return cmd.CombinedOutput()
	})
	return func(t *testing.T) string {
		t.Helper()
		if output, err := compile(); err != nil {
			t.Fatalf("build %s: %v\n%s", name, err, output)
		}
		return filepath.Join(binDir, name)
	}
}

// sized picks the short or the full form of a test's size.
func sized[T any](short, full T) T {
	if os.Getenv("WEIR_TEST_FULL") == "1" {
		return full
	}
	return short
}

// patience is how long any one step may take before it counts as hung.
var patience = sized(2*time.Minute, 15*time.Minute)

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for ctx := bounded(t); !condition(); {
		select {
		case <-ctx.Done():
			t.Fatalf("gave up waiting until %s", what)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// newWeir prepares a broker. If it is running when the test ends, it must stop cleanly.
func newWeir(t *testing.T, weir build, flags ...string) *launch.Broker {
	t.Helper()
	b, err := launch.Weir(weir(t), t.TempDir(), flags...)
	check(t, err)
	t.Cleanup(func() {
		if err := b.Stop(); err != nil {
			t.Error(err)
		} else if t.Failed() {
			t.Logf("the broker printed:\n%s", b.Output())
		}
	})
	return b
}

func startWeir(t *testing.T, weir build, flags ...string) *launch.Broker {
	t.Helper()
	b := newWeir(t, weir, flags...)
	check(t, b.Start(t.Context()))
	return b
}

func command(t *testing.T, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(bounded(t), name, args...)
	cmd.Env = launch.Environ()
	return cmd
}

func java(t *testing.T, main string, args ...string) *exec.Cmd {
	t.Helper()
	jars, err := launch.FindJars(kafkaLibs)
	check(t, err)
	return jars.Tool(bounded(t), main, args...)
}

// run feeds input to cmd, which must succeed, and returns what it printed.
func run(t *testing.T, cmd *exec.Cmd, input []byte) (stdout, stderr []byte) {
	t.Helper()
	var out, errs bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), &out, &errs
	if err := cmd.Run(); err != nil {
		t.Fatalf("%v: %v\n%.2000s\n%.4000s", cmd, err, &out, &errs)
	}
	return out.Bytes(), errs.Bytes()
}

// connect makes a franz-go client that writes to the partition named in each record.
func connect(t *testing.T, b *launch.Broker, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(b.Addr), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MetadataMinAge(10 * time.Millisecond),
	}, slices.Concat(b.Options, opts)...)...)
	check(t, err)
	t.Cleanup(client.Close)
	return client
}

// createTopic takes settings as keys and values in turn.
func createTopic(t *testing.T, b *launch.Broker, name string, partitions int32, settings ...string) {
	t.Helper()
	configs := make(map[string]*string)
	for i := 0; i < len(settings); i += 2 {
		configs[settings[i]] = &settings[i+1]
	}
	_, err := kadm.NewClient(connect(t, b)).CreateTopic(bounded(t), partitions, 1, configs, name)
	check(t, err)
}

// countRecords is the sum of a topic's end offsets.
func countRecords(t *testing.T, b *launch.Broker, topic string) (n int) {
	t.Helper()
	ends, err := kadm.NewClient(connect(t, b)).ListEndOffsets(bounded(t), topic)
	check(t, err)
	check(t, ends.Error())
	ends.Each(func(o kadm.ListedOffset) { n += int(o.Offset) })
	return n
}

// readTopic calls each for every record that the topic holds, by way of franz-go.
func readTopic(t *testing.T, b *launch.Broker, topic string, each func(*kgo.Record)) {
	t.Helper()
	client := connect(t, b, kgo.ConsumeTopics(topic))
	defer client.Close()
	for ctx, left := bounded(t), countRecords(t, b, topic); left > 0; {
		fetches := client.PollFetches(ctx)
		check(t, fetches.Err())
		fetches.EachRecord(each)
		left -= fetches.NumRecords()
	}
}

// fillTopic makes a topic of one partition with the given number of 1 KiB records.
func fillTopic(t *testing.T, b *launch.Broker, topic string, count int, opts ...kgo.Opt) {
	t.Helper()
	createTopic(t, b, topic, 1)
	writeFilling(t, b, topic, count, opts...)
}

func writeFilling(t *testing.T, b *launch.Broker, topic string, count int, opts ...kgo.Opt) {
	t.Helper()
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = &kgo.Record{Topic: topic, Value: numbered(i, 1<<10)}
	}
	check(t, connect(t, b, opts...).ProduceSync(bounded(t), records...).FirstErr())
}

// checkFilled reads back what fillTopic wrote.
func checkFilled(t *testing.T, b *launch.Broker, topic string, count int) {
	t.Helper()
	next := 0
	readTopic(t, b, topic, func(r *kgo.Record) {
		if !bytes.Equal(r.Value, numbered(next, 1<<10)) {
			t.Fatalf("record %d of %s is %.20q", next, topic, r.Value)
		}
		next++
	})
	if next != count {
		t.Fatalf("read %d records of %s, want %d", next, topic, count)
	}
}

// numbered is a value that differs for each n all along its length.
func numbered(n, size int) []byte {
	word := fmt.Appendf(nil, "%d;", n)
	return bytes.Repeat(word, size/len(word)+1)[:size]
}

// segmentFiles lists the files of a topic's partition 0 that have the extension, oldest first.
func segmentFiles(t *testing.T, b *launch.Broker, topic, extension string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(b.DataDir, topic+"-0", "*"+extension))
	check(t, err)
	if len(files) == 0 {
		t.Fatalf("%s-0 has no %s file", topic, extension)
	}
	return files
}

// storedBatches reads a topic's partition 0 straight from its files.
func storedBatches(t *testing.T, b *launch.Broker, topic string) (batches []record.Batch) {
	t.Helper()
	for _, file := range segmentFiles(t, b, topic, ".log") {
		data, err := os.ReadFile(file)
		check(t, err)
		for len(data) > 0 {
			var batch record.Batch
			batch, data, err = record.Split(data)
			check(t, err)
			batches = append(batches, batch)
		}
	}
	return batches
}
