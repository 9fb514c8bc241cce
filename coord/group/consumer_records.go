package group

import (
	"fmt"
	"slices"
	"unique"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/group/assign"
	"github.com/weir-mq/weir/coord/machine"
)

// The values below are version 0 of Kafka's ConsumerGroup records, which kmsg lacks. All use the
// flexible encoding, in which each structure ends with its tagged fields.

func newValue() []byte { return kbin.AppendInt16(nil, 0) }

// appendTag ends a structure, with field as its tag 0 unless that is nil.
func appendTag(b, field []byte) []byte {
	if field == nil {
		return append(b, 0)
	}
	return append(kbin.AppendUvarint(append(b, 1, 0), uint32(len(field))), field...)
}

// readTag reads the end of a structure, and returns a reader of its tag 0, which gives zeros if
// there is none.
func readTag(r *kbin.Reader) *kbin.Reader {
	field, tags := new(kbin.Reader), kmsg.ReadTags(r)
	tags.Each(func(tag uint32, b []byte) {
		if tag == 0 {
			field.Src = b
		}
	})
	return field
}

// appendPartitions encodes sorted partitions, with their epochs unless that is nil.
func appendPartitions(b []byte, partitions []assign.Partition, epochs grants) []byte {
	var topics []byte
	count := 0
	for id, indexes := range byTopic(partitions) {
		count++
		topics = kbin.AppendCompactArrayLen(kbin.AppendUuid(topics, id), len(indexes))
		var tag []byte
		if epochs != nil {
			tag = kbin.AppendCompactArrayLen(nil, len(indexes))
		}
		for _, index := range indexes {
			topics = kbin.AppendInt32(topics, index)
			if epochs != nil {
				tag = kbin.AppendInt32(tag, epochs[assign.Partition{Topic: id, Index: index}])
			}
		}
		topics = appendTag(topics, tag)
	}
	return append(kbin.AppendCompactArrayLen(b, count), topics...)
}

func readPartitions(r *kbin.Reader) grants {
	partitions := grants{}
	for range r.CompactArrayLen() {
		id, indexes := r.Uuid(), []int32(nil)
		for range r.CompactArrayLen() {
			indexes = append(indexes, r.Int32())
		}
		epochs := readTag(r)
		epochs.CompactArrayLen()
		for _, index := range indexes {
			partitions[assign.Partition{Topic: id, Index: index}] = epochs.Int32()
		}
	}
	return partitions
}

func epochRecord(group string, epoch int32, topicsHash int64) machine.Record {
	return key{kind: kindGroupEpoch, group: group}.with(appendTag(kbin.AppendInt32(newValue(), epoch), kbin.AppendInt64(nil, topicsHash)))
}

func targetEpochRecord(group string, epoch int32) machine.Record {
	return key{kind: kindTargetEpoch, group: group}.with(appendTag(kbin.AppendInt32(newValue(), epoch), nil))
}

func (g *consumerGroup) key(k kind, member string) key {
	return key{kind: k, group: g.id, member: member}
}

func encodeTarget(target []assign.Partition) []byte {
	return appendTag(appendPartitions(newValue(), target, nil), nil)
}

// principalTag is a field that Kafka's record of a member lacks, and that its readers skip.
const principalTag = 100

func (p profile) encode() []byte {
	b := kbin.AppendCompactNullableString(newValue(), nullable(p.instance))
	b = kbin.AppendCompactNullableString(b, nullable(p.rack))
	b = kbin.AppendCompactString(kbin.AppendCompactString(b, p.client.ID), p.client.Host)
	b = kbin.AppendCompactArrayLen(b, len(p.topics))
	for _, topic := range p.topics {
		b = kbin.AppendCompactString(b, topic)
	}
	b = kbin.AppendInt32(kbin.AppendCompactString(b, p.regex), p.rebalanceTimeoutMs)
	b = kbin.AppendCompactNullableString(b, nullable(p.assignor))
	if p.regex == "" || p.client.Principal == "" {
		return appendTag(b, nil)
	}
	return append(kbin.AppendUvarint(append(b, 1, principalTag), uint32(len(p.client.Principal))), p.client.Principal...)
}

func readProfile(r *kbin.Reader) (p profile) {
	p.instance, p.rack = text(r.CompactNullableString()), text(r.CompactNullableString())
	p.client = Client{ID: r.CompactString(), Host: r.CompactString()}
	for range r.CompactArrayLen() {
		p.topics = append(p.topics, r.CompactString())
	}
	p.regex, p.rebalanceTimeoutMs, p.assignor = text(r.CompactNullableString()), r.Int32(), text(r.CompactNullableString())
	tags := kmsg.ReadTags(r)
	tags.Each(func(tag uint32, field []byte) {
		if tag == principalTag {
			p.client.Principal = string(field)
		}
	})
	return p
}

func (h holding) encode() []byte {
	b := kbin.AppendInt8(kbin.AppendInt32(kbin.AppendInt32(newValue(), h.epoch), h.previousEpoch), int8(h.progress))
	b = appendPartitions(b, h.assigned.sorted(), h.assigned)
	return appendTag(appendPartitions(b, h.revoking.sorted(), h.revoking), nil)
}

func readHolding(r *kbin.Reader) holding {
	return holding{r.Int32(), r.Int32(), progress(r.Int8()), readPartitions(r), readPartitions(r)}
}

// applyConsumer takes the records in any order, since compaction keeps only the last of each key.
func (sh *shard) applyConsumer(owner *group, k key, value []byte) error {
	if value == nil {
		if owner.consumer != nil && k.kind == kindGroupEpoch {
			owner.consumer = nil
			sh.forget(owner)
		} else if owner.consumer != nil {
			owner.consumer.applyTombstone(k)
		}
		return nil
	}
	if owner.consumer == nil {
		owner.consumer = newConsumerGroup(sh.Coordinator, owner.id)
	}
	g, r := owner.consumer, &kbin.Reader{Src: value}
	if version := r.Int16(); version != 0 {
		return fmt.Errorf("a record of kind %d has the unknown version %d", k.kind, version)
	}
	switch k.kind {
	case kindGroupEpoch:
		g.epoch, g.topicsHash = r.Int32(), readTag(r).Int64()
	case kindTargetEpoch:
		g.targetEpoch = r.Int32()
	case kindTarget:
		g.targets[k.member] = readPartitions(r).sorted()
	case kindMember:
		g.setProfile(g.ensure(k.member), readProfile(r))
	case kindHolding:
		g.setHolding(g.ensure(k.member), readHolding(r))
	}
	return r.Complete()
}

func (g *consumerGroup) applyTombstone(k key) {
	switch m := g.members[k.member]; {
	case k.kind == kindTargetEpoch:
		g.targetEpoch = 0
	case k.kind == kindTarget:
		delete(g.targets, k.member)
	case m == nil:
	case k.kind == kindHolding:
		g.setHolding(m, holding{})
	case k.kind == kindMember:
		g.setHolding(m, holding{})
		g.setProfile(m, profile{})
		m.session.Stop()
		m.revocation.Stop()
		delete(g.members, m.id)
	}
}

func (g *consumerGroup) ensure(id string) *consumerMember {
	if g.members[id] == nil {
		g.members[id] = &consumerMember{id: id}
		g.setProfile(g.members[id], profile{})
	}
	return g.members[id]
}

func (g *consumerGroup) setProfile(m *consumerMember, p profile) {
	if g.static[m.instance] == m {
		delete(g.static, m.instance)
	}
	if p.instance != "" {
		g.static[p.instance] = m
	}
	wanted := []string{p.regex, "", ""}
	if p.client.Principal != "" { // what an expression comes to depends on who asks
		wanted[1], wanted[2] = p.client.Principal, p.client.Host
	}
	m.profile, m.subscription = p, unique.Make(fmt.Sprintf("%q", slices.Concat(p.topics, wanted)))
	g.resolved.topics = nil
}

func (g *consumerGroup) setHolding(m *consumerMember, h holding) {
	count := func(partitions grants, change int) {
		for p := range partitions {
			if g.holders[p] += change; g.holders[p] == 0 {
				delete(g.holders, p)
			}
		}
	}
	count(m.assigned, -1)
	count(m.revoking, -1)
	m.holding = h
	count(m.assigned, 1)
	count(m.revoking, 1)
}
