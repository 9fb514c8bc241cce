package plan_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir-mq/weir/coord/plan"
)

// drawCluster makes a cluster whose broker ids are their positions. A plain one has no racks, no
// closed broker, nothing stuck, and one replication factor.
func drawCluster(t *rapid.T, plain bool) (c plan.Cluster) {
	var ids []int32
	for id := range rapid.Int32Range(1, 8).Draw(t, "brokers") {
		b := plan.Broker{ID: id, Open: true}
		if !plain {
			b.Rack, b.Open = rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "rack"), rapid.IntRange(0, 4).Draw(t, "open") < 4
		}
		c.Brokers, ids = append(c.Brokers, b), append(ids, id)
	}
	ids = ids[:rapid.IntRange(1, len(ids)).Draw(t, "brokers in use")]
	factors := rapid.IntRange(1, min(4, len(ids)))
	factor := factors.Draw(t, "factor")
	for i := range rapid.Int32Range(0, 60).Draw(t, "partitions") {
		p := plan.Partition{Topic: fmt.Sprint("t", i%3), Index: i}
		if !plain {
			factor, p.Stuck = factors.Draw(t, "factor"), rapid.IntRange(0, 99).Draw(t, "stuck") == 99
		}
		p.Replicas = rapid.Permutation(ids).Draw(t, "replicas")[:factor]
		c.Partitions = append(c.Partitions, p)
	}
	return c
}

// carryOut checks what holds for every plan, and returns the cluster after it.
func carryOut(t *rapid.T, c plan.Cluster, moves []plan.Move) plan.Cluster {
	c.Partitions = slices.Clone(c.Partitions)
	for _, m := range moves {
		p := &c.Partitions[m.Partition]
		if p.Stuck || !slices.Equal(m.From, p.Replicas) || slices.Equal(m.From, m.To) {
			t.Fatalf("%v is no move for %v", m, *p)
		}
		for i, id := range m.To {
			if slices.Contains(m.To[:i], id) || !c.Brokers[id].Open && !slices.Contains(m.From, id) {
				t.Fatalf("%v may not use broker %d", m, id)
			}
		}
		p.Replicas = m.To
	}
	return c
}

// counts returns how many replicas, and how many preferred leaders, each broker has.
func counts(c plan.Cluster) (replicas, leaders []int) {
	replicas, leaders = make([]int, len(c.Brokers)), make([]int, len(c.Brokers))
	for _, p := range c.Partitions {
		leaders[p.Replicas[0]]++
		for _, id := range p.Replicas {
			replicas[id]++
		}
	}
	return replicas, leaders
}

// spread returns how many racks the replicas are in, and the most that are in one.
func spread(c plan.Cluster, replicas []int32) (racks, most int) {
	inRack := map[string]int{}
	for _, id := range replicas {
		inRack[c.Brokers[id].Rack]++
	}
	return len(inRack), slices.Max(slices.Collect(maps.Values(inRack)))
}

func TestRebalanceIsEvenWithTheFewestCopies(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawCluster(t, true)
		moves := plan.Rebalance(c)
		replicas, leaders := counts(carryOut(t, c, moves))
		if slices.Max(replicas)-slices.Min(replicas) > 1 || slices.Max(leaders)-slices.Min(leaders) > 1 {
			t.Fatalf("replicas %v and leaders %v are not even", replicas, leaders)
		}
		before, _ := counts(c)
		slices.Sort(before)
		slices.Sort(replicas)
		var copies, needed int
		for i := range before {
			needed += max(replicas[i]-before[i], 0)
		}
		for _, m := range moves {
			copies += m.Copies()
		}
		if copies != needed {
			t.Fatalf("%d copies from %v, where %d would do", copies, before, needed)
		}
	})
}

func TestRebalanceKeepsRacksAndSettles(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawCluster(t, false)
		moves := plan.Rebalance(c)
		after := carryOut(t, c, moves)
		for _, m := range moves {
			racksBefore, mostBefore := spread(c, m.From)
			if racks, most := spread(c, m.To); racks < racksBefore || most > mostBefore || len(m.To) != len(m.From) {
				t.Fatalf("%v is worse spread, or another size", m)
			}
		}
		if again := plan.Rebalance(c); !reflect.DeepEqual(again, moves) {
			t.Fatalf("the same cluster gave %v, then %v", moves, again)
		}
		if more := plan.Rebalance(after); len(more) > 0 {
			t.Fatalf("a second rebalance wants %v", more)
		}
	})
}

func TestANewBrokerGetsSomeOfEachTopic(t *testing.T) {
	c := plan.Cluster{Brokers: []plan.Broker{{ID: 0, Open: true}, {ID: 1, Open: true}}}
	for topic, size := range map[string]int32{"large": 40, "small": 10} {
		for i := range size {
			c.Partitions = append(c.Partitions, plan.Partition{Topic: topic, Index: i, Replicas: []int32{0}})
		}
	}
	moved := map[string]int{}
	for _, m := range plan.Rebalance(c) {
		moved[m.Topic]++
	}
	if !maps.Equal(moved, map[string]int{"large": 20, "small": 5}) {
		t.Errorf("moved %v, want half of each", moved)
	}
}

// couldHave counts the brokers, other than one, that could hold the partition.
func couldHave(c plan.Cluster, p plan.Partition, except int32) (n int) {
	for _, b := range c.Brokers {
		if b.ID != except && (b.Open || slices.Contains(p.Replicas, b.ID)) {
			n++
		}
	}
	return n
}

func TestDrainEmptiesOneBroker(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawCluster(t, false)
		gone := rapid.SampledFrom(c.Brokers).Draw(t, "gone").ID
		impossible := couldHave(c, plan.Partition{}, gone) == 0 || slices.ContainsFunc(c.Partitions, func(p plan.Partition) bool {
			return slices.Contains(p.Replicas, gone) && (p.Stuck || couldHave(c, p, gone) < len(p.Replicas))
		})
		moves, err := plan.Drain(c, gone)
		if (err != nil) != impossible {
			t.Fatalf("impossible is %t, but the error is %v", impossible, err)
		}
		before, _ := counts(c)
		if after, _ := counts(carryOut(t, c, moves)); err == nil && (after[gone] > 0 || len(moves) != before[gone]) {
			t.Fatalf("%d moves took the broker from %d to %d replicas", len(moves), before[gone], after[gone])
		}
		if slices.ContainsFunc(moves, func(m plan.Move) bool { return m.Copies() != 1 || len(m.To) != len(m.From) }) {
			t.Fatalf("%v do more than replace one replica each", moves)
		}
	})
}

func TestResizeOnlyAddsOrDrops(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, factor := drawCluster(t, false), rapid.IntRange(1, 4).Draw(t, "new factor")
		impossible := slices.ContainsFunc(c.Partitions, func(p plan.Partition) bool {
			return p.Topic == "t0" && len(p.Replicas) != factor && (p.Stuck || couldHave(c, p, -1) < factor)
		})
		moves, err := plan.Resize(c, "t0", factor)
		if (err != nil) != impossible {
			t.Fatalf("impossible is %t, but the error is %v", impossible, err)
		}
		for _, p := range carryOut(t, c, moves).Partitions {
			if err == nil && p.Topic == "t0" && len(p.Replicas) != factor {
				t.Fatalf("%v does not have %d replicas", p, factor)
			}
		}
		for _, m := range moves {
			if m.Topic != "t0" || m.Copies() != max(factor-len(m.From), 0) || c.Brokers[m.From[0]].Open && m.To[0] != m.From[0] {
				t.Fatalf("%v does more than it must", m)
			}
		}
	})
}

func TestResizeSpreadsOverRacks(t *testing.T) {
	c := plan.Cluster{
		Brokers: []plan.Broker{{ID: 0, Rack: "a", Open: true}, {ID: 1, Rack: "a", Open: true}, {ID: 2, Rack: "b", Open: true}},
		Partitions: []plan.Partition{
			{Topic: "t", Replicas: []int32{0}}, {Topic: "t", Index: 1, Replicas: []int32{0, 2, 1}}, {Topic: "other", Replicas: []int32{2}},
		},
	}
	want := "[{t 0 [0] [0 2]} {t 1 [0 2 1] [0 2]}] <nil>"
	if got := fmt.Sprint(plan.Resize(c, "t", 2)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
