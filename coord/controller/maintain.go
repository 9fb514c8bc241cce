package controller

import (
	"slices"
	"strings"
	"time"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/replication/rules"
)

// Maintain does what the controller does unasked: it moves leaders that are in the way,
// replaces the replicas of brokers that are gone, adds replicas as brokers join, and with
// balanceLeaders hands partitions back to their preferred leaders.
func Maintain(d *meta.Draft, settings *config.Broker, balanceLeaders bool, now time.Time) {
	if len(d.Brokers) < 2 {
		return
	}
	delay := settings.Cluster.RebuildDelay
	load := replenish(d, func(b *meta.Broker) bool {
		return b.Decommissioned || b.Fenced && delay > 0 && now.Sub(time.UnixMilli(b.FencedAtMs)) >= delay
	})
	changePartitions(d, func(_ rules.ID, p *meta.Partition) bool { return askHandOver(&d.Image, p, balanceLeaders) })
	for id, b := range d.Brokers {
		if b.Decommissioned && b.Fenced && load[id] == 0 {
			forget(d, id)
		}
	}
}

// replenish moves replicas off the brokers that are gone, and raises the replication factors
// that nobody chose, as far as there are spare brokers. It returns each broker's replica count.
func replenish(d *meta.Draft, gone func(*meta.Broker) bool) map[int32]int {
	spares := brokerRing(&d.Image, func(b *meta.Broker) bool { return d.Available(b.ID) && !b.Decommissioned })
	isGone := func(id int32) bool { return gone(d.Brokers[id]) }
	load := map[int32]int{}
	var needy []*meta.Topic
	for t := range d.Topics() {
		needs := false
		for i := range t.Partitions {
			p := &t.Partitions[i]
			for _, id := range p.Replicas {
				load[id]++
			}
			needs = needs || slices.ContainsFunc(p.Replicas, isGone) || len(p.Replicas)-len(p.Removing) < wantedReplicas(&d.Image, t)
		}
		if needs {
			needy = append(needy, t)
		}
	}

	slices.SortFunc(needy, func(a, b *meta.Topic) int { return strings.Compare(a.Name, b.Name) })
	for _, t := range needy {
		changeTopic(d, t, func(_ rules.ID, p *meta.Partition) bool {
			target := slices.Clone(p.Target())
			for place := range max(len(target), wantedReplicas(&d.Image, t)) {
				if place < len(target) && !isGone(target[place]) {
					continue
				}
				spare := pickSpare(&d.Image, spares, slices.DeleteFunc(slices.Clone(target), isGone), load)
				if spare == nil {
					break
				}
				load[spare.ID]++
				target = slices.Replace(target, place, min(place+1, len(target)), spare.ID)
			}
			// With no leader there is nothing to copy from.
			return p.Leader != meta.NoLeader && !slices.Equal(target, p.Target()) && retarget(&d.Image, p, target)
		})
	}
	return load
}

func wantedReplicas(im *meta.Image, t *meta.Topic) int {
	if !t.AutoReplicas {
		return 0
	}
	return config.DefaultReplicas(im.BrokerCount())
}
