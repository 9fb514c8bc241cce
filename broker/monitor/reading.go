package monitor

import (
	"context"
	"iter"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/weir-mq/weir/coord/group"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/coord/share"
)

// shareAskers is how many share groups are asked about at once.
const shareAskers = 8

// A reading is some of this broker's groups, with all that their lags are worked out from.
type reading struct {
	image    *meta.Image
	groups   []group.Summary
	shares   []shareReading // by the place of their group
	spans    map[partitionName]span
	complete bool
}

type shareReading struct {
	partitions []share.Summary
	err        error
}

// read looks at the wanted groups, and then at the ends of the topics that they read and of some more.
func (m *Monitor) read(wanted func(id string) bool, more ...string) reading {
	ctx, cancel := context.WithTimeout(m.ctx, 2*patience)
	defer cancel()
	r := reading{image: m.parts.Image()}
	r.groups, r.complete = m.parts.Groups.Survey(ctx, wanted)
	r.shares = make([]shareReading, len(r.groups))
	var asking errgroup.Group
	asking.SetLimit(shareAskers)
	for i, g := range r.groups {
		if found := &r.shares[i]; g.Shared {
			asking.Go(func() error {
				if found.err = ctx.Err(); found.err == nil {
					found.partitions, found.err = m.parts.Shares.Describe(ctx, g.ID)
				}
				return nil
			})
		}
	}
	_ = asking.Wait() // each has kept its own error

	topics := map[string]bool{}
	for i := range r.groups {
		for p := range r.positions(i) {
			topics[p.Topic] = true
		}
	}
	r.spans = m.spansOf(r.image, slices.AppendSeq(more, maps.Keys(topics)))
	return r
}

func (r reading) standing(i int) Standing {
	g := r.groups[i]
	return Standing{GroupID(g.ID), g.Type, g.State, g.Members, r.shares[i].err != nil}
}

// positions yields a group's, without their ends and members. A share group's offset is its first that is
// not finished, and its lag counts all such.
func (r reading) positions(i int) iter.Seq[Position] {
	return func(yield func(Position) bool) {
		for _, p := range r.groups[i].Positions {
			s, known := r.spans[partitionName{p.Topic, p.Partition}]
			if !yield(Position{Topic: p.Topic, Partition: p.Partition, Offset: p.Offset, Lag: lagOf(s.End-p.Offset, known)}) {
				return
			}
		}
		for _, p := range r.shares[i].partitions {
			t := r.image.TopicByID(p.Topic)
			if t != nil && !yield(Position{Topic: t.Name, Partition: p.Index, Offset: p.StartOffset, Lag: lagOf(p.Lag, p.Lag >= 0)}) {
				return
			}
		}
	}
}

func lagOf(records int64, known bool) Lag {
	if !known {
		return Lag{Unknown: 1}
	}
	return Lag{Records: max(records, 0)}
}
