package compare

import (
	"context"
	"errors"

	"github.com/weir-mq/weir/bench"
	"github.com/weir-mq/weir/wire/record"
)

var (
	produce = generator(bench.Produce)
	consume = generator(bench.Consume)

	writeFloor   = floorOf(bench.FloorProduce, false)
	syncFloor    = floorOf(bench.FloorProduce, true)
	readFloor    = floorOf(bench.FloorConsume, false)
	latencyFloor = floorOf(bench.FloorLatency, false)

	smallRequests = row{
		name: "small", title: "One 100 B record a request, 16 connections",
		durability: neitherSyncs, drive: produce, floor: writeFloor, load: shape(16, 16, 100, 0),
		metric: records, goal: goal{ratio: 5, perCPU: true, limit: 100_000},
	}

	manyPartitions = bench.Load{Connections: 4, Partitions: 1000, PartitionsPerRequest: 250, RecordBytes: 100, BatchBytes: 512}
	catchUp        = bench.Load{Connections: 4, Partitions: 4, PartitionsPerRequest: 1, RecordBytes: kib, BatchBytes: 64 * kib, MaxBytes: 512 * mib}
)

var coreRows = []row{
	smallRequests,
	{
		name: "batches", title: "16 KiB batches of 100 B records, 4 connections",
		durability: neitherSyncs, drive: produce, floor: writeFloor, load: shape(4, 4, 100, 16*kib),
		metric: records, goal: goal{ratio: 3},
	},
	{
		name: "large", title: "1 MiB batches of 1 KiB records, 4 connections",
		durability: neitherSyncs, drive: produce, floor: writeFloor, load: shape(4, 4, kib, mib),
		metric: megabytes, goal: goal{ratio: 3, perCPU: true},
	},
	{
		name: "partitions", title: "1,000 partitions, 250 batches of four 100 B records a request",
		durability: neitherSyncs, drive: produce, floor: writeFloor, load: manyPartitions,
		metric: records, goal: goal{ratio: 3},
	},
	{
		name: "lz4", title: "As `batches`, with lz4",
		durability: neitherSyncs, drive: produce, floor: writeFloor, load: compressed(record.LZ4, shape(4, 4, 100, 16*kib)),
		metric: records, goal: goal{ratio: 2},
	},
	{
		name: "zstd", title: "As `batches`, with zstd",
		durability: neitherSyncs, drive: produce, floor: writeFloor, load: compressed(record.Zstd, shape(4, 4, 100, 16*kib)),
		metric: records, goal: goal{ratio: 2},
	},
	{
		name: "fetch", title: "Catch-up fetch of 512 MiB from the page cache, 4 connections",
		durability: neitherSyncs, drive: consume, floor: readFloor, load: catchUp,
		metric: megabytes, goal: goal{ratio: 2, perCPU: true},
	},
	{
		name: "fetch-reno", title: "As `fetch`, with both brokers' sockets under Reno",
		durability: neitherSyncs, drive: underReno(consume), load: catchUp,
		metric: megabytes,
	},
	{
		name: "latency", title: "p99 from send to a waiting consumer, 2,000 records/s",
		durability: neitherSyncs, drive: generator(bench.Latency), floor: latencyFloor, load: paced(2000, 1, shape(1, 1, 100, 0)),
		metric: p99, goal: goal{ratio: 3}, unsteady: true,
	},
	{
		name: "synced", title: "1 KiB batches of 100 B records, 16 partitions and connections",
		durability: bothSync, drive: produce, floor: syncFloor, load: shape(16, 16, 100, kib),
		metric: records, goal: goal{ratio: 10},
	},
	{
		name: "synced-partitions", title: "As `partitions`",
		durability: bothSync, drive: produce, floor: syncFloor, load: manyPartitions,
		metric: records, goal: goal{ratio: 30},
	},
	{
		name: "defaults", title: "16 KiB batches of 100 B records, 16 connections",
		durability: defaults, drive: produce, floor: syncFloor, load: shape(16, 16, 100, 16*kib),
		metric: records, goal: goal{ratio: 2},
	},
	{
		name: "replicas", title: "Three replicas, 16 KiB batches of 100 B records, 6 connections",
		durability: neitherSyncs, drive: produce, floor: writeFloor, load: replicated(shape(2, 6, 100, 16*kib)),
		nodes: 3, warmUp: warmUp{least: 4, most: 6},
		metric: records, goal: goal{ratio: 4},
	},
}

func floorOf(work bench.FloorWork, sync bool) driver {
	return func(ctx context.Context, s *side, load bench.Load) (sample, error) {
		result, err := bench.Floor(ctx, load, bench.FloorOptions{Weir: s.Weir, Dir: s.cluster.Dir, Work: work, Sync: sync})
		return sample{Result: result}, err
	}
}

func paced(rate, consumers int, load bench.Load) bench.Load {
	load.Rate, load.Consumers = rate, consumers
	return load
}

func compressed(codec record.Codec, load bench.Load) bench.Load {
	load.Codec = codec
	return load
}

func replicated(load bench.Load) bench.Load {
	load.Replicas, load.Settings = 3, map[string]string{"min.insync.replicas": "2"}
	return load
}

// underReno takes the choice of congestion control out of a comparison. What sendfile costs depends
// on it, and Weir chooses one where Kafka takes the kernel's default.
func underReno(drive driver) driver {
	return func(ctx context.Context, s *side, load bench.Load) (sample, error) {
		previous, err := s.broker().SetCongestion("reno")
		if err != nil {
			return sample{}, err
		}
		result, err := drive(ctx, s, load)
		_, restoreErr := s.broker().SetCongestion(previous)
		return result, errors.Join(err, restoreErr)
	}
}
