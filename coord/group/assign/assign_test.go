package assign_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir-mq/weir/coord/group/assign"
)

func topicID(n int) [16]byte { return [16]byte{byte(n >> 8), byte(n)} }

// drawGroup returns members with what they had of an earlier group, whose topics were others.
func drawGroup(t *rapid.T, equal bool) []assign.Member {
	sizes := rapid.SliceOfN(rapid.Int32Range(1, 20), 1, 70).Draw(t, "sizes")
	members := make([]assign.Member, rapid.IntRange(1, 12).Draw(t, "members"))
	for i := range members {
		if members[i].Subscription = members[0].Subscription; i == 0 || !equal {
			members[i].Subscription = &assign.Subscription{Topics: map[[16]byte]int32{}}
			for _, n := range rapid.SliceOf(rapid.IntRange(0, len(sizes)-1)).Draw(t, "topics") {
				members[i].Subscription.Topics[topicID(n)] = sizes[n]
			}
		}
	}
	for n, size := range append(sizes, 3) {
		for index := range size + 1 {
			if i := rapid.IntRange(0, len(members)).Draw(t, "owner"); i < len(members) {
				members[i].Previous = append(members[i].Previous, assign.Partition{Topic: topicID(n), Index: index})
			}
		}
	}
	return members
}

func may(m assign.Member, p assign.Partition) bool { return p.Index < m.Subscription.Topics[p.Topic] }

func wantComplete(t *rapid.T, members []assign.Member, result [][]assign.Partition) {
	given := map[assign.Partition]bool{}
	for i, partitions := range result {
		if !slices.IsSortedFunc(partitions, assign.Partition.Compare) {
			t.Fatalf("member %d's partitions are not sorted", i)
		}
		for _, p := range partitions {
			if given[p] || !may(members[i], p) {
				t.Fatalf("member %d may not have %v", i, p)
			}
			given[p] = true
		}
	}
	for _, m := range members {
		for id, size := range m.Subscription.Topics {
			for index := range size {
				if !given[assign.Partition{Topic: id, Index: index}] {
					t.Fatalf("nobody has partition %d of %v", index, id)
				}
			}
		}
	}
}

func TestUniformIsCompleteBalancedAndAtRest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members := drawGroup(t, rapid.Bool().Draw(t, "equal"))
		result := assign.Uniform(members)
		wantComplete(t, members, result)
		if !reflect.DeepEqual(assign.Uniform(members), result) {
			t.Fatal("the same input gave another result")
		}
		for i, m := range members {
			for j, theirs := range result {
				if len(theirs) > len(result[i])+1 && slices.ContainsFunc(theirs, func(p assign.Partition) bool { return may(m, p) }) {
					t.Fatalf("member %d has %d, and could take one of member %d's %d", i, len(result[i]), j, len(theirs))
				}
			}
			members[i].Previous = result[i]
		}
		if !reflect.DeepEqual(assign.Uniform(members), result) {
			t.Fatal("partitions moved though nothing had changed")
		}
	})
}

func TestUniformMovesTheFewestForEqualSubscriptions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members := drawGroup(t, true)
		total, kept, had := 0, 0, make([]int, len(members))
		for i, partitions := range assign.Uniform(members) {
			total += len(partitions)
			for _, p := range members[i].Previous {
				if may(members[i], p) {
					had[i]++
				}
				if slices.Contains(partitions, p) {
					kept++
				}
			}
		}
		// At best, the larger shares go to those that had the most.
		best, share, larger := 0, total/len(members), total%len(members)
		for _, n := range had {
			if best += min(n, share); n > share && larger > 0 {
				best, larger = best+1, larger-1
			}
		}
		if kept != best {
			t.Fatalf("%d partitions stayed, and %d could have", kept, best)
		}
	})
}

func TestRangeGivesRunsInTheOrderOfTheMembers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members := drawGroup(t, rapid.Bool().Draw(t, "equal"))
		result := assign.Range(members)
		wantComplete(t, members, result)
		next, runs := map[[16]byte]int32{}, map[[16]byte][]int32{}
		for i, partitions := range result {
			for id := range members[i].Subscription.Topics {
				runs[id] = append(runs[id], 0)
			}
			for _, p := range partitions {
				if p.Index != next[p.Topic] {
					t.Fatalf("member %d has %v out of turn", i, p)
				}
				next[p.Topic]++
				runs[p.Topic][len(runs[p.Topic])-1]++
			}
		}
		for id, lengths := range runs {
			if slices.Reverse(lengths); !slices.IsSorted(lengths) || lengths[len(lengths)-1] > lengths[0]+1 {
				t.Fatalf("topic %v is cut into %v, from the last", id, lengths)
			}
		}
	})
}

// BenchmarkUniform shares 10,000 partitions of 100 topics among 1,000 members.
func BenchmarkUniform(b *testing.B) {
	for _, kinds := range []int{1, 50} {
		members := make([]assign.Member, 1000)
		for i := range members {
			if members[i].Subscription = members[i%kinds].Subscription; i < kinds {
				members[i].Subscription = &assign.Subscription{Topics: map[[16]byte]int32{}}
				for n := i; n < min(100, i+200/kinds+50); n++ {
					members[i].Subscription.Topics[topicID(n)] = 100
				}
			}
		}
		for _, before := range []int{0, 1, 999} {
			for i, partitions := range assign.Uniform(members[:before]) {
				members[i].Previous = partitions
			}
			b.Run(fmt.Sprintf("subscriptions=%d/from=%d", kinds, before), func(b *testing.B) {
				for b.Loop() {
					assign.Uniform(members)
				}
			})
		}
	}
}
