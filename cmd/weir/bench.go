package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir-mq/weir/bench"
	"github.com/weir-mq/weir/bench/compare"
	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/internal/zktest"
	"github.com/weir-mq/weir/wire/record"
)

func benchCommand() *cobra.Command {
	cmd := group("bench", "Measure any broker that speaks the Kafka protocol")
	cmd.AddCommand(loadCommands(bench.Produce, bench.Consume, bench.Latency, true)...)
	cmd.AddCommand(floorCommand(), compareCommand())
	return cmd
}

type measurement func(context.Context, bench.Load) (bench.Result, error)

func loadCommands(produce, consume, latency measurement, ofBroker bool) []*cobra.Command {
	produceLoad := bench.Load{Connections: 4, Partitions: 4, BatchBytes: 16 << 10, MaxBytes: 16 << 30}
	producing := loadCommand("produce", "Write as fast as the broker acknowledges", produce, &produceLoad, ofBroker)
	producing.Flags().IntVar(&produceLoad.PartitionsPerRequest, "partitions-per-request", 1, "Most batches in one request")

	consumeLoad := bench.Load{Connections: 4, Partitions: 4, BatchBytes: 16 << 10, MaxBytes: 1 << 30}
	consuming := loadCommand("consume", "Fill a topic, then read it over and over", consume, &consumeLoad, ofBroker)

	latencyLoad := bench.Load{Connections: 1, Partitions: 1, MaxBytes: 16 << 30}
	timing := loadCommand("latency", "Time records from send to consumer at a fixed rate", latency, &latencyLoad, ofBroker)
	timing.Flags().IntVar(&latencyLoad.Rate, "rate", 1000, "Batches a second")

	return []*cobra.Command{producing, consuming, timing}
}

// loadCommand takes its flags' defaults from load. Without ofBroker, it leaves out those that name a
// broker or its topic.
func loadCommand(name, short string, run measurement, load *bench.Load, ofBroker bool) *cobra.Command {
	var (
		codec    string
		settings []string
		asJSON   bool
		client   = clientFlags{timeout: connectTimeout}
	)
	load.PartitionsPerRequest = 1
	cmd := &cobra.Command{
		Use: name, Short: short, Args: withUsage(cobra.NoArgs),
		Example: "  weir bench floor " + name + " --duration 5s",
		RunE: func(cmd *cobra.Command, _ []string) error {
			var known bool
			if load.Codec, known = record.ParseCodec(codec); !known {
				return fmt.Errorf("no codec is named %q: use none, gzip, snappy, lz4 or zstd", codec)
			}
			var err error
			if load.Settings, err = parsePairs(settings); err != nil {
				return err
			}
			ctx, stop := untilSignal(cmd.Context())
			defer stop()
			if ofBroker {
				if err := aimLoad(ctx, load, &client); err != nil {
					return err
				}
			}
			result, err := run(ctx, *load)
			if err != nil {
				return err
			}
			return printMeasured(cmd, result, asJSON)
		},
	}
	f := cmd.Flags()
	if ofBroker {
		cmd.Example = "  weir bench " + name + " -b broker1:9092 --record-bytes 1KiB --duration 1m"
		client.registerSecurity(cmd)
		f.StringSliceVarP(&client.brokers, "brokers", "b", []string{defaultBroker}, "The broker's `HOST:PORT`, or several with commas")
		f.IntSliceVar(&load.PIDs, "pid", nil, "Local broker processes whose CPU time and memory to report")
		f.StringVar(&load.Topic, "topic", "", "Name for the topic, which must not exist (default: a random one)")
		f.BoolVar(&load.Keep, "keep", false, "Do not delete the topic afterwards")
		f.StringArrayVar(&settings, "set", nil, "A setting of the topic, as `key=value`; repeatable")
	}
	f.IntVar(&load.Partitions, "partitions", load.Partitions, "Partitions of the topic")
	f.IntVar(&load.Replicas, "replicas", 0, "Replicas of each partition (default: the broker's)")
	f.IntVar(&load.Connections, "connections", load.Connections, "Connections to each leader")
	f.Var(sizeFlag(&load.RecordBytes, 100), "record-bytes", "Size of a record's value")
	f.Var(sizeFlag(&load.BatchBytes, load.BatchBytes), "batch-bytes", "Size of a batch before compression; 0 for one record")
	f.StringVar(&codec, "codec", "none", "Compression: none, gzip, snappy, lz4 or zstd")
	f.Var(durationFlag(&load.Duration, 10*time.Second), "duration", "How long to measure")
	f.Var(sizeFlag(&load.MaxBytes, load.MaxBytes), "max-bytes", "Stop writing after this many bytes; 0 for no limit")
	f.BoolVar(&asJSON, "json", false, "Print JSON")
	return cmd
}

// aimLoad has a load connect as the client does, once that has been seen to work.
func aimLoad(ctx context.Context, load *bench.Load, client *clientFlags) error {
	probe, err := client.connect(ctx)
	if err != nil {
		return err
	}
	probe.Close()
	load.Brokers = client.brokers
	load.TLS, load.SASL, err = client.security()
	return err
}

func compareCommand() *cobra.Command {
	var (
		o          compare.Options
		libs, path string
		asJSON     bool
	)
	cmd := &cobra.Command{
		Use: "compare", Short: "Start Weir and Apache Kafka, and measure them side by side", Args: withUsage(cobra.NoArgs),
		Example: "  weir bench compare --kafka-libs /opt/kafka/libs --rounds 5",
		RunE: func(cmd *cobra.Command, _ []string) error {
			var binaryErr, jarsErr, pageErr error
			var page compare.Page
			o.Weir, binaryErr = os.Executable()
			o.Jars, jarsErr = launch.FindJars(libs)
			o.StartZooKeeper = func(dir string) (compare.ZooKeeper, error) { return zktest.Start(dir) }
			o.Progress = cmd.ErrOrStderr()
			if path != "" {
				page, pageErr = compare.OpenPage(path)
			}
			if err := errors.Join(binaryErr, jarsErr, pageErr); err != nil {
				return err
			}
			ctx, stop := untilSignal(cmd.Context())
			defer stop()
			run, err := compare.Measure(ctx, o)
			if run == nil {
				return err
			}
			err = errors.Join(err, printMeasured(cmd, compare.Report{run}, asJSON), run.Save(o.Dir))
			if path == "" || ctx.Err() != nil {
				return err
			}
			writeErr := page.Update(o.Dir, run)
			if errors.Is(writeErr, compare.ErrNoFullRun) {
				fmt.Fprintf(o.Progress, "%s is unchanged: %v\n", path, writeErr)
				return err
			}
			return errors.Join(err, writeErr)
		},
	}
	f := cmd.Flags()
	f.StringVar(&libs, "kafka-libs", ".cache/kafka", "Folder of Kafka's jars")
	f.StringVar(&o.KafkaHeap, "kafka-heap", "1g", "Size of Kafka's heap")
	f.StringVar(&o.Dir, "dir", ".", "Folder for the brokers' data, which is removed, and for bench-results/, which stays")
	f.StringSliceVar(&o.Rows, "row", nil, "Run only these: "+strings.Join(compare.RowNames(), ", "))
	f.IntVar(&o.Rounds, "rounds", 3, "Measured rounds of each row")
	f.Var(durationFlag(&o.RoundTime, 1500*time.Millisecond), "round-time", "Longest time of a round")
	f.Var(sizeFlag(&o.RoundBytes, 2<<30), "round-bytes", "Most bytes written in a round")
	f.Var(durationFlag(&o.WarmUp, 20*time.Second), "warm-up", "Least time to warm a Kafka node for; 0 for no warm-up at all")
	f.Var(durationFlag(&o.Sustain, time.Minute), "sustain", "Time of each sustained row")
	f.BoolVar(&o.Tiny, "tiny", false, "Run at the smallest sizes and times, which shows only that the rows work")
	f.StringVar(&path, "write", "", "Markdown file whose results to replace; with --row, only those rows' results")
	f.BoolVar(&asJSON, "json", false, "Print every round as JSON")
	for _, size := range []string{"rounds", "round-time", "round-bytes", "warm-up", "sustain"} {
		cmd.MarkFlagsMutuallyExclusive("tiny", size)
	}
	return cmd
}

func printMeasured(cmd *cobra.Command, measured fmt.Stringer, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(measured)
	}
	_, err := fmt.Fprint(cmd.OutOrStdout(), measured)
	return err
}
