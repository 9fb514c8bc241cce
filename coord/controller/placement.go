package controller

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/replication/rules"
)

// place chooses the replicas of a topic's partitions from first up to end. Replica j of partition i
// goes to broker start+i+j of the ring, stepping over racks that the partition already has. The start
// comes from the topic's id, so it varies between topics, and added partitions carry on the pattern.
func place(im *meta.Image, id meta.TopicID, first, end, factor int) ([][]int32, error) {
	// Brokers that are down get replicas only if the others are too few.
	ring := brokerRing(im, func(b *meta.Broker) bool { return !b.Fenced && !b.Decommissioned })
	if factor > len(ring) && len(ring) > 0 {
		ring = brokerRing(im, func(b *meta.Broker) bool { return !b.Decommissioned })
	}
	if factor > min(len(ring), rules.MaxReplicas) {
		return nil, refusal.New(kerr.InvalidReplicationFactor, "replication factor %d is more than the %d that the cluster's brokers allow",
			factor, min(len(ring), rules.MaxReplicas))
	}
	start := int(binary.BigEndian.Uint16(id[14:]))
	assignment := make([][]int32, end-first)
	for i := range assignment {
		if i < len(ring) {
			// With few brokers up, a run of the ring may have none of them.
			for skip := 0; !slices.ContainsFunc(assignment[i], im.Live); skip++ {
				assignment[i] = pickReplicas(ring, start+first+i+skip, factor)
			}
		} else {
			assignment[i] = assignment[i-len(ring)]
		}
	}
	return assignment, nil
}

// brokerRing orders the chosen brokers so that racks take turns. Without racks, that is by id.
func brokerRing(im *meta.Image, chosen func(*meta.Broker) bool) []*meta.Broker {
	var ring []*meta.Broker
	turn, inRack := map[int32]int{}, map[string]int{}
	for _, id := range slices.Sorted(maps.Keys(im.Brokers)) {
		if b := im.Brokers[id]; chosen(b) {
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

// pickSpare returns the broker that best joins the given replicas, or nil: one in the rack
// that they use least, and then the one with the fewest replicas.
func pickSpare(im *meta.Image, spares []*meta.Broker, replicas []int32, load map[int32]int) *meta.Broker {
	inRack := map[string]int{}
	for _, id := range replicas {
		inRack[im.Brokers[id].Rack]++
	}
	spares = slices.DeleteFunc(slices.Clone(spares), func(b *meta.Broker) bool { return slices.Contains(replicas, b.ID) })
	if len(spares) == 0 {
		return nil
	}
	return slices.MinFunc(spares, func(a, b *meta.Broker) int {
		return cmp.Or(cmp.Compare(inRack[a.Rack], inRack[b.Rack]), cmp.Compare(load[a.ID], load[b.ID]))
	})
}

// checkAssignment checks a client's choice of replicas for the partitions from first on.
func checkAssignment(im *meta.Image, assignment [][]int32, first, factor int) error {
	for i, replicas := range assignment {
		partition := first + i
		if len(replicas) != factor {
			return refusal.New(kerr.InvalidReplicaAssignment, "partition %d has %d replicas, but the first has %d", partition, len(replicas), factor)
		}
		if err := checkReplicas(im, partition, replicas, nil); err != nil {
			return err
		}
		if !slices.ContainsFunc(replicas, im.Live) {
			return refusal.New(kerr.InvalidReplicaAssignment, "partition %d is assigned to no live broker", partition)
		}
	}
	return nil
}

// checkReplicas checks a client's choice of brokers for a partition that already has the given ones.
func checkReplicas(im *meta.Image, partition int, replicas, has []int32) error {
	if len(replicas) == 0 || len(replicas) > rules.MaxReplicas {
		return refusal.New(kerr.InvalidReplicaAssignment, "partition %d must have from 1 to %d replicas", partition, rules.MaxReplicas)
	}
	for i, id := range replicas {
		switch b := im.Brokers[id]; {
		case b == nil:
			return refusal.New(kerr.InvalidReplicaAssignment, "partition %d is assigned to broker %d, which is not registered", partition, id)
		case b.Decommissioned && !slices.Contains(has, id):
			return refusal.New(kerr.InvalidReplicaAssignment, "partition %d is assigned to broker %d, which is decommissioned", partition, id)
		case slices.Contains(replicas[:i], id):
			return refusal.New(kerr.InvalidReplicaAssignment, "partition %d is assigned to broker %d twice", partition, id)
		}
	}
	return nil
}
