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
