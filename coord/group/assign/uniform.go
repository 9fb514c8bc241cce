package assign

import (
	"cmp"
	"math/bits"
	"slices"
	"sort"
)

// Uniform evens out how many partitions the members have, and leaves each what it can of its
// previous ones. In the end no member could take a partition from one that has two more. With
// equal subscriptions the counts so differ by at most one, and as few partitions move as can.
func Uniform(members []Member) [][]Partition {
	b := newBalance(members)
	b.fill(b.keep(members))
	for b.level() {
	}
	result := make([][]Partition, len(members))
	for _, h := range b.byLoad {
		partitions := make([]Partition, 0, h.load)
		for t, indexes := range h.partitions {
			for _, index := range indexes {
				partitions = append(partitions, Partition{b.topics[t].id, index})
			}
		}
		slices.SortFunc(partitions, Partition.Compare)
		result[h.member] = partitions
	}
	return result
}

// A balance is an assignment in the making. Topics go by their place in topics.
type balance struct {
	topics []topic
	number map[[16]byte]int
	byLoad []*holder // ascending, once keep has run
}

type holder struct {
	member       int
	place        int // in byLoad
	load         int
	wants, holds topicSet
	partitions   map[int][]int32 // by topic, those that it had before first
}

func newBalance(members []Member) *balance {
	b := &balance{topics: topicsOf(members), number: map[[16]byte]int{}}
	for t, topic := range b.topics {
		b.number[topic.id] = t
	}
	wants := map[*Subscription]topicSet{}
	for i, m := range members {
		if wants[m.Subscription] == nil {
			wants[m.Subscription] = newTopicSet(len(b.topics))
			for id := range m.Subscription.Topics {
				wants[m.Subscription].add(b.number[id])
			}
		}
		b.byLoad = append(b.byLoad, &holder{member: i, wants: wants[m.Subscription], holds: newTopicSet(len(b.topics)), partitions: map[int][]int32{}})
	}
	return b
}

// keep gives each member those of its previous partitions that it may still have, and returns
// which are taken.
func (b *balance) keep(members []Member) (taken [][]bool) {
	for _, topic := range b.topics {
		taken = append(taken, make([]bool, topic.partitions))
	}
	for i, h := range b.byLoad {
		for _, p := range members[i].Previous {
			if t, known := b.number[p.Topic]; known && h.wants.has(t) && p.Index < b.topics[t].partitions && !taken[t][p.Index] {
				taken[t][p.Index] = true
				h.add(t, p.Index)
			}
		}
	}
	slices.SortStableFunc(b.byLoad, func(x, y *holder) int { return cmp.Compare(x.load, y.load) })
	for place, h := range b.byLoad {
		h.place = place
	}
	return taken
}

// fill gives each partition that is not taken to the subscriber that has the fewest. Topics with
// few subscribers go first, as they leave the least choice.
func (b *balance) fill(taken [][]bool) {
	var open []int
	subscribers := make([]int, len(b.topics))
	for t := range b.topics {
		if slices.Contains(taken[t], false) {
			open = append(open, t)
			for _, h := range b.byLoad {
				if h.wants.has(t) {
					subscribers[t]++
				}
			}
		}
	}
	slices.SortStableFunc(open, func(x, y int) int { return cmp.Compare(subscribers[x], subscribers[y]) })
	for _, t := range open {
		for index, done := range taken[t] {
			if !done {
				b.give(b.byLoad[slices.IndexFunc(b.byLoad, func(h *holder) bool { return h.wants.has(t) })], t, int32(index))
			}
		}
	}
}

// level moves partitions, always from the fullest member that can give one to the emptiest that
// can take it, and says whether it moved any. Each move lowers the sum of the loads' squares, so
// calls come to an end.
func (b *balance) level() (moved bool) {
	stuck := make([]bool, len(b.byLoad))
	for place := len(b.byLoad) - 1; place > 0; {
		switch from := b.byLoad[place]; {
		case !stuck[from.member] && b.shed(from):
			moved, place = true, len(b.byLoad)-1
		default:
			stuck[from.member] = true
			place--
		}
	}
	return moved
}

// shed moves one partition to a member that has at least two fewer, if there is one that wants it.
func (b *balance) shed(from *holder) bool {
	for _, to := range b.byLoad {
		if to.load+2 > from.load {
			break
		}
		if t, found := from.holds.lastShared(to.wants); found {
			b.give(to, t, b.take(from, t))
			return true
		}
	}
	return false
}

// give and take keep byLoad sorted, by first moving the holder to the edge of those with its load.
func (b *balance) give(h *holder, t int, index int32) {
	b.swap(h, b.firstWith(h.load+1)-1)
	h.add(t, index)
}

func (b *balance) take(h *holder, t int) (index int32) {
	b.swap(h, b.firstWith(h.load))
	last := len(h.partitions[t]) - 1
	index, h.partitions[t] = h.partitions[t][last], h.partitions[t][:last]
	if h.load--; last == 0 {
		h.holds.remove(t)
	}
	return index
}

func (b *balance) firstWith(load int) int {
	return sort.Search(len(b.byLoad), func(place int) bool { return b.byLoad[place].load >= load })
}

func (b *balance) swap(h *holder, place int) {
	other := b.byLoad[place]
	b.byLoad[h.place], b.byLoad[place] = other, h
	other.place, h.place = h.place, place
}

func (h *holder) add(t int, index int32) {
	h.partitions[t] = append(h.partitions[t], index)
	h.holds.add(t)
	h.load++
}

// A topicSet has a bit for each topic.
type topicSet []uint64

func newTopicSet(topics int) topicSet { return make(topicSet, topics/64+1) }

func (s topicSet) has(t int) bool { return s[t/64]&(1<<(t%64)) != 0 }
func (s topicSet) add(t int)      { s[t/64] |= 1 << (t % 64) }
func (s topicSet) remove(t int)   { s[t/64] &^= 1 << (t % 64) }

func (s topicSet) lastShared(other topicSet) (t int, found bool) {
	for i, word := range slices.Backward(s) {
		if shared := word & other[i]; shared != 0 {
			return i*64 + bits.Len64(shared) - 1, true
		}
	}
	return 0, false
}
