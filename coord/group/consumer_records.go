package group

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/group/assign"
	"github.com/weir-mq/weir/coord/machine"
)

// The values below are version 0 of Kafka's ConsumerGroup and ShareGroup records, which kmsg lacks.
// All use the flexible encoding, in which each structure ends with its tagged fields.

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

func (p groupType) epochRecord(group string, epoch int32, topicsHash int64) machine.Record {
	b, hash := kbin.AppendInt32(newValue(), epoch), kbin.AppendInt64(nil, topicsHash)
	if p == shareProtocol { // a field of its own there, and a tag here
		b, hash = append(b, hash...), nil
	}
	return p.key(kindGroupEpoch, group, "").with(appendTag(b, hash))
}

func (p groupType) readEpoch(r *kbin.Reader) (epoch int32, topicsHash int64) {
	if p == shareProtocol {
		return r.Int32(), r.Int64()
	}
	return r.Int32(), readTag(r).Int64()
}

func (p groupType) targetEpochRecord(group string, epoch int32) machine.Record {
	return p.key(kindTargetEpoch, group, "").with(appendTag(kbin.AppendInt32(newValue(), epoch), nil))
}

func (g *consumerGroup) key(k kind, member string) key { return g.protocol.key(k, g.id, member) }

func encodeTarget(target []assign.Partition) []byte {
	return appendTag(appendPartitions(newValue(), target, nil), nil)
}

// principalTag is a field that Kafka's record of a member lacks, and that its readers skip.
const principalTag = 100

func (p profile) encode(as groupType) []byte {
	b := newValue()
	if as != shareProtocol {
		b = kbin.AppendCompactNullableString(b, nullable(p.instance))
	}
	b = kbin.AppendCompactNullableString(b, nullable(p.rack))
	b = kbin.AppendCompactString(kbin.AppendCompactString(b, p.client.ID), p.client.Host)
	b = kbin.AppendCompactArrayLen(b, len(p.topics))
	for _, topic := range p.topics {
		b = kbin.AppendCompactString(b, topic)
	}
	if as == shareProtocol {
		return appendTag(b, nil)
	}
	b = kbin.AppendInt32(kbin.AppendCompactString(b, p.regex), p.rebalanceTimeoutMs)
	b = kbin.AppendCompactNullableString(b, nullable(p.assignor))
	if p.regex == "" || p.client.Principal == "" {
		return appendTag(b, nil)
	}
	return append(kbin.AppendUvarint(append(b, 1, principalTag), uint32(len(p.client.Principal))), p.client.Principal...)
}

func readProfile(r *kbin.Reader, as groupType) (p profile) {
	if as != shareProtocol {
		p.instance = text(r.CompactNullableString())
	}
	p.rack = text(r.CompactNullableString())
	p.client = Client{ID: r.CompactString(), Host: r.CompactString()}
	for range r.CompactArrayLen() {
		p.topics = append(p.topics, r.CompactString())
	}
	if as == shareProtocol {
		return p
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

func (h holding) encode(as groupType) []byte {
	b := kbin.AppendInt8(kbin.AppendInt32(kbin.AppendInt32(newValue(), h.epoch), h.previousEpoch), int8(h.progress))
	if as == shareProtocol {
		return appendTag(appendPartitions(b, h.assigned.sorted(), nil), nil)
	}
	b = appendPartitions(b, h.assigned.sorted(), h.assigned)
	return appendTag(appendPartitions(b, h.revoking.sorted(), h.revoking), nil)
}

func readHolding(r *kbin.Reader, as groupType) holding {
	h := holding{r.Int32(), r.Int32(), progress(r.Int8()), readPartitions(r), nil}
	if as != shareProtocol {
		h.revoking = readPartitions(r)
	}
	return h
}
