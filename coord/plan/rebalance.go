package plan

import (
	"cmp"
	"slices"
)

// Rebalance evens out the replicas, and then the preferred leaders, over the open brokers. No
// partition's spread over racks gets worse. Stuck partitions, and replicas on brokers that are not
// open, stay as they are. With none of those and no racks, it copies as few replicas as can be.
func Rebalance(c Cluster) []Move {
	l := newLayout(c)
	for l.spreadReplicas() {
	}
	l.spreadLeaders()
	return l.moves()
}

// A route is a way from one broker to another.
type route struct{ from, to int32 }

// spreadReplicas hands replicas from fuller to emptier brokers, and says whether it moved any. It
// tries each replica once on each route, so a move may open the way for another that it has passed.
func (l *layout) spreadReplicas() (moved bool) {
	offers, tried := l.offers(), map[route]int{}
	shift := func(r route) bool {
		for _, i := range offers[r.from][tried[r]:] {
			if tried[r]++; l.moveReplica(l.replicas[i], r) {
				return true
			}
		}
		return false
	}
	for slices.ContainsFunc(l.downhill(), shift) {
		moved = true
	}
	return moved
}

// downhill returns the routes on which a move makes the loads more even, from the fullest broker and
// to the emptiest first.
func (l *layout) downhill() (routes []route) {
	brokers := sortedBy(l.open, l.load)
	for _, from := range slices.Backward(brokers) {
		for _, to := range brokers {
			if l.load[from]-l.load[to] > 1 {
				routes = append(routes, route{from, to})
			}
		}
	}
	return routes
}

// offers lists the partitions that each broker could give up. Topics take turns in proportion to
// their share, so that a new broker gets some of each rather than all of one.
func (l *layout) offers() map[int32][]int {
	type holding struct {
		broker int32
		topic  string
	}
	offers, held, rank := map[int32][]int{}, map[holding]float64{}, map[int32]map[int]float64{}
	for _, id := range l.open {
		rank[id] = map[int]float64{}
	}
	for i, p := range l.start {
		for _, id := range l.replicas[i] {
			if rank[id] != nil && !p.Stuck {
				offers[id] = append(offers[id], i)
				rank[id][i] = held[holding{id, p.Topic}] + 0.5
				held[holding{id, p.Topic}]++
			}
		}
	}
	for id, partitions := range offers {
		for _, i := range partitions {
			rank[id][i] /= held[holding{id, l.start[i].Topic}]
		}
		offers[id] = sortedBy(partitions, rank[id])
	}
	return offers
}

// moveReplica sends one of the replicas along a route, unless that would crowd a broker or a rack.
func (l *layout) moveReplica(replicas []int32, r route) bool {
	place := slices.Index(replicas, r.from)
	crowds := l.rack[r.from] != l.rack[r.to] && l.rackmates(replicas, r.to) >= l.rackmates(replicas, r.from)
	if place < 0 || crowds || slices.Contains(replicas, r.to) {
		return false
	}
	replicas[place] = r.to
	l.load[r.from]--
	l.load[r.to]++
	return true
}

// spreadLeaders reorders replicas, which copies nothing, until the preferred leaders are as even as
// the replicas' places allow.
func (l *layout) spreadLeaders() {
	s := leadership{layout: l, leads: map[int32]int{}, passable: map[route][]int{}}
	for i := range l.replicas {
		s.enter(i)
	}
	for relieved := true; relieved; {
		brokers := sortedBy(l.open, s.leads)
		slices.Reverse(brokers)
		relieved = slices.ContainsFunc(brokers, s.relieve)
	}
}

// leadership tracks the preferred leaders of a layout.
type leadership struct {
	*layout
	leads map[int32]int
	// passable has the partitions that one broker leads and another could. Those that have changed
	// leader since are dropped as they are met.
	passable map[route][]int
}

func (s leadership) enter(i int) {
	leader := s.replicas[i][0]
	if s.leads[leader]++; s.start[i].Stuck {
		return
	}
	for _, follower := range s.replicas[i][1:] {
		r := route{leader, follower}
		s.passable[r] = append(s.passable[r], i)
	}
}

func (s leadership) canPass(r route) bool {
	for len(s.passable[r]) > 0 && s.replicas[s.passable[r][0]][0] != r.from {
		s.passable[r] = s.passable[r][1:]
	}
	return len(s.passable[r]) > 0
}

// relieve takes one leadership from a broker and gives one to a broker that has at least two fewer.
// The two may share no partition, so it looks for the shortest chain of brokers between them.
func (s leadership) relieve(busy int32) bool {
	emptiestFirst := sortedBy(s.open, s.leads)
	previous := map[int32]int32{busy: busy}
	for queue := []int32{busy}; len(queue) > 0; queue = queue[1:] {
		for _, to := range emptiestFirst {
			if _, seen := previous[to]; seen || !s.canPass(route{queue[0], to}) {
				continue
			}
			previous[to], queue = queue[0], append(queue, to)
			if s.leads[busy]-s.leads[to] > 1 {
				for ; to != busy; to = previous[to] {
					s.pass(route{previous[to], to})
				}
				return true
			}
		}
	}
	return false
}

func (s leadership) pass(r route) {
	i := s.passable[r][0]
	replicas := s.replicas[i]
	replicas[slices.Index(replicas, r.to)], replicas[0] = r.from, r.to
	s.leads[r.from]--
	s.enter(i)
}

// sortedBy returns the keys in rising order of their values, and otherwise as they were.
func sortedBy[K comparable, V cmp.Ordered](keys []K, values map[K]V) []K {
	return slices.SortedStableFunc(slices.Values(keys), func(a, b K) int { return cmp.Compare(values[a], values[b]) })
}
