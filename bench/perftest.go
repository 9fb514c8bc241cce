package bench

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/weir-mq/weir/bench/launch"
)

// ProducerPerformance runs Kafka's tool of that name, with the Java producer on its defaults and
// acks=all, for load.Duration. Of the load's shape it uses only the partitions and the record size.
// The figures are the tool's own, less its last, partial window; CPU time is not measured.
func ProducerPerformance(ctx context.Context, jars launch.Jars, load Load) (Result, error) {
	return withTopic(ctx, load, func(ctx context.Context, t *topic) (Result, error) {
		result, err := t.runPerfTool(ctx, jars)
		if err != nil {
			return Result{}, fmt.Errorf("ProducerPerformance: %w", err)
		}
		ends, err := t.offsets(ctx, t.admin.ListEndOffsets)
		if err != nil {
			return Result{}, err
		}
		var stored int64
		for _, end := range ends {
			stored += end
		}
		if stored < result.Records {
			return Result{}, fmt.Errorf("the topic has %d records, but %d were acknowledged", stored, result.Records)
		}
		return result, nil
	})
}

// runPerfTool stops the tool itself, which can be given a count but not a time.
func (t *topic) runPerfTool(ctx context.Context, jars launch.Jars) (Result, error) {
	ctx, stop := context.WithTimeout(ctx, t.load.Duration+answerTimeout)
	defer stop()
	cmd := jars.Tool(ctx, "org.apache.kafka.tools.ProducerPerformance",
		"--bootstrap-server", strings.Join(t.load.Brokers, ","), "--topic", t.name, "--command-property", "acks=all",
		"--record-size", strconv.Itoa(t.load.RecordBytes), "--num-records", "10000000000", "--throughput", "-1",
		"--reporting-interval", strconv.FormatInt(min(Window, t.load.Duration).Milliseconds(), 10))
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
	result.WrittenBytes = result.Records * int64(t.load.RecordBytes)
	result.MBPerSecond = result.RecordsPerSecond * float64(t.load.RecordBytes) / 1e6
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
