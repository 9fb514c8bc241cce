package assign

import (
	"cmp"
	"slices"
)

// Shared is for members that may read one partition together. Every subscriber of a topic gets a part
// of it, so that all of them work on whichever topic has a backlog. Where a topic has more subscribers
// than partitions, each has one partition, and otherwise each partition has one of them. The larger
// side is spread evenly, and members keep what they can of their previous partitions.
func Shared(members []Member) [][]Partition {
	result := make([][]Partition, len(members))
	for _, t := range topicsOf(members) {
		subscribers := subscribersOf(members, t)
		// The partitions that are left over go to the first, so those are the members with the fewest so far.
		slices.SortStableFunc(subscribers, func(a, b int) int { return cmp.Compare(len(result[a]), len(result[b])) })
		pairs := max(len(subscribers), int(t.partitions))
		readers, partitions := newQuotas(pairs, len(subscribers)), newQuotas(pairs, int(t.partitions))
		pair := func(rank, index int) {
			readers.take(rank)
			partitions.take(index)
			result[subscribers[rank]] = append(result[subscribers[rank]], Partition{t.id, int32(index)})
		}
		for rank, i := range subscribers {
			previous := members[i].Previous
			first, _ := slices.BinarySearchFunc(previous, Partition{Topic: t.id}, Partition.Compare)
			for _, p := range previous[first:] {
				if p.Topic != t.id || p.Index >= t.partitions || !readers.open(rank) {
					break
				}
				if partitions.open(int(p.Index)) {
					pair(rank, int(p.Index))
				}
			}
		}
		for rank, index := 0, 0; rank < len(subscribers); {
			switch {
			case !readers.open(rank):
				rank++
			case !partitions.open(index):
				index++
			default:
				pair(rank, index)
			}
		}
	}
	for _, partitions := range result {
		slices.SortFunc(partitions, Partition.Compare)
	}
	return result
}

// quotas spread a total over takers, so that their counts differ by at most one.
type quotas struct {
	taken []int
	each  int
	spare int // how many takers may yet have one more than each
}

func newQuotas(total, takers int) *quotas {
	return &quotas{make([]int, takers), total / takers, total % takers}
}

func (q *quotas) open(taker int) bool {
	return q.taken[taker] < q.each || q.taken[taker] == q.each && q.spare > 0
}

func (q *quotas) take(taker int) {
	if q.taken[taker]++; q.taken[taker] > q.each {
		q.spare--
	}
}
