package controller

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/replication/rules"
)

// ballotPatience is how long an election that could be decided waits for the ballots of
// other live replicas, which may have more.
const ballotPatience = time.Second

// Ballots holds the open elections. It is not stored: replicas keep sending their ballots.
type Ballots map[rules.ID]*election

type election struct {
	leaderEpoch int32
	opened      time.Time
	positions   map[rules.Peer]rules.Position
}

func (b Ballots) cast(id rules.ID, from rules.Peer, ballot rules.Ballot, now time.Time) {
	e := b[id]
	if e == nil || e.leaderEpoch != ballot.LeaderEpoch {
		e = &election{ballot.LeaderEpoch, now, map[rules.Peer]rules.Position{}}
		b[id] = e
	}
	e.positions[from] = ballot.Position
}

// A tally is the ballots that count: those from the current runs of live replicas.
type tally struct {
	positions map[int32]rules.Position
	// closed says that no more are worth waiting for.
	closed bool
}

func (b Ballots) tally(im *meta.Image, id rules.ID, p *meta.Partition, now time.Time) tally {
	e := b[id]
	if e == nil || e.leaderEpoch != p.LeaderEpoch {
		return tally{}
	}
	t := tally{positions: map[int32]rules.Position{}, closed: true}
	for _, replica := range p.Replicas {
		if !im.Live(replica) {
			continue
		}
		if position, cast := e.positions[im.Brokers[replica].Peer()]; cast {
			t.positions[replica] = position
		} else if now.Sub(e.opened) < ballotPatience {
			t.closed = false
		}
	}
	return t
}

// usable returns those of ids that have cast a ballot with a log that can be read.
func (t tally) usable(ids []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(ids), func(id int32) bool {
		position, cast := t.positions[id]
		return !cast || position == rules.Unusable
	})
}

// conclusive says that the best of the ballots has every committed record that any replica has.
func (t tally) conclusive(p *meta.Partition) bool {
	if p.Majority && speakForMajority(p, t.usable(p.Replicas)) || t.closed && len(t.usable(p.Eligible)) > 0 {
		return true
	}
	// Any replica may have the last copy, even one that is being added.
	return !slices.ContainsFunc(p.Replicas, func(id int32) bool {
		_, cast := t.positions[id]
		return !cast
	})
}

// speakForMajority says whether the trusted voters among ids are so many that they share a
// replica with every majority, and leave an old leader none.
func speakForMajority(p *meta.Partition, ids []int32) bool {
	return 2*len(rules.Without(rules.Without(ids, p.Adding...), p.Doubtful...)) >= len(p.Voters())
}

// crown makes the replica with the best position the leader, and says whether there is one.
func (t tally) crown(p *meta.Partition, clean bool) bool {
	candidates := t.usable(p.Replicas)
	if len(candidates) == 0 {
		return false
	}
	winner := slices.MaxFunc(candidates, func(a, b int32) int { return t.positions[a].Compare(t.positions[b]) })
	isr := []int32{winner}
	if p.Majority {
		isr = rules.With(isr, t.usable(rules.Without(p.Voters(), p.Doubtful...))...)
	}
	if !clean {
		p.Eligible = nil // what they have is no longer what counts
	}
	setISR(p, isr)
	lead(p, winner)
	return true
}

// Elect gives a leader to each partition whose ballots allow it.
func Elect(d *meta.Draft, settings *config.Broker, ballots Ballots, now time.Time) {
	unclean := map[meta.TopicID]bool{}
	mayBeUnclean := func(id meta.TopicID) bool {
		if _, known := unclean[id]; !known {
			unclean[id] = settings.Topic(d.BrokerSettings(d.ControllerID), d.TopicByID(id).Settings).UncleanLeaderElection
		}
		return unclean[id]
	}
	for id := range ballots {
		p, exists := d.Partition(id)
		if !exists || p.Leader != meta.NoLeader {
			delete(ballots, id)
			continue
		}
		t := ballots.tally(&d.Image, id, &p, now)
		if clean := t.conclusive(&p); (clean || t.closed && mayBeUnclean(id.Topic)) && t.crown(&p, clean) {
			d.PutPartition(id, p)
		}
	}
}

// ElectUnclean gives a partition that has no leader the best of its live replicas, even if
// that loses committed records.
func ElectUnclean(d *meta.Draft, ballots Ballots, id rules.ID, now time.Time) error {
	p, exists := d.Partition(id)
	switch {
	case !exists:
		return kerr.UnknownTopicOrPartition
	case p.Leader != meta.NoLeader:
		return kerr.ElectionNotNeeded
	}
	if t := ballots.tally(&d.Image, id, &p, now); !t.closed || !t.crown(&p, t.conclusive(&p)) {
		return refusal.New(kerr.EligibleLeadersNotAvailable, "no live replica has reported a log that it could lead with")
	}
	d.PutPartition(id, p)
	return nil
}

// ElectPreferred asks a partition's leader to hand over to the first of its replicas. The
// leader does so once that has every record, and declines if it cannot catch up.
func ElectPreferred(d *meta.Draft, id rules.ID) error {
	p, exists := d.Partition(id)
	switch {
	case !exists:
		return kerr.UnknownTopicOrPartition
	case p.Leader == p.Replicas[0]:
		return kerr.ElectionNotNeeded
	case !preferredCanLead(&d.Image, &p):
		return refusal.New(kerr.PreferredLeaderNotAvailable, "broker %d is not live and in sync", p.Replicas[0])
	}
	if askHandOver(&d.Image, &p, true) {
		d.PutPartition(id, p)
	}
	return nil
}

func preferredCanLead(im *meta.Image, p *meta.Partition) bool {
	return p.Leader != meta.NoLeader && im.Available(p.Replicas[0]) && slices.Contains(p.ISR, p.Replicas[0])
}

// askHandOver names a successor if the leader is in the way, or with toPreferred if it is
// not the preferred one. It says whether it did.
func askHandOver(im *meta.Image, p *meta.Partition, toPreferred bool) bool {
	if p.Leader == meta.NoLeader || p.Successor != nil {
		return false
	}
	if toPreferred && p.Leader != p.Replicas[0] && preferredCanLead(im, p) {
		p.Successor = new(p.Replicas[0])
		return true
	}
	var unwanted []int32
	switch {
	case !im.Available(p.Leader):
	case slices.Contains(p.Removing, p.Leader) && len(rules.Without(p.Adding, p.ISR...)) == 0:
		unwanted = p.Removing
	default:
		return false
	}
	candidates := slices.DeleteFunc(successors(im, p), func(id int32) bool { return !im.Available(id) || slices.Contains(unwanted, id) })
	if len(candidates) == 0 {
		return false
	}
	// A request and its refusal take two versions, so each request goes to the next candidate.
	p.Successor = new(candidates[int(p.Version/2)%len(candidates)])
	return true
}
