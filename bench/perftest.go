package bench

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/wire/record"
)

// perfReadBack is how many of each partition's newest records ProducerPerformance reads back.
const perfReadBack = 10_000

// ProducerPerformance runs Kafka's tool of that name for load.Duration, with the Java producer on
// its defaults but for acks=all and the given key=value properties. Of the load's shape it uses only
// the partitions and the payload. The rates are the tool's own, less its last, partial window.
func ProducerPerformance(ctx context.Context, jars launch.Jars, load Load, properties ...string) (Result, error) {
	return withTopic(ctx, load, func(ctx context.Context, t *topic) (Result, error) {
		// Without a file the tool makes up each byte, which takes it longer than to send them.
		file, err := os.CreateTemp("", "weir-bench-")
		if err != nil {
			return Result{}, err
		}
		var tool, result Result
		if err = errors.Join(t.payload.writeLines(file, t.payload.count()), file.Close()); err == nil {
			result, err = t.measure(func(*meter) (err error) {
				tool, err = t.runPerfTool(ctx, jars, file.Name(), properties)
				return err
			})
		}
		if err := errors.Join(err, os.Remove(file.Name())); err != nil {
			return Result{}, fmt.Errorf("ProducerPerformance: %w", err)
		}
		result.Seconds, result.GeneratorCPUSeconds = tool.Seconds, tool.GeneratorCPUSeconds
		result = t.resultOf(result, tool.Records)
		result.SlowestWindow = tool.SlowestWindow
		return result, t.checkPerfRecords(ctx, tool.Records)
	})
}

// checkPerfRecords takes any of the payload's values, since the tool picks them at random.
func (t *topic) checkPerfRecords(ctx context.Context, acknowledged int64) error {
	ends, err := t.offsets(ctx, t.admin.ListEndOffsets)
	if err != nil {
		return err
	}
	if total(ends) < acknowledged {
		return fmt.Errorf("the topic has %d records, but %d were acknowledged", total(ends), acknowledged)
	}
	from := make(map[int32]int64)
	for index, end := range ends {
		from[index] = max(end-perfReadBack, 0)
	}
	return t.readRecords(ctx, from, ends, func(r *kgo.Record) error {
		if !slices.ContainsFunc(t.payload.records, func(sent record.Record) bool { return bytes.Equal(sent.Value, r.Value) }) {
			return errNotSent
		}
		return nil
	})
}

// ConsumerPerformance fills the topic with load.MaxBytes, and has Kafka's tool of that name read it
// in a group. The time is the tool's own, less that of joining. Its counts are checked, and the
// Java consumer checks CRCs.
func ConsumerPerformance(ctx context.Context, jars launch.Jars, load Load) (Result, error) {
	return withTopic(ctx, load, func(ctx context.Context, t *topic) (Result, error) {
		filled, _, err := t.preload(ctx)
		if err != nil {
			return Result{}, err
		}
		if _, err := t.groupCoordinator(ctx, t.name); err != nil {
			return Result{}, err
		}
		cmd := jars.Tool(ctx, "org.apache.kafka.tools.ConsumerPerformance", "--bootstrap-server", strings.Join(load.Brokers, ","),
			"--topic", t.name, "--group", t.name, "--num-records", strconv.FormatInt(filled.Records, 10), "--hide-header",
			"--timeout", strconv.FormatInt(answerTimeout.Milliseconds(), 10))
		var output []byte
		result, err := t.measure(func(*meter) (err error) {
			output, err = cmd.CombinedOutput()
			return err
		})
		if err == nil {
			result.Seconds, err = readFetchTime(string(output), filled.Records, load.RecordBytes)
		}
		if err != nil {
			return Result{}, fmt.Errorf("ConsumerPerformance: %w\n%.2000s", err, output)
		}
		result.GeneratorCPUSeconds = cpuOf(cmd)
		return t.resultOf(result, filled.Records), nil
	})
}

// readFetchTime finds the tool's summary, whose fields are two times, MiB and their rate, records
// and their rate, and the milliseconds of joining and of fetching.
func readFetchTime(output string, records int64, recordBytes int) (seconds float64, _ error) {
	for line := range strings.Lines(output) {
		fields := strings.SplitN(line, ", ", 3)
		var mebibytes, unused, fetchMs float64
		var read int64
		if _, err := fmt.Sscanf(fields[len(fields)-1], "%f, %f, %d, %f, %f, %f", &mebibytes, &unused, &read, &unused, &unused, &fetchMs); err != nil {
			continue // a log line
		}
		if read != records || math.Abs(mebibytes-float64(records)*float64(recordBytes)/(1<<20)) > 0.001 {
			return 0, fmt.Errorf("it read %d records and %.4f MiB, but %d records of %d bytes were sent", read, mebibytes, records, recordBytes)
		}
		return max(fetchMs, 1) / 1000, nil
	}
	return 0, errors.New("it printed no summary")
}

// runPerfTool stops the tool itself, which can be given a count but not a time.
func (t *topic) runPerfTool(ctx context.Context, jars launch.Jars, payloadPath string, properties []string) (Result, error) {
	ctx, stop := context.WithTimeout(ctx, t.load.Duration+answerTimeout)
	defer stop()
	cmd := jars.Tool(ctx, "org.apache.kafka.tools.ProducerPerformance", append([]string{
		"--bootstrap-server", strings.Join(t.load.Brokers, ","), "--topic", t.name,
		"--payload-file", payloadPath, "--num-records", "10000000000", "--throughput", "-1",
		"--reporting-interval", strconv.FormatInt(min(Window, t.load.Duration).Milliseconds(), 10), "--command-property", "acks=all",
	}, properties...)...)
	var failures bytes.Buffer
	cmd.Stderr = &failures
	output, err := cmd.StdoutPipe()
	if err != nil {
		return Result{}, err
	}
	if err := cmd.Start(); err != nil {
		return Result{}, err
	}
	result, err := readWindows(output, t.load.Duration)
	stop()
	_ = cmd.Wait() // it has just been killed
	// A send that fails is only printed.
	if err != nil || strings.Contains(failures.String(), "Exception") {
		return Result{}, errors.Join(err, fmt.Errorf("it printed: %.2000s", &failures))
	}
	result.GeneratorCPUSeconds = cpuOf(cmd)
	return result, nil
}

// readWindows adds up the tool's progress lines until they span the duration.
func readWindows(output io.Reader, duration time.Duration) (Result, error) {
	const rounding = 0.999 // the printed rates have one decimal
	r := Result{SlowestWindow: math.Inf(1)}
	lines := bufio.NewScanner(output)
	for lines.Scan() {
		var records int64
		var rate float64
		if _, err := fmt.Sscanf(lines.Text(), "%d records sent, %f records/sec", &records, &rate); err != nil || rate <= 0 {
			continue // a log line
		}
		r.Records += records
		r.Seconds += float64(records) / rate
		r.RecordsPerSecond = float64(r.Records) / r.Seconds
		r.SlowestWindow = min(r.SlowestWindow, rate)
		if r.Seconds >= rounding*duration.Seconds() {
			return r, nil
		}
	}
	return Result{}, errors.Join(fmt.Errorf("it ended after %.1f s", r.Seconds), lines.Err())
}
