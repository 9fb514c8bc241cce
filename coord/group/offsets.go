package group

import (
	"cmp"
	"encoding/binary"
	"iter"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/wire/record"
)

const (
	// offsetVersion is the first version of an offset's record that has the topic's id.
	offsetVersion = 4
	// expiryTag holds the expiry time that old clients may set, for which that version has no
	// field. Other readers skip it.
	expiryTag = 10000
	// noExpiry leaves an offset to offsets.retention.minutes.
	noExpiry = -1
)

type topicPartition struct {
	topic     string
	partition int32
}

func (a topicPartition) compare(b topicPartition) int {
	return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.partition, b.partition))
}

// An offset is a group's position in one partition.
type offset struct {
	topicID                meta.TopicID
	position               int64
	leaderEpoch            int32
	metadata               string
	committedMs, expiresMs int64
	recordOffset           int64 // in __consumer_offsets
}

type offsets map[topicPartition]offset

func (o offset) appendTo(b []byte) []byte {
	v := kmsg.OffsetCommitValue{
		Version: offsetVersion, Offset: o.position, LeaderEpoch: o.leaderEpoch, Metadata: o.metadata,
		CommitTimestamp: o.committedMs, TopicID: o.topicID,
	}
	if o.expiresMs != noExpiry {
		v.UnknownTags.Set(expiryTag, binary.BigEndian.AppendUint64(nil, uint64(o.expiresMs)))
	}
	return v.AppendTo(b)
}

func parseOffset(value []byte) (offset, error) {
	v := kmsg.NewOffsetCommitValue()
	err := v.ReadFrom(value)
	o := offset{
		topicID: v.TopicID, position: v.Offset, leaderEpoch: v.LeaderEpoch, metadata: v.Metadata,
		committedMs: v.CommitTimestamp, expiresMs: noExpiry,
	}
	v.UnknownTags.Each(func(tag uint32, field []byte) {
		if tag == expiryTag && len(field) == 8 {
			o.expiresMs = int64(binary.BigEndian.Uint64(field))
		}
	})
	return o, err
}

func (sh *shard) applyOffset(g *group, tp topicPartition, value []byte, at machine.Origin) error {
	if value == nil {
		delete(g.offsets, tp)
		for producer, pending := range g.pending {
			if delete(pending, tp); len(pending) == 0 {
				delete(g.pending, producer)
				delete(sh.transactions[producer], g.id)
			}
		}
		return nil
	}
	o, err := parseOffset(value)
	if err != nil {
		return err
	}
	o.recordOffset = at.Offset
	if at.ProducerID < 0 {
		g.offsets[tp] = o
		return nil
	}
	if g.pending[at.ProducerID] == nil {
		g.pending[at.ProducerID] = offsets{}
	}
	if sh.transactions[at.ProducerID] == nil {
		sh.transactions[at.ProducerID] = map[string]bool{}
	}
	g.pending[at.ProducerID][tp], sh.transactions[at.ProducerID][g.id] = o, true
	return nil
}

// ApplyMarker implements machine.State. Of two offsets for one partition the later record wins,
// not the later commit, because that is the one that compaction keeps.
func (sh *shard) ApplyMarker(m record.Marker, _ machine.Origin) {
	for id := range sh.transactions[m.ProducerID] {
		g := sh.groups[id]
		for tp, o := range g.pending[m.ProducerID] {
			if old, found := g.offsets[tp]; m.Commit && (!found || old.recordOffset < o.recordOffset) {
				g.offsets[tp] = o
			}
		}
		delete(g.pending, m.ProducerID)
	}
	delete(sh.transactions, m.ProducerID)
}

// unstable says whether an open transaction has an offset for the partition.
func (g *group) unstable(tp topicPartition) bool {
	for _, pending := range g.pending {
		if _, found := pending[tp]; found {
			return true
		}
	}
	return false
}

// allOffsets yields the committed offsets and the pending ones. They may be deleted meanwhile.
func (g *group) allOffsets() iter.Seq2[topicPartition, offset] {
	return func(yield func(topicPartition, offset) bool) {
		for _, set := range slices.AppendSeq([]offsets{g.offsets}, maps.Values(g.pending)) {
			for tp, o := range set {
				if !yield(tp, o) {
					return
				}
			}
		}
	}
}

// deleteOffset removes a partition's committed offset and its pending ones.
func (g *group) deleteOffset(s *machine.Step, tp topicPartition) {
	if _, found := g.offsets[tp]; found || g.unstable(tp) {
		s.Write(key{kind: kindOffset, group: g.id, topicPartition: tp}.tombstone())
		s.MayCut()
	}
}

// orphaned says whether the topic for which the offset was committed has been deleted.
func (c *catalog) orphaned(o offset) bool { return c.TopicByID(o.topicID) == nil }

// find looks a topic up by id if byID is set, and by name otherwise, and checks a partition of it.
func (c *catalog) find(name string, id meta.TopicID, byID bool, partition int32) (*meta.Topic, error) {
	t := c.Topic(name)
	if byID {
		if t = c.TopicByID(id); t == nil {
			return nil, kerr.UnknownTopicID
		}
	}
	if t == nil || partition < 0 || int(partition) >= len(t.Partitions) {
		return nil, kerr.UnknownTopicOrPartition
	}
	return t, nil
}
