package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/replication/rules"
)

// Reassign starts to move a partition to the target brokers, in place of any move under
// way. A nil target cancels that move. The leader completes it once the new replicas are in sync.
func Reassign(d *meta.Draft, id rules.ID, target []int32) error {
	p, exists := d.Partition(id)
	switch {
	case !exists:
		return kerr.UnknownTopicOrPartition
	case target == nil && !p.Reassigning():
		return kerr.NoReassignmentInProgress
	case target == nil:
		target = p.Voters()
	}
	if err := checkReplicas(&d.Image, int(id.Partition), target, p.Voters()); err != nil {
		return err
	}
	resized := len(target) != len(p.Target())
	if !retarget(&d.Image, &p, target) {
		return refusal.New(kerr.InvalidReplicaAssignment,
			"the replicas that would be dropped may be the only ones with every record: wait until another is in sync")
	}
	d.PutPartition(id, p)
	if t := *d.TopicByID(id.Topic); resized && t.AutoReplicas {
		t.AutoReplicas = false
		d.PutTopic(&t)
	}
	return nil
}

// retarget sets where a partition is to end up. The replicas in place stay until the move is
// complete, but those still being added go at once if they are not wanted. It changes
// nothing, and returns false, if that could lose records.
func retarget(im *meta.Image, p *meta.Partition, target []int32) bool {
	voters, dropped := p.Voters(), rules.Without(p.Adding, target...)
	if len(dropped) > 0 && !canSpare(p, dropped) {
		return false
	}
	p.Adding, p.Removing = rules.Without(target, voters...), rules.Without(voters, target...)
	p.Replicas, p.Leaving = slices.Concat(target, p.Removing), rules.Without(p.Leaving, target...)
	expel(im, p, dropped...)
	dismiss(p, dropped)
	return true
}

// canSpare says whether the other replicas are known to have every committed record.
func canSpare(p *meta.Partition, ids []int32) bool {
	if p.Majority {
		return p.Leader != meta.NoLeader && !slices.Contains(ids, p.Leader) || speakForMajority(p, rules.Without(p.Replicas, ids...))
	}
	return len(rules.Without(rules.With(p.ISR, p.Eligible...), ids...)) > 0
}
