package broker

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// decommissionedTag is a tagged field of Weir's own, far from those that Kafka counts up from 0.
// It holds broker ids of four bytes each. Other clients skip it.
const decommissionedTag = 0x5745

// listPartitionReassignments answers ListPartitionReassignments v0.
//
// Unlike Kafka's, the answer comes from this broker's image, so it needs no controller. It also names
// the decommissioned brokers, for which the protocol has no field: see [Decommissioned].
func (b *Broker) listPartitionReassignments(_ *request, req *kmsg.ListPartitionReassignmentsRequest) *kmsg.ListPartitionReassignmentsResponse {
	asked := map[partitionKey]bool{}
	for _, t := range req.Topics {
		for _, index := range t.Partitions {
			asked[partitionKey{topic: t.Topic, index: index}] = true
		}
	}
	im, resp := b.image(), req.ResponseKind().(*kmsg.ListPartitionReassignmentsResponse)
	for _, t := range topicsByName(im) {
		out := kmsg.ListPartitionReassignmentsResponseTopic{Topic: t.Name}
		for i := range t.Partitions {
			if p := &t.Partitions[i]; p.Reassigning() && (req.Topics == nil || asked[partitionKey{topic: t.Name, index: int32(i)}]) {
				out.Partitions = append(out.Partitions, kmsg.ListPartitionReassignmentsResponseTopicPartition{
					Partition: int32(i), Replicas: p.Replicas, AddingReplicas: p.Adding, RemovingReplicas: p.Removing,
				})
			}
		}
		if len(out.Partitions) > 0 {
			resp.Topics = append(resp.Topics, out)
		}
	}

	var decommissioned []byte
	for _, id := range slices.Sorted(maps.Keys(im.Brokers)) {
		if im.Brokers[id].Decommissioned {
			decommissioned = binary.BigEndian.AppendUint32(decommissioned, uint32(id))
		}
	}
	if decommissioned != nil {
		resp.UnknownTags.Set(decommissionedTag, decommissioned)
	}
	return resp
}

// Decommissioned returns the brokers that a Weir broker's answer names as decommissioned.
func Decommissioned(resp *kmsg.ListPartitionReassignmentsResponse) (ids []int32) {
	resp.UnknownTags.Each(func(tag uint32, value []byte) {
		for ; tag == decommissionedTag && len(value) >= 4; value = value[4:] {
			ids = append(ids, int32(binary.BigEndian.Uint32(value)))
		}
	})
	return ids
}
