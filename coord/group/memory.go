package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/internal/refusal"
)

// About the memory that each thing takes beside its strings.
const (
	groupBytes  = 768
	memberBytes = 512
	offsetBytes = 160
	itemBytes   = 48 // a topic or a partition, in a list or a map
)

// A weight is good until weightAge has passed, or a weightSlack-th of the limit has been written.
const (
	weightAge   = time.Second
	weightSlack = 32
)

// A scale knows a shard's memory. The shard is weighed whole now and then, so that the many
// places where a group changes have no account to keep.
type scale struct {
	bytes     int64
	weighedAt time.Time
	written   int // since then, in records and in requests to join
}

// allowGrowth says whether a request may add to a group, which is nil if it would be new. Those
// that exist get twice the limit, so that a flood of new ones does not stop them.
func (sh *shard) allowGrowth(s *machine.Step, g *group) error {
	limit := sh.settings.MaxStateBytes
	if int64(sh.scale.written) > limit/weightSlack || s.Now.Sub(sh.scale.weighedAt) >= weightAge {
		if !s.MayBlock {
			return machine.ErrWouldBlock
		}
		sh.scale = scale{weighedAt: s.Now}
		for _, each := range sh.groups {
			sh.scale.bytes += int64(each.weight())
		}
	}
	if sh.scale.bytes < limit || g != nil && sh.scale.bytes/2 < limit {
		return nil
	}
	sh.complaints.Do(func() { sh.log.Warn("refusing more groups, members or offsets: group.state.max.bytes is used up") })
	return refusal.New(kerr.PolicyViolation, "the coordinator has used up group.state.max.bytes")
}

func (g *group) weight() int {
	bytes := groupBytes + len(g.id) + g.classic.weight()
	for tp, o := range g.allOffsets() {
		bytes += offsetBytes + len(tp.topic) + len(o.metadata)
	}
	if g.consumer != nil {
		bytes += g.consumer.weight()
	}
	return bytes
}

func (g *classicGroup) weight() int {
	bytes := g.bytes + len(g.protocolType) + itemBytes*len(g.topics)
	for _, m := range g.members {
		bytes += memberBytes + len(m.assignment)
	}
	for id := range g.invited {
		bytes += memberBytes + len(id)
	}
	return bytes
}

func (g *consumerGroup) weight() (bytes int) {
	items := len(g.holders) + len(g.resolved.topics)
	for _, sub := range g.resolved.subscriptions {
		items += len(sub.Topics)
	}
	for id, m := range g.members {
		bytes += memberBytes + len(id) + len(m.instance) + len(m.rack) + len(m.client.ID) + 2*len(m.subscription.Value())
		items += len(m.topics) + len(m.assigned) + len(m.revoking) + len(g.targets[id])
	}
	return bytes + itemBytes*items
}
