package share

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/replication"
)

func (r *rig) want(o operation, want error) outcome {
	r.Helper()
	a, err := r.send(&message{Operations: []operation{o}})
	if err != nil || !errors.Is(a.Outcomes[0].Failure.Err(), want) {
		r.Fatalf("got %+v and %v, want %v", a.Outcomes, err, want)
	}
	return a.Outcomes[0]
}

func opening(leaderEpoch int64) operation {
	return operation{Partition: orders, Open: true, Start: new(int64(3)), Claim: claim{LeaderEpoch: leaderEpoch}}
}

func saving(c claim, sequence int64, p pages) operation {
	c.Sequence = sequence
	return operation{Partition: orders, Claim: c, Pages: p}
}

func TestStoreFencesOldLeadersOldClaimsAndLateSaves(t *testing.T) {
	r, later := newRig(t, nil), newWindow(9).encode()
	old := r.want(opening(4), nil).Claim
	current := r.want(opening(5), nil).Claim
	r.want(saving(current, 2, newWindow(8).encode()), nil)
	for range 2 {
		r.want(opening(4), kerr.NotLeaderForPartition)
		r.want(saving(old, 3, later), kerr.FencedStateEpoch)
		r.want(saving(current, 1, later), kerr.FencedStateEpoch)
		r.want(saving(current, 3, nil), nil)
		r.reload()
	}
	for _, m := range []*message{{Starts: []start{{orders, 1}}}, {Delete: true}} {
		if _, err := r.send(m); err != nil {
			t.Fatal(err)
		}
		r.want(saving(current, 4, later), kerr.FencedStateEpoch)
		next := r.want(opening(5), nil).Claim
		r.want(saving(current, 4, later), kerr.FencedStateEpoch)
		current = next
	}
}

func TestStoreKeepsAWindowThatGrowsAndShrinksThroughCompaction(t *testing.T) {
	r := newRig(t, nil)
	for _, spans := range []int64{1000, 300, 2, 500, 0} {
		opened, w := r.want(opening(0), nil), newWindow(100_000)
		for i := range spans {
			w.spans = append(w.spans, span{extent: extent{i * 70, i*70 + 1}})
		}
		r.want(saving(opened.Claim, 1, w.encode().since(opened.Pages)), nil)
		r.reload()
		if got := r.want(opening(0), nil).Pages; !reflect.DeepEqual(got, w.encode()) {
			t.Errorf("with %d spans, %d pages of %d bytes came back", spans, len(got), got.size())
		}
	}
}

func TestStoreIsBoundedAndForgetsDeletedTopics(t *testing.T) {
	r, second := newRig(t, config.Values{"share.coordinator.state.max.bytes": "1"}), opening(0)
	r.want(opening(0), nil)
	second.Index = 2
	r.want(second, kerr.UnknownTopicOrPartition)
	second.Index = 1
	r.want(second, kerr.PolicyViolation)
	r.want(opening(1), nil)

	second.Topic = meta.TopicID{8}
	r.follow(&meta.Topic{ID: second.Topic, Name: "orders", Partitions: make([]meta.Partition, 2)})
	r.await("the deleted topic's state to go", func() bool {
		a, err := r.send(&message{Describe: true})
		return err == nil && len(a.Summaries) == 0
	})
	r.want(second, nil)
}

func TestOneResetOfManyPartitionsIsBounded(t *testing.T) {
	r, group := newRig(t, config.Values{"share.coordinator.state.max.bytes": "2000000"}), strings.Repeat("g", 30_000)
	r.follow(&meta.Topic{ID: orders.Topic, Name: "orders", Partitions: make([]meta.Partition, 100)})
	r.want(opening(0), nil)
	setStarts := func(partitions int32) error {
		starts := map[Partition]int64{}
		for index := range partitions {
			starts[Partition{orders.Topic, index}] = 0
		}
		return r.SetStart(t.Context(), group, starts)
	}
	if err := setStarts(100); !errors.Is(err, kerr.PolicyViolation) {
		t.Errorf("a reset that takes 3 MB gave %v", err)
	}
	before, _, _ := r.topic.Replicas()[0].Tail()
	for range 2 { // the second adds nothing
		if err := setStarts(60); err != nil {
			t.Fatal(err)
		}
	}
	watch := replication.Watch{Notify: func() {}}
	defer watch.Cancel()
	first, err := r.topic.Replicas()[0].Fetch(replication.Fetch{
		Offset: before.End, KnownEpoch: engine.NoEpoch, LastEpoch: engine.NoEpoch, AtLeastOne: true, MayBlock: true,
	}, &watch)
	defer first.Release()
	if err != nil || first.Length == 0 || first.Length > 1<<20 {
		t.Errorf("its first batch has %d bytes: %v", first.Length, err)
	}
}
