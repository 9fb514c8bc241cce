package meta

import (
	"slices"
	"strings"

	"github.com/weir-mq/weir/replication/rules"
)

// Draft is an image that is being changed. Reads see the changes so far.
//
// Assign to NextProducerID and to the entries of Brokers, Removals and Settings directly: the maps
// are the draft's own. What the entries point to is shared with older images, as are topics, so
// replace them and never write through them.
type Draft struct {
	Image
	base    *Image
	touched map[TopicID]bool // the topics that may differ from those of base
	copies  map[*Topic]bool  // topics whose partitions are the draft's own
}

// Draft starts a change. A draft that is dropped has no effect.
func (im *Image) Draft() *Draft {
	d := &Draft{Image: *im, base: im}
	d.Brokers = overlay(im.Brokers, nil)
	d.Removals = overlay(im.Removals, nil)
	d.Settings = overlay(im.Settings, nil)
	return d
}

// Finish returns the draft as an image. The draft must not be changed afterwards.
func (d *Draft) Finish() *Image {
	im := d.Image // a copy, so that it does not keep the chain of its bases alive
	return &im
}

// PutTopic adds t, or replaces the topic with its id. A topic never loses partitions. It is safe to
// replace topics while ranging over Topics.
func (d *Draft) PutTopic(t *Topic) {
	d.unindex(t.ID)
	d.byID.put(d.base.byID, t.ID, t)
	d.byName.put(d.base.byName, t.Name, t)
	if strings.ContainsAny(t.Name, "._") {
		d.byFolded.put(d.base.byFolded, foldName(t.Name), t)
	}
	d.topics++
	d.partitions += len(t.Partitions)
}

// PutPartition replaces the state of a partition that exists, and raises its version.
func (d *Draft) PutPartition(id rules.ID, p Partition) {
	t := d.TopicByID(id.Topic)
	if !d.copies[t] {
		t = new(*t)
		t.Partitions = slices.Clone(t.Partitions)
		d.PutTopic(t)
		d.copies[t] = true
	}
	p.Version = t.Partitions[id.Partition].Version + 1
	t.Partitions[id.Partition] = p
}

// DropTopic takes a topic out of the draft, if it is there.
func (d *Draft) DropTopic(id TopicID) {
	d.unindex(id)
	d.byID.put(d.base.byID, id, nil)
}

// unindex takes a topic out of everything but byID.
func (d *Draft) unindex(id TopicID) {
	if d.touched == nil {
		d.touched, d.copies = map[TopicID]bool{}, map[*Topic]bool{}
	}
	d.touched[id] = true
	old := d.TopicByID(id)
	if old == nil {
		return
	}
	d.topics--
	d.partitions -= len(old.Partitions)
	// Load may meet a topic's successor before it learns that the topic is gone.
	if d.Topic(old.Name) == old {
		d.byName.put(d.base.byName, old.Name, nil)
	}
	if folded := foldName(old.Name); d.byFolded.get(folded) == old {
		d.byFolded.put(d.base.byFolded, folded, nil)
	}
}
