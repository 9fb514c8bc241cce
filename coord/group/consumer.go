package group

import (
	"iter"
	"maps"
	"slices"
	"sync/atomic"
	"time"
	"unique"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/group/assign"
	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
)

// A consumerGroup is a group whose assignment the coordinator computes. A change of members or
// topics raises its epoch. A target is then computed for that epoch, and each member moves toward
// its own part of it, one heartbeat at a time. A share group is one whose members may hold the
// same partition, and so never wait for each other.
type consumerGroup struct {
	*Coordinator
	id         string
	protocol   groupType
	epoch      int32
	topicsHash int64 // of the subscribed topics, as they were when epoch was last raised
	members    map[string]*consumerMember

	targetEpoch int32
	targets     map[string][]assign.Partition // by member, sorted

	// Derived from the members.
	static  map[string]*consumerMember // by instance id
	holders map[assign.Partition]int   // in a consumer group, above 1 only in the middle of a compacted log

	// Not recorded.
	resolved   resolution
	hashedAt   int64 // the catalog's shape when topicsHash was last checked
	assignedAt time.Time
	pace       config.Membership
	pacedAt    int64 // the catalog's serial when pace was worked out

	underUpkeep atomic.Bool // see Maintain
}

type consumerMember struct {
	id string
	profile
	holding

	subscription        unique.Handle[string] // equal for equal topics and regex
	session, revocation *machine.Timer
}

// A profile is what a member says of itself. Strings that it has not given are empty.
type profile struct {
	instance, rack     string
	client             Client
	topics             []string // sorted
	regex              string
	rebalanceTimeoutMs int32
	assignor           string
}

// A holding is how far a member has come toward its target.
type holding struct {
	epoch, previousEpoch int32
	progress             progress
	assigned             grants
	revoking             grants // it has been told to give these up, and has yet to confirm
}

// grants are partitions, each with the member's epoch when it was assigned.
type grants map[assign.Partition]int32

// A progress has the number that Kafka records.
type progress int8

const (
	settled    progress = 0 // it has all of the target of its epoch
	unrevoked  progress = 1 // it must give partitions up before its epoch can rise
	unreleased progress = 2 // it waits for others to give partitions up
)

// The member epochs that have a meaning of their own.
const (
	epochJoin  = 0
	epochLeave = -1
	epochAway  = -2 // a static member has stopped, and its partitions wait for it
)

// firstEpoch is that of a group that nothing has happened to.
const firstEpoch = 1

func newConsumerGroup(c *Coordinator, id string, p groupType) *consumerGroup {
	return &consumerGroup{
		Coordinator: c, id: id, protocol: p, members: map[string]*consumerMember{}, targets: map[string][]assign.Partition{},
		static: map[string]*consumerMember{}, holders: map[assign.Partition]int{},
	}
}

// timing returns the settings in force, which may change with each image.
func (g *consumerGroup) timing() config.Membership {
	if catalog := g.catalog.Load(); catalog.serial != g.pacedAt {
		settings := g.broker.Group(nil, catalog.GroupSettings(g.id))
		if g.pace, g.pacedAt = settings.Consumer, catalog.serial; g.protocol == shareProtocol {
			g.pace = settings.Share
		}
	}
	return g.pace
}

func (g *consumerGroup) maxMembers() int {
	if g.protocol == shareProtocol {
		return g.settings.MaxShareMembers
	}
	return g.settings.MaxConsumerMembers
}

func (g *consumerGroup) state() state {
	switch {
	case len(g.members) == 0:
		return stateEmpty
	case g.protocol == shareProtocol:
		return stateStable
	case g.epoch > g.targetEpoch:
		return stateAssigning
	}
	for _, m := range g.members {
		if !g.reconciled(m) {
			return stateReconciling
		}
	}
	return stateStable
}

func (g *consumerGroup) reconciled(m *consumerMember) bool {
	return m.progress == settled && m.epoch == g.targetEpoch
}

// admitCommit lets a member whose epoch has risen without its knowledge go on committing for the
// partitions that it has held all along.
func (g *consumerGroup) admitCommit(cm *commit) error {
	m := g.members[cm.member]
	switch {
	case m == nil:
		return kerr.UnknownMemberID
	case !cm.knowsEpochs && !cm.transactional:
		return kerr.UnsupportedVersion
	case cm.generation == m.epoch:
		return nil
	case cm.generation > m.epoch:
		return kerr.StaleMemberEpoch
	}
	for _, e := range cm.entries {
		p := assign.Partition{Topic: e.topicID, Index: e.partition}
		since, held := m.assigned[p]
		if !held {
			since, held = m.revoking[p]
		}
		if e.refused == nil && (!held || cm.generation < since) {
			return kerr.StaleMemberEpoch
		}
	}
	return nil
}

func (g *consumerGroup) admitFetch(member *string, epoch int32) error {
	switch m := g.members[text(member)]; {
	case member == nil && epoch < 0:
		return nil
	case m == nil:
		return kerr.UnknownMemberID
	case m.epoch != epoch:
		return kerr.StaleMemberEpoch
	}
	return nil
}

func (gr grants) sorted() []assign.Partition {
	return slices.SortedFunc(maps.Keys(gr), assign.Partition.Compare)
}

// byTopic groups sorted partitions.
func byTopic(partitions []assign.Partition) iter.Seq2[meta.TopicID, []int32] {
	return func(yield func(meta.TopicID, []int32) bool) {
		var indexes []int32
		for i, p := range partitions {
			if indexes = append(indexes, p.Index); i+1 == len(partitions) || partitions[i+1].Topic != p.Topic {
				if !yield(p.Topic, indexes) {
					return
				}
				indexes = nil
			}
		}
	}
}
