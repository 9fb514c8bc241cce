package controller_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/replication/rules"
)

func TestDamagedReplicaGivesWayOnlyToOthersThatHaveEverything(t *testing.T) {
	const unchanged = ""
	for name, c := range map[string]struct {
		state meta.Partition
		from  int32
		stale bool
		want  string
	}{
		"follower":             {state: meta.Partition{Leader: 1, ISR: []int32{1, 2, 3}}, from: 2, want: "leader 1 of epoch 1, ISR [1 3], doubtful [2], eligible []"},
		"follower out of sync": {state: meta.Partition{Leader: 1, ISR: []int32{1, 3}}, from: 2, want: "leader 1 of epoch 1, ISR [1 3], doubtful [2], eligible []"},
		"last follower":        {state: meta.Partition{Leader: 1, ISR: []int32{1, 2}}, from: 2, want: "leader 1 of epoch 1, ISR [1], doubtful [2], eligible []"},
		"leader":               {state: meta.Partition{Leader: 1, ISR: []int32{1, 3}}, from: 1, want: "leader 3 of epoch 1, ISR [3], doubtful [1], eligible []"},
		"leader of a majority": {state: meta.Partition{Leader: 1, ISR: []int32{1, 3}, Majority: true}, from: 1, want: "leader -1 of epoch 1, ISR [3], doubtful [1], eligible []"},
		"too few to elect": {
			state: meta.Partition{Leader: 1, ISR: []int32{1, 3}, Doubtful: []int32{2}, Majority: true}, from: 1,
			want: "leader 1 of epoch 0, ISR [1 3], doubtful [2], eligible [], successor 3",
		},
		"only one in sync": {state: meta.Partition{Leader: 1, ISR: []int32{1}}, from: 1, want: unchanged},
		"no leader":        {state: meta.Partition{Leader: meta.NoLeader, Eligible: []int32{1}}, from: 1, want: unchanged},
		"no replica":       {state: meta.Partition{Leader: 1, ISR: []int32{1, 2, 3}}, from: 4, want: unchanged},
		"late note":        {state: meta.Partition{Leader: 1, ISR: []int32{1, 2, 3}}, from: 2, stale: true, want: unchanged},
	} {
		d := cluster(t, "", "", "", "")
		id := rules.ID{Topic: create(t, d, spec("t", 0, 1, 3)).ID}
		c.state.Replicas = []int32{1, 2, 3}
		d.PutPartition(id, c.state)
		describe := func() (string, int32) {
			p, _ := d.Partition(id)
			text := fmt.Sprintf("leader %d of epoch %d, ISR %v, doubtful %v, eligible %v", p.Leader, p.LeaderEpoch, p.ISR, p.Doubtful, p.Eligible)
			if p.Successor != nil {
				text += fmt.Sprint(", successor ", *p.Successor)
			}
			return text, p.Version
		}
		before, version := describe()
		if c.stale {
			version--
		}
		controller.Hear(d, controller.Ballots{}, d.Brokers[c.from].Peer(), []rules.Note{{ID: id, Damaged: &version}}, time.Now())
		if c.want == unchanged {
			c.want = before
		}
		if got, _ := describe(); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
