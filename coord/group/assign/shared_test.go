package assign_test

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir-mq/weir/coord/group/assign"
)

func TestSharedSpreadsEachTopicOverAllItsSubscribers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members := drawGroup(t, rapid.Bool().Draw(t, "equal"))
		result := assign.Shared(members)
		sizes, loads, readers := map[[16]byte]int32{}, map[[16]byte][]int{}, map[assign.Partition]int{}
		for i, partitions := range result {
			if !slices.IsSortedFunc(partitions, assign.Partition.Compare) || len(slices.Compact(slices.Clone(partitions))) != len(partitions) {
				t.Fatalf("member %d has %v", i, partitions)
			}
			load := map[[16]byte]int{}
			for _, p := range partitions {
				if !may(members[i], p) {
					t.Fatalf("member %d may not have %v", i, p)
				}
				load[p.Topic]++
				readers[p]++
			}
			maps.Copy(sizes, members[i].Subscription.Topics)
			for id := range members[i].Subscription.Topics {
				loads[id] = append(loads[id], load[id])
			}
		}
		for id, size := range sizes {
			var shares []int
			for index := range size {
				shares = append(shares, readers[assign.Partition{Topic: id, Index: index}])
			}
			even := func(counts []int) bool { return slices.Min(counts) >= 1 && slices.Max(counts)-slices.Min(counts) <= 1 }
			if !even(loads[id]) || !even(shares) || min(slices.Max(loads[id]), slices.Max(shares)) > 1 {
				t.Fatalf("the members have %v partitions of a topic, and its partitions have %v members", loads[id], shares)
			}
		}
		for i := range members {
			members[i].Previous = result[i]
		}
		if again := assign.Shared(members); !reflect.DeepEqual(again, result) {
			t.Fatalf("with no change, %v became %v", result, again)
		}
	})
}

func TestSharedMovesNobodyForOneMoreWorker(t *testing.T) {
	sub := &assign.Subscription{Topics: map[[16]byte]int32{topicID(0): 3}}
	members := slices.Repeat([]assign.Member{{Subscription: sub}}, 3)
	for range 50 {
		for i, partitions := range assign.Shared(members) {
			if members[i].Previous != nil && !slices.Equal(partitions, members[i].Previous) {
				t.Fatalf("among %d, member %d went from %v to %v", len(members), i, members[i].Previous, partitions)
			}
			members[i].Previous = partitions
		}
		members = slices.Insert(members, 0, assign.Member{Subscription: sub})
	}
}
