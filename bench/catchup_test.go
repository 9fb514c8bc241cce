package bench

import (
	"slices"
	"testing"

	"github.com/weir-mq/weir/bench/launch"
)

func TestAReassignmentPrefersThePresentLeader(t *testing.T) {
	staying := []*launch.Broker{{ID: 1, Addr: "one"}, {ID: 2, Addr: "two"}}
	moved := topic{leaders: map[string][]int32{"one": {0}, "two": {1}, "three": {2}}}
	for index, want := range [][]int32{{1, 2}, {2, 1}, {1, 2}} {
		if got := moved.leaderFirst(int32(index), staying); !slices.Equal(got, want) {
			t.Errorf("partition %d gets replicas %v, want %v", index, got, want)
		}
	}
}
