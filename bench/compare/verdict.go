package compare

import (
	"fmt"
	"slices"
	"strings"
)

// floorMargin is how far from the floor a figure may be to count as near it.
const floorMargin = 0.15

// A goal is what Weir's figure should reach. Every part that is set must hold.
type goal struct {
	ratio  float64 // times better than Kafka's median in the same run
	perCPU bool    // the ratio is of records per broker CPU-second, not of the metric

	limit      float64 // the metric's least, or its most if lower is better
	everyRound bool    // the limit is on the worst round, not on the median
}

func (r reading) goalText() string {
	var parts []string
	if g := r.goal; g.ratio > 0 && g.perCPU {
		parts = append(parts, fmt.Sprintf("%gx per CPU-second", g.ratio))
	} else if g.ratio > 0 {
		parts = append(parts, fmt.Sprintf("%gx", g.ratio))
	}
	if limit := r.metric.format(r.goal.limit); r.goal.limit > 0 && r.metric.lowerIsBetter {
		parts = append(parts, "at most "+limit)
	} else if r.goal.limit > 0 {
		parts = append(parts, "at least "+limit)
	}
	return strings.Join(parts, " and ")
}

// judged is the metric that the goal's ratio is of.
func (r reading) judged() metric {
	if r.goal.perCPU {
		return perCPU
	}
	return r.metric
}

// A summary is a metric over one side's rounds. It is zero if there were none.
type summary struct{ worst, median, best float64 }

func (o Outcome) summary(p product, m metric) summary {
	var values []float64
	for _, s := range o.Samples[p] {
		values = append(values, m.of(s))
	}
	n := len(values)
	if n == 0 {
		return summary{}
	}
	if slices.Sort(values); m.lowerIsBetter {
		slices.Reverse(values)
	}
	return summary{values[0], (values[(n-1)/2] + values[n/2]) / 2, values[n-1]}
}

// advantage is how many times better a is than b, or 0 if they cannot be compared.
func (m metric) advantage(a, b float64) float64 {
	switch {
	case a == 0 || b == 0 || m.neutral:
		return 0
	case m.lowerIsBetter:
		return b / a
	}
	return a / b
}

// ratio is Weir's advantage over Kafka.
func (o Outcome) ratio(m metric) float64 {
	return m.advantage(o.summary(weirSide, m).median, o.summary(kafkaSide, m).median)
}

// beatsFloor says that Weir's worst round was better than the floor's best, so the floor is wrong.
func (o Outcome) beatsFloor(m metric) bool {
	return m.advantage(o.summary(weirSide, m).worst, o.summary(floorSide, m).best) > 1
}

func (o Outcome) nearFloor(m metric) bool {
	weir, floor := o.summary(weirSide, m).median, o.summary(floorSide, m).median
	if weir == 0 || floor == 0 {
		return false
	}
	if m.lowerIsBetter {
		return weir <= (1+floorMargin)*floor
	}
	return weir >= (1-floorMargin)*floor
}

// A verdict says how a line stands to its goal. One with no goal has none.
type verdict string

const (
	met       verdict = "met"
	nearFloor verdict = "within 15% of floor"
	missed    verdict = "missed"
)

// judge also says whether the floor is wrong, in which case being near it counts for nothing.
func (r reading) judge(o Outcome) (v verdict, floorBeaten bool) {
	floorBeaten = o.beatsFloor(r.metric) || o.beatsFloor(r.judged())
	var short []metric
	if o.ratio(r.judged()) < r.goal.ratio {
		short = append(short, r.judged())
	}
	weir := o.summary(weirSide, r.metric)
	if r.goal.everyRound {
		weir.median = weir.worst
	}
	if limit := r.goal.limit; limit > 0 && weir.median != limit && (weir.median > limit) == r.metric.lowerIsBetter {
		short = append(short, r.metric)
	}
	switch {
	case r.goal == goal{}:
		return "", floorBeaten
	case len(short) == 0:
		return met, floorBeaten
	case floorBeaten || slices.ContainsFunc(short, func(m metric) bool { return !o.nearFloor(m) }):
		return missed, floorBeaten
	}
	return nearFloor, false
}
