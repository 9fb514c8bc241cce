package compare

import (
	"context"
	"time"

	"github.com/weir-mq/weir/bench"
	"github.com/weir-mq/weir/bench/launch"
)

const (
	spreadPartitions = 5000
	hugePartitions   = 100_000
	tinyPartitions   = 20
)

var sizeRows = []row{
	{
		name: "start", title: "Start to first answer, in a new folder", durability: defaults, fresh: true, drive: sizeDriver(startUp),
		metric: millisecondsOf("start"), goal: goal{limit: 50},
		more: []reading{
			{"The same after a clean stop", millisecondsOf("restart"), goal{limit: 50}},
			{"Idle memory", memory, goal{limit: 30}},
		},
	},
	{
		name: "spread", title: "5,000 partitions of one topic: create", durability: defaults, fresh: true, once: true, drive: sizeDriver(spread),
		metric: figureOf("create", "s"), goal: goal{limit: 1},
		more: []reading{
			{"First write to each", figureOf("write", "s"), goal{}},
			{"Both together", createAndWrite, goal{}},
			{"All served again after `kill -9`", figureOf("recover", "s"), goal{limit: 1}},
			{"Most memory", memory, goal{limit: 120}},
		},
	},
	{
		name: "topics", title: "5,000 topics: create in one request", durability: defaults, fresh: true, once: true, drive: sizeDriver(manyTopics),
		metric: figureOf("create", "s"), goal: goal{limit: 1},
		more: []reading{
			{"Metadata of all", rateOf("all", "answers/s"), goal{ratio: 2}},
			{"Metadata of one", rateOf("one", "answers/s"), goal{ratio: 2}},
		},
	},
	{
		name: "topics-singly", title: "5,000 topics: create one by one", durability: defaults, fresh: true, weirOnly: true, once: true,
		drive: sizeDriver(singleTopics), metric: figureOf("create", "s"),
	},
	{
		name: "huge", title: "100,000 written partitions: most memory", durability: defaults, fresh: true, weirOnly: true, once: true, drive: sizeDriver(huge),
		metric: memory, goal: goal{limit: 1000},
		more: []reading{
			{"Create", figureOf("create", "s"), goal{}},
			{"First write to each", figureOf("write", "s"), goal{}},
			{"All served again after `kill -9`", figureOf("recover", "s"), goal{}},
			{"Fetch from each", figureOf("read", "s"), goal{}},
			{"Clean stop, with its checkpoint", figureOf("stop", "s"), goal{}},
			{"All served again after that", figureOf("restart", "s"), goal{}},
			{"Delete", figureOf("delete", "s"), goal{}},
		},
	},
	deepRow,
}

// createAndWrite has the making of the partitions' folders on both sides: Weir leaves that to the first write.
var createAndWrite = metric{unit: "s", of: func(s sample) float64 { return s.Figures["create"] + s.Figures["write"] }, lowerIsBetter: true}

func millisecondsOf(name string) metric {
	return metric{unit: "ms", of: func(s sample) float64 { return 1000 * s.Figures[name] }, lowerIsBetter: true}
}

// A course is a series of timed steps on one broker. After an error, the rest are left out.
type course struct {
	*side
	sample
	ctx    context.Context
	broker *launch.Broker
	err    error
}

func newCourse(ctx context.Context, s *side, b *launch.Broker) *course {
	return &course{side: s, sample: sample{Figures: map[string]float64{}}, ctx: ctx, broker: b}
}

// sizeDriver makes a driver of a course that begins with the broker's start.
func sizeDriver(steps func(*course)) driver {
	return func(ctx context.Context, s *side, _ bench.Load) (sample, error) {
		c := newCourse(ctx, s, s.broker())
		c.time("start", c.broker.Start)
		steps(c)
		return c.sample, c.err
	}
}

func (c *course) do(steps ...func(context.Context) error) {
	for _, step := range steps {
		if c.err == nil {
			c.err = step(c.ctx)
		}
	}
}

// time makes a figure of the seconds that the steps take, and then looks at the broker's memory.
func (c *course) time(figure string, steps ...func(context.Context) error) {
	start := time.Now()
	c.do(steps...)
	c.Figures[figure] = time.Since(start).Seconds()
	if c.err == nil && c.broker.Running() {
		var bytes int64
		bytes, c.err = bench.MemoryBytes(c.broker.PID())
		c.BrokerMemoryBytes = max(c.BrokerMemoryBytes, bytes)
	}
}

func (c *course) stop(context.Context) error { return c.broker.Stop() }

// create makes topics, so many to a request.
func (c *course) create(topics, partitions, perRequest int) *bench.Spread {
	if c.Tiny {
		topics, partitions = min(topics, tinyPartitions), min(partitions, tinyPartitions)
	}
	s := &bench.Spread{Addr: c.broker.Addr, Prefix: bench.TopicPrefix, Topics: topics, Partitions: partitions}
	c.time("create", func(ctx context.Context) error { return s.Create(ctx, perRequest) })
	return s
}

// writeAndKill writes to every partition, kills the broker at once, and reads the records back.
func (c *course) writeAndKill(s *bench.Spread) {
	c.time("write", s.Write)
	c.broker.Kill()
	c.time("recover", c.broker.Start, s.AwaitServing)
	c.time("read", s.Read)
}

func startUp(c *course) {
	c.do(c.stop)
	c.time("restart", c.broker.Start)
}

func spread(c *course) { c.writeAndKill(c.create(1, spreadPartitions, 1)) }

func singleTopics(c *course) { c.create(spreadPartitions, 1, 1) }

func manyTopics(c *course) {
	s := c.create(spreadPartitions, 1, spreadPartitions)
	c.rate("all", s.DescribeAll)
	c.rate("one", s.DescribeOne)
}

// rate makes a figure of a load's rate, after a warm-up.
func (c *course) rate(figure string, load func(context.Context, time.Duration) (float64, error)) {
	warmUp := c.RoundTime / 2
	if c.product == kafkaSide {
		warmUp = c.WarmUp / 2
	}
	for _, d := range []time.Duration{warmUp, c.RoundTime} {
		if c.err == nil {
			c.Figures[figure], c.err = load(c.ctx, d)
		}
	}
}

func huge(c *course) {
	s := c.create(1, hugePartitions, 1)
	c.writeAndKill(s)
	c.time("stop", c.stop)
	c.time("restart", c.broker.Start, s.AwaitServing)
	c.time("delete", s.Delete)
}
