package meta_test

import (
	"maps"
	"testing"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
)

func TestDraftLeavesItsBaseAlone(t *testing.T) {
	d := (&meta.Image{}).Draft()
	kept, dropped := newTopic(1, "kept", 2), newTopic(2, "a.b", 3)
	d.PutTopic(kept)
	d.PutTopic(dropped)
	base := d.Finish()

	d = base.Draft()
	drop(dropped.ID)(d)
	d.PutTopic(newTopic(3, "new", 10))
	d.Brokers[1] = &meta.Broker{ID: 1}
	d.Settings[1] = config.Values{"a": "b"}
	next := d.Finish()

	if base.Topic("a.b") != dropped || base.Lookalike("a_b") != dropped || base.Topic("a_b") != nil || base.Topic("new") != nil ||
		base.PartitionCount() != 5 || len(base.Brokers)+len(base.Settings)+len(base.Removals) > 0 {
		t.Errorf("the base changed: %+v", base)
	}
	if next.Topic("kept") != kept || next.Topic("a.b") != nil || next.Lookalike("a_b") != nil || next.TopicByID(dropped.ID) != nil ||
		next.PartitionCount() != 12 || next.TopicCount() != 2 {
		t.Errorf("wrong result: %+v", next)
	}
}

func TestBrokerSettingsOverrideTheClusters(t *testing.T) {
	im := meta.Image{Settings: map[int32]config.Values{meta.AllBrokers: {"a": "all", "b": "all"}, 1: {"b": "own"}}}
	for id, want := range map[int32]config.Values{1: {"a": "all", "b": "own"}, 2: {"a": "all", "b": "all"}} {
		if got := im.BrokerSettings(id); !maps.Equal(got, want) {
			t.Errorf("broker %d has %v, want %v", id, got, want)
		}
	}
}
