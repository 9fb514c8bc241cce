package group

import (
	"context"

	"github.com/weir-mq/weir/coord/machine"
)

// A Summary is what monitoring shows of a group.
type Summary struct {
	ID, Type, State string
	Members         int
	Shared          bool       // it is a share group, whose positions are not kept here
	Positions       []Position // in no particular order
}

// A Position is the offset from which a group would go on reading a partition.
type Position struct {
	Topic     string
	Partition int32
	Offset    int64
}

// Survey summarizes those of this broker's groups that are wanted, and says whether it has seen them all.
// It does not wait for what it sees to commit, so that it answers while commits are stuck.
func (c *Coordinator) Survey(ctx context.Context, wanted func(id string) bool) (groups []Summary, complete bool) {
	type finding struct {
		groups []Summary
		loaded bool
	}
	partitions := c.runtime.Partitions()
	findings := make(chan finding, len(partitions))
	for _, partition := range partitions {
		go func() {
			var told bool
			_, _ = machine.DoOn(ctx, c.runtime, partition, func(sh *shard, s *machine.Step) (none struct{}) {
				findings <- finding{sh.summarize(s, wanted), true}
				told = true
				return none
			})
			if !told {
				findings <- finding{}
			}
		}()
	}
	complete = true
	for range partitions {
		found := <-findings
		groups, complete = append(groups, found.groups...), complete && found.loaded
	}
	return groups, complete
}

func (sh *shard) summarize(s *machine.Step, wanted func(id string) bool) (groups []Summary) {
	catalog := sh.catalog.Load()
	for _, listed := range sh.list(s) {
		if !wanted(listed.Group) {
			continue
		}
		g := sh.groups[listed.Group]
		summary := Summary{ID: g.id, Type: listed.GroupType, State: listed.GroupState, Members: len(g.classic.members)}
		if g.consumer != nil {
			summary.Members, summary.Shared = len(g.consumer.members), g.shares()
		}
		for tp, o := range g.offsets {
			if o.position >= 0 && !catalog.orphaned(o) {
				summary.Positions = append(summary.Positions, Position{tp.topic, tp.partition, o.position})
			}
		}
		groups = append(groups, summary)
	}
	return groups
}
