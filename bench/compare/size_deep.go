package compare

import (
	"context"
	"errors"

	"github.com/weir-mq/weir/bench"
)

const (
	shallowBytes = 1 << 30
	deepFactor   = 10
	deepTrials   = 21
	// trialSeeks are few, so that hardly any finds what an earlier one left in the page cache.
	trialSeeks  = 100
	trialBursts = 4
)

var deepRow = row{
	name: "deep", title: "A partition of 10 GiB against one of 1 GiB, cold cache: append", durability: defaults,
	fresh: true, weirOnly: true, once: true, drive: compareDepths,
	metric: slowdownOf("append"), goal: littleSlower,
	more: []reading{
		{"Fetch at a random offset", slowdownOf("offset"), littleSlower},
		{"Look up a random time", slowdownOf("time"), littleSlower},
		{"Start after a clean stop", slowdownOf("restart"), littleSlower},
		{"Start after `kill -9`", slowdownOf("recover"), littleSlower},
	},
}

var littleSlower = goal{limit: 1.2}

func slowdownOf(name string) metric { return figureOf(name, "times as long") }

// A depth is a broker with one partition, and the trials that it has had.
type depth struct {
	*course
	partition *bench.Deep
	trials    Outcome
}

// compareDepths has two brokers take turns, so that a disk whose speed drifts favours neither.
func compareDepths(ctx context.Context, s *side, _ bench.Load) (sample, error) {
	second, err := s.cluster.Add()
	if err != nil {
		return sample{}, err
	}
	bursts := sized(s, 1, shallowBytes/bench.DeepBurstBytes)
	shallow, deep := fill(newCourse(ctx, s, s.broker()), bursts), fill(newCourse(ctx, s, second), deepFactor*bursts)
	for range sized(s, 1, deepTrials) {
		shallow.try()
		deep.try()
	}
	if err := errors.Join(shallow.err, deep.err); err != nil {
		return sample{}, err
	}
	figures := map[string]float64{}
	for name := range deep.Figures {
		little, much := shallow.median(name), deep.median(name)
		figures[name], figures[name+"_shallow_seconds"], figures[name+"_deep_seconds"] = much/little, little, much
	}
	return sample{Figures: figures}, nil
}

func fill(c *course, bursts int) *depth {
	d := &depth{course: c, partition: &bench.Deep{Addr: c.broker.Addr, Topic: bench.TopicPrefix + "deep"}}
	d.trials.Samples = map[product][]sample{}
	d.do(d.broker.Start, d.partition.Create, times(bursts, d.partition.Append))
	return d
}

func times(n int, step func(context.Context, int) error) func(context.Context) error {
	return func(ctx context.Context) error { return step(ctx, n) }
}

func (d *depth) try() {
	d.Figures = map[string]float64{}
	d.do(d.stop)
	d.timeCold("restart", d.broker.Start, d.partition.AwaitServing)
	d.timeCold("offset", times(trialSeeks, d.partition.SeekOffsets))
	d.timeCold("time", times(trialSeeks, d.partition.SeekTimes))
	d.timeCold("append", times(trialBursts, d.partition.Append))
	d.broker.Kill()
	d.timeCold("recover", d.broker.Start, d.partition.AwaitServing)
	d.trials.Samples[weirSide] = append(d.trials.Samples[weirSide], d.sample)
}

func (d *depth) timeCold(figure string, steps ...func(context.Context) error) {
	d.do(func(context.Context) error { return bench.UncacheFolder(d.broker.DataDir) })
	d.time(figure, steps...)
}

func (d *depth) median(figure string) float64 {
	return d.trials.summary(weirSide, figureOf(figure, "s")).median
}
