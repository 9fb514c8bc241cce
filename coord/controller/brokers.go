package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/refusal"
)

// Register records b under a new broker epoch, which it returns. What the broker led it leads again
// under a new leader epoch: it may have lost the end of its logs, and one epoch must never cover two
// different records at the same offset.
func Register(d *meta.Draft, b meta.Broker) (epoch int64, err error) {
	if b.ID < 0 {
		return 0, refusal.New(kerr.InvalidRequest, "broker id %d is negative", b.ID)
	}
	// The revision keeps epochs rising even if the broker's record is deleted and made again.
	b.Epoch = d.Revision + 1
	if old := d.Brokers[b.ID]; old != nil {
		b.Epoch = max(b.Epoch, old.Epoch+1)
	}
	d.Brokers[b.ID] = &b
	changePartitions(d, func(p *meta.Partition) bool {
		if p.Leader != b.ID {
			return false
		}
		p.LeaderEpoch++
		return true
	})
	return b.Epoch, nil
}

// changePartitions offers change a copy of every partition, and keeps those for which it returns true,
// under a new version. The copy still shares its slices.
func changePartitions(d *meta.Draft, change func(*meta.Partition) bool) {
	var p meta.Partition
	for t := range d.Topics() {
		var changed []meta.Partition
		for i := range t.Partitions {
			if p = t.Partitions[i]; !change(&p) {
				continue
			}
			if changed == nil {
				changed = slices.Clone(t.Partitions)
			}
			p.Version++
			changed[i] = p
		}
		if changed != nil {
			next := *t
			next.Partitions = changed
			d.PutTopic(&next)
		}
	}
}

// ProducerIDBlock is the producer ids from First up to, but not including, End.
type ProducerIDBlock struct{ First, End int64 }

const producerIDsPerBlock = 1000

// AllocateProducerIDs takes the next block of producer ids. They may be used once the draft is stored.
func AllocateProducerIDs(d *meta.Draft) ProducerIDBlock {
	first := d.NextProducerID
	d.NextProducerID += producerIDsPerBlock
	return ProducerIDBlock{first, d.NextProducerID}
}
