package controller

import (
	"slices"
	"time"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/replication/rules"
)

// Hear takes in what a broker has to say about its partitions. Whatever is out of date is
// dropped: the broker learns the outcome from the metadata alone.
func Hear(d *meta.Draft, ballots Ballots, from rules.Peer, notes []rules.Note, now time.Time) {
	if !d.Current(from) {
		return
	}
	for _, note := range notes {
		p, exists := d.Partition(note.ID)
		switch {
		case !exists:
		case note.Damaged != nil && *note.Damaged == p.Version && giveWay(&d.Image, &p, from.ID):
			d.PutPartition(note.ID, p)
		case note.Ballot != nil && p.Leader == meta.NoLeader && note.Ballot.LeaderEpoch == p.LeaderEpoch:
			ballots.cast(note.ID, from, *note.Ballot, now)
		case note.Proposal != nil && note.Proposal.Version == p.Version && p.Leader == from.ID:
			// A new version is the answer even to a refused proposal, and keeps any copy of
			// it that is still on its way from being accepted.
			answer(&d.Image, &p, note.Proposal)
			d.PutPartition(note.ID, p)
		case note.Left != nil && *note.Left == p.Version && slices.Contains(p.Leaving, from.ID):
			p.Leaving = rules.Without(p.Leaving, from.ID)
			d.PutPartition(note.ID, p)
		}
	}
}

// answer makes the change that a leader proposes, if it is sound.
func answer(im *meta.Image, p *meta.Partition, proposal *rules.Proposal) {
	if successor := p.Successor; proposal.HandOver || proposal.Decline {
		if p.Successor = nil; proposal.HandOver && successor != nil {
			lead(p, *successor)
		}
		return
	}

	replicas := p.Replicas
	if proposal.Complete {
		replicas = p.Target()
	}
	var isr []int32
	for _, peer := range proposal.ISR {
		// The leader may have heard from a run of the broker that has since lost its data.
		mayJoin := im.Current(peer) && im.Available(peer.ID)
		if !slices.Contains(replicas, peer.ID) || !slices.Contains(p.ISR, peer.ID) && !mayJoin {
			return
		}
		isr = rules.With(isr, peer.ID)
	}
	if !slices.Contains(isr, p.Leader) {
		return
	}
	if proposal.Complete {
		dismiss(p, p.Removing)
		p.Replicas, p.Adding, p.Removing = replicas, nil, nil
	}
	p.Majority = proposal.Majority
	setISR(p, isr)
}

// dismiss orders former replicas to delete their copy. The new epoch voids what they have
// reported, should they be added again.
func dismiss(p *meta.Partition, ids []int32) {
	if len(ids) > 0 {
		p.Leaving = rules.With(p.Leaving, ids...)
		lead(p, p.Leader)
	}
}
