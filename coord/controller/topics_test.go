package controller_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
)

// assigned describes a topic by the replicas of each partition.
func assigned(assignment ...[]int32) controller.TopicSpec {
	s := spec("assigned", 0, controller.UseDefault, controller.UseDefault)
	s.Assignment = assignment
	return s
}

func TestPlacementRotatesOverLiveBrokers(t *testing.T) {
	d := cluster(t, "", "", "", "")
	d.Brokers[3] = &meta.Broker{ID: 3, Fenced: true}
	wantPartitions(t, create(t, d, spec("a", 0, 4, 2)), "[{[1 2] [1 2] 1 0 0} {[2 4] [2 4] 2 0 0} {[4 1] [4 1] 4 0 0} {[1 2] [1 2] 1 0 0}]")
	create(t, d, spec("b", 1, 1, 1))
	must(t, controller.CreatePartitions(d, parse(t, nil), "b", 3, nil))
	wantPartitions(t, d.Topic("b"), "[{[2] [2] 2 0 0} {[4] [4] 4 0 0} {[1] [1] 1 0 0}]")
	wantPartitions(t, create(t, d, assigned([]int32{3, 4})), "[{[3 4] [4] 4 0 0}]")
}

func TestPlacementSpreadsOverRacksAndLeaders(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		racks := rapid.SliceOfN(rapid.SampledFrom([]string{"", "a", "b", "c"}), 1, 9).Draw(rt, "racks")
		factor := rapid.IntRange(1, len(racks)).Draw(rt, "factor")
		topic := create(t, cluster(t, racks...), spec("t", rapid.Byte().Draw(rt, "start"), int32(2*len(racks)), int16(factor)))
		rackCount := len(slices.Compact(slices.Sorted(slices.Values(racks))))
		led := map[int32]int{}
		for _, p := range topic.Partitions {
			brokers, used := map[int32]bool{}, map[string]bool{}
			for _, id := range p.Replicas {
				brokers[id], used[racks[id-1]] = true, true
			}
			if led[p.Leader]++; led[p.Leader] > 2 || len(brokers) != factor || len(used) != min(factor, rackCount) {
				rt.Fatalf("bad placement: %v", topic.Partitions)
			}
		}
	})
}

func TestRefusedTopicsChangeNothing(t *testing.T) {
	d, settings := cluster(t, "", "", ""), parse(t, nil)
	d.Brokers[3] = &meta.Broker{ID: 3, Fenced: true}
	create(t, d, spec("a.b", 0, 1, 1))
	huge := spec("huge", 0, 1, 1)
	huge.Settings = config.Values{"cleanup.policy": strings.Repeat("delete,", 5000) + "delete"}
	for want, specs := range map[error][]controller.TopicSpec{
		kerr.TopicAlreadyExists:       {spec("a.b", 1, 1, 1)},
		kerr.InvalidTopicException:    {spec("a_b", 0, 1, 1), spec("../x", 0, 1, 1)},
		kerr.InvalidPartitions:        {spec("x", 0, 0, 1), spec(strings.Repeat("x", 249), 0, 100_001, 1)},
		kerr.InvalidReplicationFactor: {spec("x", 0, 1, 4), spec("x", 0, 0, -2)},
		kerr.PolicyViolation:          {spec("x", 0, math.MaxInt32, 1), spec("x", 0, int32(settings.MaxPartitions), 1)},
		kerr.InvalidConfig:            {huge},
		kerr.InvalidReplicaAssignment: {
			assigned([]int32{}), assigned([]int32{1, 1}), assigned([]int32{9}), assigned([]int32{3}), assigned([]int32{1}, []int32{1, 2}),
		},
	} {
		for _, s := range specs {
			_, err := controller.CreateTopic(d, settings, s)
			wantError(t, err, want)
		}
	}
	if d.TopicCount() != 1 || d.PartitionCount() != 1 {
		t.Errorf("%d topics with %d partitions", d.TopicCount(), d.PartitionCount())
	}
}

func TestRemovalLastsUntilEveryReplicaConfirms(t *testing.T) {
	d := cluster(t, "", "", "")
	topic := create(t, d, assigned([]int32{3}, []int32{1}))
	controller.DeleteTopic(d, topic)
	create(t, d, spec(topic.Name, 1, 1, 1))
	for _, step := range []struct {
		confirms int32
		waiting  []int32
	}{{2, []int32{1, 3}}, {1, []int32{3}}, {1, []int32{3}}} {
		controller.ConfirmRemovals(d, step.confirms, []meta.TopicID{{9}, topic.ID})
		if r := d.Removals[topic.ID]; r == nil || r.Name != topic.Name || !slices.Equal(r.Brokers, step.waiting) {
			t.Fatalf("removal %+v, want it to wait for %v", r, step.waiting)
		}
	}
	controller.ConfirmRemovals(d, 3, []meta.TopicID{topic.ID})
	if len(d.Removals) != 0 || d.Topic(topic.Name) == nil {
		t.Errorf("removals %v, successor %v", d.Removals, d.Topic(topic.Name))
	}
}
