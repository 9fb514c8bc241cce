// Package assign shares the partitions of topics out among the members of a group.
//
// An assignor returns each member's partitions, sorted, in the order of the members. Every
// partition of a subscribed topic goes to exactly one of its subscribers, or under Shared to at least
// one. The result depends on the input alone, which is left as it is.
package assign

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
)

// A Partition is one partition of a topic.
type Partition struct {
	Topic [16]byte
	Index int32
}

// Compare orders partitions by topic and index.
func (p Partition) Compare(q Partition) int {
	return cmp.Or(bytes.Compare(p.Topic[:], q.Topic[:]), cmp.Compare(p.Index, q.Index))
}

// A Subscription is a set of topics. Members that have the same should share one, which saves work.
type Subscription struct {
	Topics map[[16]byte]int32 // the number of partitions, by id
}

// A Member is what an assignor knows of one member.
type Member struct {
	Subscription *Subscription
	Previous     []Partition // its last assignment, sorted
}

type topic struct {
	id         [16]byte
	partitions int32
}

// topicsOf returns the topics that any member subscribes to, in the order of their ids.
func topicsOf(members []Member) (topics []topic) {
	sizes, seen := map[[16]byte]int32{}, map[*Subscription]bool{}
	for _, m := range members {
		if !seen[m.Subscription] {
			seen[m.Subscription] = true
			maps.Copy(sizes, m.Subscription.Topics)
		}
	}
	for id, partitions := range sizes {
		topics = append(topics, topic{id, partitions})
	}
	slices.SortFunc(topics, func(a, b topic) int { return bytes.Compare(a.id[:], b.id[:]) })
	return topics
}

// subscribersOf returns the places of the members that subscribe to a topic.
func subscribersOf(members []Member, t topic) (places []int) {
	for i, m := range members {
		if _, subscribes := m.Subscription.Topics[t.id]; subscribes {
			places = append(places, i)
		}
	}
	return places
}

// Range cuts each topic into runs, one for each subscriber in order. Members with the same
// subscription so get the same partitions of topics of equal size, as joins need.
func Range(members []Member) [][]Partition {
	result := make([][]Partition, len(members))
	for _, t := range topicsOf(members) {
		subscribers, next := subscribersOf(members, t), int32(0)
		for rank, i := range subscribers {
			left := int32(len(subscribers) - rank)
			for range (t.partitions - next + left - 1) / left {
				result[i] = append(result[i], Partition{t.id, next})
				next++
			}
		}
	}
	return result
}
