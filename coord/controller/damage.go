package controller

import (
	"slices"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/replication/rules"
)

// giveWay treats a replica that has found damage in its log like one that has lost its disk, so that
// it may copy the partition afresh. It does not while no other is known to have all that is committed:
// a log with a flaw is then better than none. It says whether it has changed the state.
func giveWay(im *meta.Image, p *meta.Partition, id int32) bool {
	if p.Leader == meta.NoLeader || !slices.Contains(p.Replicas, id) {
		return false
	}
	inSync := successors(im, p)
	voters := slices.DeleteFunc(slices.Clone(p.Replicas), func(other int32) bool { return other == id || !im.Live(other) })
	switch {
	case p.Leader != id:
		lead(p, p.Leader) // the new epoch voids what it has reported
	case len(inSync) == 0:
		return false
	case p.Majority && !speakForMajority(p, voters):
		// Only a hand-over can show that another has everything. It then asks again, as a follower.
		asked := p.Successor != nil
		if !asked {
			p.Successor = new(inSync[int(p.Version/2)%len(inSync)])
		}
		return !asked
	}
	expel(im, p, id)
	p.Eligible, p.Doubtful = rules.Without(p.Eligible, id), rules.With(p.Doubtful, id)
	return true
}
