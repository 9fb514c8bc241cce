// Package plan works out which replicas to move, for the commands that reshape a cluster.
//
// Its functions are pure: they change none of their input, and the same input gives the same plan.
// They weigh every replica the same, whatever its size. No plan puts a replica on a broker that is
// not open.
package plan

import (
	"cmp"
	"fmt"
	"slices"
)

// A Cluster is what a plan starts from.
type Cluster struct {
	Brokers    []Broker
	Partitions []Partition
}

// A Broker is a place for replicas.
type Broker struct {
	ID   int32
	Rack string
	// Open says that it may be given replicas: it is live, and not decommissioned.
	Open bool
}

// A Partition lists its replicas, the preferred leader first.
type Partition struct {
	Topic    string
	Index    int32
	Replicas []int32
	// Stuck says that a move could not finish now, as too few of its replicas are up.
	Stuck bool
}

// A Move gives a partition other replicas, or the same in another order.
type Move struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	From      []int32 `json:"from"`
	To        []int32 `json:"to"`
}

// Copies returns how many replicas the move has to build.
func (m Move) Copies() (n int) {
	for _, id := range m.To {
		if !slices.Contains(m.From, id) {
			n++
		}
	}
	return n
}

// Drain replaces every replica on a broker.
func Drain(c Cluster, broker int32) ([]Move, error) {
	l := newLayout(c)
	if l.open = slices.DeleteFunc(l.open, func(id int32) bool { return id == broker }); len(l.open) == 0 {
		return nil, fmt.Errorf("broker %d is the only one that can hold replicas: add another first", broker)
	}
	for i, p := range c.Partitions {
		place := slices.Index(p.Replicas, broker)
		if place < 0 {
			continue
		}
		if p.Stuck {
			return nil, stuck(p)
		}
		others := slices.Delete(l.replicas[i], place, place+1)
		spare, ok := l.takeSpare(others)
		if !ok {
			return nil, fmt.Errorf("topic %s has %d replicas, and no live broker is left to take one over: add a broker, or lower its replication factor",
				p.Topic, len(p.Replicas))
		}
		l.replicas[i] = slices.Insert(others, place, spare)
	}
	return l.moves(), nil
}

// Resize gives each of a topic's partitions the given number of replicas, at least one. It only adds
// or only drops, and keeps the preferred leader if that is open.
func Resize(c Cluster, topic string, factor int) ([]Move, error) {
	l := newLayout(c)
	for i, p := range c.Partitions {
		if p.Topic != topic || len(p.Replicas) == factor {
			continue
		}
		if p.Stuck {
			return nil, stuck(p)
		}
		for len(l.replicas[i]) < factor {
			spare, ok := l.takeSpare(l.replicas[i])
			if !ok {
				return nil, fmt.Errorf("%d replicas need as many brokers, and %d are live and not decommissioned", factor, len(l.open))
			}
			l.replicas[i] = append(l.replicas[i], spare)
		}
		for len(l.replicas[i]) > factor {
			l.replicas[i] = l.dropOne(l.replicas[i])
		}
	}
	return l.moves(), nil
}

func stuck(p Partition) error {
	return fmt.Errorf("partition %s-%d cannot move while so few of its replicas are up: bring one back, or delete the topic", p.Topic, p.Index)
}

// A layout is a cluster as planned so far.
type layout struct {
	start    []Partition
	replicas [][]int32 // by position in start
	open     []int32
	rack     map[int32]string
	load     map[int32]int // replicas on each broker
}

func newLayout(c Cluster) *layout {
	l := &layout{start: c.Partitions, rack: map[int32]string{}, load: map[int32]int{}}
	for _, b := range c.Brokers {
		if l.rack[b.ID] = b.Rack; b.Open {
			l.open = append(l.open, b.ID)
		}
	}
	for _, p := range c.Partitions {
		l.replicas = append(l.replicas, slices.Clone(p.Replicas))
		for _, id := range p.Replicas {
			l.load[id]++
		}
	}
	return l
}

func (l *layout) moves() (moves []Move) {
	for i, p := range l.start {
		if !slices.Equal(p.Replicas, l.replicas[i]) {
			moves = append(moves, Move{p.Topic, p.Index, p.Replicas, l.replicas[i]})
		}
	}
	return moves
}

// rackmates counts the replicas in a broker's rack.
func (l *layout) rackmates(replicas []int32, broker int32) (n int) {
	for _, id := range replicas {
		if l.rack[id] == l.rack[broker] {
			n++
		}
	}
	return n
}

// bySuitability orders brokers by how few of the replicas share their rack, and then by load.
func (l *layout) bySuitability(replicas []int32) func(a, b int32) int {
	return func(a, b int32) int {
		return cmp.Or(cmp.Compare(l.rackmates(replicas, a), l.rackmates(replicas, b)), cmp.Compare(l.load[a], l.load[b]))
	}
}

// takeSpare picks the open broker that best joins the replicas, and counts one more on it.
func (l *layout) takeSpare(replicas []int32) (id int32, ok bool) {
	spares := slices.DeleteFunc(slices.Clone(l.open), func(id int32) bool { return slices.Contains(replicas, id) })
	if len(spares) == 0 {
		return 0, false
	}
	id = slices.MinFunc(spares, l.bySuitability(replicas))
	l.load[id]++
	return id, true
}

// dropOne takes out a replica that is not on an open broker, or else the least suitable follower.
func (l *layout) dropOne(replicas []int32) []int32 {
	place := slices.IndexFunc(replicas, func(id int32) bool { return !slices.Contains(l.open, id) })
	if place < 0 {
		place = slices.Index(replicas, slices.MaxFunc(replicas[1:], l.bySuitability(replicas)))
	}
	l.load[replicas[place]]--
	return slices.Delete(replicas, place, place+1)
}
