package controller

import (
	"slices"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/replication/rules"
)

// A change edits a copy of a partition's state, which still shares its slices, and says
// whether to keep it.
type change func(rules.ID, *meta.Partition) bool

func changePartitions(d *meta.Draft, edit change) {
	for t := range d.Topics() {
		changeTopic(d, t, edit)
	}
}

func changeTopic(d *meta.Draft, t *meta.Topic, edit change) {
	var p meta.Partition
	for i := range t.Partitions {
		id := rules.ID{Topic: t.ID, Partition: int32(i)}
		if p = t.Partitions[i]; edit(id, &p) {
			d.PutPartition(id, p)
		}
	}
}

// setISR replaces the ISR, and brings in line all that depends on it.
func setISR(p *meta.Partition, isr []int32) {
	others := rules.Without(p.Replicas, isr...)
	among := func(ids []int32) []int32 { return rules.Without(others, rules.Without(others, ids...)...) }
	eligible := among(rules.With(p.Eligible, p.ISR...))
	p.ISR, p.Eligible, p.Doubtful = isr, nil, among(p.Doubtful)
	if !p.Majority && len(isr) < p.Minimum() {
		p.Eligible = eligible
	}
	if p.Successor != nil && !slices.Contains(isr, *p.Successor) {
		p.Successor = nil
	}
}

// lead starts a new leader epoch, under a leader or under none.
func lead(p *meta.Partition, leader int32) {
	p.Leader, p.Successor = leader, nil
	p.LeaderEpoch++
}

// expel takes brokers out of the ISR. If the leader is among them, another member leads at
// once, since each has all that is committed. Under the majority rule none is known to, and
// with an empty ISR there is none: then the partition waits for an election.
func expel(im *meta.Image, p *meta.Partition, ids ...int32) {
	setISR(p, rules.Without(p.ISR, ids...))
	if !slices.Contains(ids, p.Leader) {
		return
	}
	next := meta.NoLeader
	if candidates := successors(im, p); len(candidates) > 0 && !p.Majority {
		next = candidates[0]
	}
	lead(p, next)
}

// successors returns the live members of the ISR but for the leader, in order of preference.
func successors(im *meta.Image, p *meta.Partition) []int32 {
	var staying, stopping []int32
	for _, id := range p.Replicas {
		switch {
		case id == p.Leader || !slices.Contains(p.ISR, id):
		case im.Available(id):
			staying = append(staying, id)
		case im.Live(id):
			stopping = append(stopping, id)
		}
	}
	return append(staying, stopping...)
}
