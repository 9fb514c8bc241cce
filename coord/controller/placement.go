package controller

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/refusal"
)

// place chooses the replicas of a topic's partitions from first up to end. Replica j of partition i
// goes to broker start+i+j of the ring, stepping over racks that the partition already has. The start
// comes from the topic's id, so it varies between topics, and added partitions carry on the pattern.
func place(im *meta.Image, id meta.TopicID, first, end, factor int) ([][]int32, error) {
	ring := brokerRing(im)
	if factor > len(ring) {
		return nil, refusal.New(kerr.InvalidReplicationFactor, "replication factor %d is more than the number of live brokers, %d", factor, len(ring))
	}
	start := int(binary.BigEndian.Uint16(id[14:]))
	assignment := make([][]int32, end-first)
	for i := range assignment {
		if i < len(ring) {
			assignment[i] = pickReplicas(ring, start+first+i, factor)
		} else {
			assignment[i] = assignment[i-len(ring)]
		}
	}
	return assignment, nil
}

// brokerRing orders the live brokers so that racks take turns. Without racks, that is by id.
func brokerRing(im *meta.Image) []*meta.Broker {
	var ring []*meta.Broker
	turn, inRack := map[int32]int{}, map[string]int{}
	for _, id := range slices.Sorted(maps.Keys(im.Brokers)) {
		if b := im.Brokers[id]; !b.Fenced {
			ring = append(ring, b)
			turn[id] = inRack[b.Rack]
			inRack[b.Rack]++
		}
	}
	slices.SortFunc(ring, func(a, b *meta.Broker) int {
		return cmp.Or(cmp.Compare(turn[a.ID], turn[b.ID]), cmp.Compare(a.Rack, b.Rack))
	})
	return ring
}

// pickReplicas walks the ring from a position. Each lap takes at most one more broker from each rack.
func pickReplicas(ring []*meta.Broker, from, factor int) []int32 {
	replicas := make([]int32, 0, factor)
	inRack := map[string]int{}
	for step := 0; len(replicas) < factor; step++ {
		b, lap := ring[(from+step)%len(ring)], step/len(ring)
		if inRack[b.Rack] <= lap && !slices.Contains(replicas, b.ID) {
			replicas = append(replicas, b.ID)
			inRack[b.Rack]++
		}
	}
	return replicas
}

// checkAssignment checks a client's choice of replicas for the partitions from first on.
func checkAssignment(im *meta.Image, assignment [][]int32, first, factor int) error {
	for i, replicas := range assignment {
		partition := first + i
		if len(replicas) != factor {
			return refusal.New(kerr.InvalidReplicaAssignment, "partition %d has %d replicas, but the first has %d", partition, len(replicas), factor)
		}
		for j, id := range replicas {
			if im.Brokers[id] == nil {
				return refusal.New(kerr.InvalidReplicaAssignment, "partition %d is assigned to broker %d, which is not registered", partition, id)
			}
			if slices.Contains(replicas[:j], id) {
				return refusal.New(kerr.InvalidReplicaAssignment, "partition %d is assigned to broker %d twice", partition, id)
			}
		}
		if !slices.ContainsFunc(replicas, im.Live) {
			return refusal.New(kerr.InvalidReplicaAssignment, "partition %d is assigned to no live broker", partition)
		}
	}
	return nil
}
