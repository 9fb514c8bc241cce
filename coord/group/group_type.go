package group

import (
	"github.com/weir-mq/weir/coord/machine"
)

// A groupType is the protocol by which members form a group, under the name that clients see.
type groupType string

const (
	classicProtocol  groupType = "classic"
	consumerProtocol groupType = "consumer"
	shareProtocol    groupType = "share"
)

// A state is a group's state, under the name that clients see.
type state string

const (
	stateEmpty       state = "Empty"
	stateStable      state = "Stable"
	statePreparing   state = "PreparingRebalance"  // classic: waiting for each member's JoinGroup
	stateCompleting  state = "CompletingRebalance" // classic: waiting for the leader's SyncGroup
	stateAssigning   state = "Assigning"           // consumer: the target is out of date
	stateReconciling state = "Reconciling"         // consumer: a member has yet to reach its target
	stateDead        state = "Dead"                // there is no such group
)

func (g *group) protocol() groupType {
	if g.consumer == nil {
		return classicProtocol
	}
	return g.consumer.protocol
}

// shares says that the group is a share group. It may be called on nil.
func (g *group) shares() bool { return g != nil && g.protocol() == shareProtocol }

// key names one of the records of a consumer or share group.
func (p groupType) key(k kind, group, member string) key {
	return key{kind: k, share: p == shareProtocol, group: group, member: member}
}

func (k key) protocol() groupType {
	if k.share {
		return shareProtocol
	}
	return consumerProtocol
}

// found writes the records of a consumer or share group that nothing has happened to.
func (p groupType) found(s *machine.Step, id string) {
	s.Write(p.epochRecord(id, firstEpoch, 0), p.targetEpochRecord(id, firstEpoch))
}
