package compare

import (
	"context"
	"strconv"
	"time"

	"github.com/weir-mq/weir/bench"
)

var (
	slowestWindow = reading{title: "Its slowest 5 s", metric: metric{unit: "records/s", of: func(s sample) float64 { return s.SlowestWindow }}}

	// clientShare shows where the client, and not the broker, bounds a rate.
	clientShare = reading{title: "The client's share of the CPU time", metric: metric{unit: "%", neutral: true, of: func(s sample) float64 {
		return 100 * s.GeneratorCPUSeconds / max(s.GeneratorCPUSeconds+s.BrokerCPUSeconds, 1e-9)
	}}}
)

var clientRows = []row{
	{
		name: "sustained", title: "A minute of `weir bench produce` while segments roll, 16 KiB batches",
		durability: defaults, drive: sustained(produce, 3), floor: sustained(syncFloor, 1), load: rolling(shape(4, 4, 100, 16*kib)),
		once: true, warmUp: warmUp{none: true},
		metric: records, goal: twice, more: []reading{slowestWindow},
	},
	{
		name: "sustained-java", title: "A minute of Kafka's `ProducerPerformance` while segments roll",
		durability: defaults, drive: sustained(producerPerformance(), 1), load: rolling(shape(1, 4, 100, 16*kib)),
		once: true, warmUp: warmUp{none: true},
		metric: records, goal: twice, more: []reading{slowestWindow, clientShare},
	},
	javaRow("java-produce", "`ProducerPerformance` on its defaults, 200 B records", shape(1, 6, 200, 16*kib)),
	javaRow("java-batching", "`ProducerPerformance` with 256 KiB batches and 20 ms of linger, 1,000 B records",
		shape(1, 3, 1000, 64*kib), "batch.size=262144", "linger.ms=20"),
	clientRow("java-consume", "`ConsumerPerformance`, 1 GiB of 400 B records", part(2, consumerPerformance), shape(3, 6, 400, 48*kib)),
	clientRow("kcat-produce", "`kcat -P`, 128 MiB of 120 B lines", part(16, pipe(bench.Pipe.Produce, kcatProduce)), lines(120)),
	clientRow("kcat-consume", "`kcat -C`, 128 MiB of 120 B lines", part(16, pipe(bench.Pipe.Consume, kcatConsume)), lines(120)),
	{
		name: "franz-produce", title: "franz-go on its defaults (idempotent, snappy), 100 B records with keys",
		durability: defaults, drive: generator(bench.FranzProduce), load: shape(1, 6, 100, mib), warmUp: brief,
		metric: records, goal: goal{ratio: 2, limit: 1e6}, more: []reading{clientShare},
	},
	clientRow("franz-consume", "franz-go's consumer, 256 MiB of 250 B records with keys", part(8, generator(bench.FranzConsume)), shape(1, 6, 250, mib)),
	clientRow("cli-produce", "`weir produce`, 128 MiB of 120 B lines", part(16, pipe(bench.Pipe.Produce, weirProduce)), lines(120)),
	clientRow("cli-consume", "`weir consume`, 128 MiB of 120 B lines", part(16, pipe(bench.Pipe.Consume, weirConsume)), lines(120)),
	clientRow("cli-long", "`weir produce`, 512 MiB of 300 kB lines", part(4, pipe(bench.Pipe.Produce, weirProduce)), lines(300_000)),
	{
		name: "cli-one", title: "`weir produce` of one line, from start to exit",
		durability: neitherSyncs, drive: part(1<<62, pipe(bench.Pipe.Produce, weirProduce)), load: lines(40), warmUp: brief,
		metric: wholeTime, goal: twice,
	},
}

func clientRow(name, title string, drive driver, load bench.Load) row {
	return row{
		name: name, title: title, durability: neitherSyncs, drive: drive, load: load, warmUp: brief,
		metric: records, goal: twice, more: []reading{clientShare},
	}
}

// javaRow has one long round, since the producer's own JVM starts cold in each.
func javaRow(name, title string, load bench.Load, properties ...string) row {
	r := clientRow(name, title, func(ctx context.Context, s *side, load bench.Load) (sample, error) {
		load.Duration *= 7
		return producerPerformance(properties...)(ctx, s, load)
	}, rolling(load))
	r.once, r.warmUp = true, warmUp{none: true}
	return r
}

// sustained makes a round last for Options.Sustain, and Kafka's for that divided by kafkaDivisor.
// Kafka is warm by then, and a shorter run has fewer slow windows. A producer that must itself warm
// up would count against it, so needs the whole.
func sustained(drive driver, kafkaDivisor time.Duration) driver {
	return func(ctx context.Context, s *side, load bench.Load) (sample, error) {
		load.Duration, load.MaxBytes = s.Sustain, 0
		switch s.product {
		case kafkaSide:
			load.Duration /= kafkaDivisor
		case floorSide: // it deletes nothing, and tries two ways
			load.Duration /= 10
		}
		return drive(ctx, s, load)
	}
}

func producerPerformance(properties ...string) driver {
	return func(ctx context.Context, s *side, load bench.Load) (sample, error) {
		result, err := bench.ProducerPerformance(ctx, s.Jars, load, properties...)
		return sample{Result: result}, err
	}
}

func consumerPerformance(ctx context.Context, s *side, load bench.Load) (sample, error) {
	result, err := bench.ConsumerPerformance(ctx, s.Jars, load)
	return sample{Result: result}, err
}

// lines is a load for a pipe.
func lines(bytes int) bench.Load { return shape(1, 1, bytes, 500*kib) }

// A commandLine gets the weir binary, and then what bench.Pipe.Command does.
type commandLine func(weir, broker, topic string, lines int64) []string

func pipe(run func(bench.Pipe, context.Context, bench.Load) (bench.Result, error), command commandLine) driver {
	return func(ctx context.Context, s *side, load bench.Load) (sample, error) {
		result, err := run(bench.Pipe{Dir: s.cluster.Dir, Command: func(broker, topic string, lines int64) []string {
			return command(s.Weir, broker, topic, lines)
		}}, ctx, load)
		return sample{Result: result}, err
	}
}

func kcatProduce(_, broker, topic string, _ int64) []string {
	return []string{"kcat", "-P", "-b", broker, "-t", topic}
}

// kcatConsume stops by count, since it learns of a topic's end only from a fetch that waits in vain.
// Once its queue is full it stops fetching for up to a second, so on its default size the faster broker
// is left idle the more often.
func kcatConsume(_, broker, topic string, lines int64) []string {
	return []string{
		"kcat", "-C", "-q", "-b", broker, "-t", topic, "-c", strconv.FormatInt(lines, 10),
		"-X", "queued.min.messages=10000000", "-X", "queued.max.messages.kbytes=1048576",
	}
}

func weirProduce(weir, broker, topic string, _ int64) []string {
	return []string{weir, "produce", "-b", broker, topic}
}

func weirConsume(weir, broker, topic string, _ int64) []string {
	return []string{weir, "consume", "-b", broker, topic, "-e"}
}
