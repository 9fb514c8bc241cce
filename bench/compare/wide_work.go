package compare

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/bench"
)

// Neither cleaner may rest for long, or its rest would be what is measured.
const cleanerBackoff, briefRestMs = "log.cleaner.backoff.ms", "10"

var (
	eagerCleaner = []string{"--set", cleanerBackoff + "=" + briefRestMs}
	// Kafka throttles a new replica only if it is told to, and Weir by default.
	unthrottled = []string{"--set", "follower.replication.throttled.rate=1000000000000"}

	coldReader = reading{title: "The cold consumer", metric: rateOf("cold", "MB/s")}
	copyRate   = reading{title: "The copy alone", metric: rateOf("copy", "MB/s"), goal: twice}
)

var workRows = []row{
	{
		name: "producers", title: "1,000 idempotent producers, 2 KiB batches of 300 B records, 50 partitions",
		durability: neitherSyncs, drive: generator(bench.Idempotent), floor: floorOf(bench.FloorIdempotent, false), load: shape(1000, 50, 300, 2*kib),
		warmUp: brief, metric: records, goal: twice, unsteady: true,
	},
	{
		name: "fan-out", title: "200 consumers catch up on one partition",
		durability: neitherSyncs, drive: part(16, consume), floor: part(16, readFloor), load: shape(200, 1, 500, 24*kib), warmUp: brief,
		metric: megabytes, goal: twice, more: []reading{clientShare},
	},
	{
		name: "fan-out-live", title: "p99 from send to each of 200 waiting consumers, 50 records/s",
		durability: neitherSyncs, drive: generator(bench.Latency), floor: latencyFloor, load: paced(50, 200, shape(1, 1, 500, 0)),
		metric: p99, goal: twice, unsteady: true,
	},
	{
		name: "cold", title: "8 KiB batches, while a consumer reads cold data and retention deletes",
		durability: neitherSyncs, drive: part(2, disturbed), load: shape(6, 6, 200, 8*kib), warmUp: warmUp{none: true},
		metric: records, goal: twice, more: []reading{coldReader},
	},
	{
		name: "cold-latency", title: "p99 at 1,000 records/s, while a consumer reads cold data and retention deletes",
		durability: neitherSyncs, drive: part(2, disturbed), load: paced(1000, 1, shape(1, 1, 200, 0)), warmUp: warmUp{none: true},
		metric: p99, goal: twice, more: []reading{coldReader}, unsteady: true,
	},
	{
		name: "compaction", title: "A pass over 256 MiB of 150 B records, four to a key",
		durability: neitherSyncs, weirFlags: eagerCleaner, drive: part(8, cleaning(generator(bench.Compaction))), load: keyedLoad, warmUp: brief,
		metric: megabytes, goal: twice,
	},
	{
		name: "compaction-beside", title: "1 KiB batches on 4 connections during that pass",
		durability: neitherSyncs, weirFlags: eagerCleaner, drive: part(8, cleaning(generator(besideCompaction))), load: shape(4, 4, 100, kib),
		warmUp: warmUp{none: true}, metric: records, goal: twice,
	},
	{
		name: "catch-up-new", title: "A new replica copies 680 MiB in 6 partitions, from its assignment until it is in sync",
		durability: neitherSyncs, weirFlags: unthrottled, nodes: 3, drive: followerCatchUp(false), load: shape(2, 6, 500, 32*kib), warmUp: brief,
		metric: megabytes, goal: twice, more: []reading{copyRate},
	},
	{
		name: "catch-up-restart", title: "A stopped follower copies the same, from its start until it is in sync",
		durability: neitherSyncs, nodes: 3, drive: followerCatchUp(true), load: shape(2, 6, 500, 32*kib), once: true, warmUp: warmUp{none: true},
		metric: wholeTime, goal: twice, more: []reading{copyRate},
	},
}

var keyedLoad = shape(1, 1, 150, 16*kib)

func disturbed(ctx context.Context, s *side, load bench.Load) (sample, error) {
	result, cold, err := bench.Disturbance{DataDir: s.broker().DataDir, Bytes: load.MaxBytes / 2}.Run(ctx, load)
	return sample{Result: result, Figures: map[string]float64{"cold": cold}}, err
}

func besideCompaction(ctx context.Context, load bench.Load) (bench.Result, error) {
	compacted := keyedLoad
	compacted.Brokers, compacted.Duration, compacted.MaxBytes = load.Brokers, load.Duration, load.MaxBytes
	return bench.ProduceBesideCompaction(ctx, load, compacted)
}

// cleaning shortens the rest of Kafka's cleaner for one round, since other rows share that Kafka.
func cleaning(drive driver) driver {
	return func(ctx context.Context, s *side, load bench.Load) (sample, error) {
		if s.product != kafkaSide {
			return drive(ctx, s, load)
		}
		if err := s.alterBackoff(ctx, kmsg.IncrementalAlterConfigOpSet); err != nil {
			return sample{}, err
		}
		result, err := drive(ctx, s, load)
		return result, errors.Join(err, s.alterBackoff(ctx, kmsg.IncrementalAlterConfigOpDelete))
	}
}

func (s *side) alterBackoff(ctx context.Context, op kmsg.IncrementalAlterConfigOp) error {
	resp, err := s.broker().Request(ctx, &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeBroker,
		Configs:      []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: cleanerBackoff, Op: op, Value: new(briefRestMs)}},
	}}})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.(*kmsg.IncrementalAlterConfigsResponse).Resources[0].ErrorCode)
}

func followerCatchUp(restart bool) driver {
	return part(3, func(ctx context.Context, s *side, load bench.Load) (sample, error) {
		result, copying, err := bench.CatchUp{Cluster: s.cluster, Restart: restart}.Run(ctx, load)
		return sample{Result: result, Figures: map[string]float64{"copy": float64(result.WrittenBytes) / 1e6 / copying.Seconds()}}, err
	})
}
