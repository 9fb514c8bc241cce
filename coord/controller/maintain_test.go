package controller_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/controller"
)

func TestDefaultsRiseAsBrokersJoin(t *testing.T) {
	s := newScene(t, 1, controller.UseDefault, nil)
	chosen := create(t, s.d, spec("chosen", 0, 1, 1))
	for i, want := range []struct{ replicas, minimum int }{{2, 1}, {3, 2}, {3, 2}} {
		before := s.state().Minimum()
		s.register(int32(i+2), "", controller.Losses{})
		if s.wait(0); s.state().Minimum() != before {
			t.Error("the minimum rose before the new replica was in place")
		}
		s.complete()
		if p := s.state(); len(p.Replicas) != want.replicas || p.Minimum() != want.minimum || p.LeaderEpoch != 0 {
			t.Errorf("with %d brokers: %+v", i+2, *p)
		}
	}
	if s.d.Topic("chosen") != chosen {
		t.Error("a chosen replication factor was changed")
	}

	s.fence(2, 3)
	s.wait(0)
	s.want(s.state().Replicas, 1, 2, 3)
	late := create(t, s.d, spec("late", 0, 1, controller.UseDefault)).Partitions[0]
	s.want(late.Replicas, 1, 2, 3) // brokers that are down still count
}

func TestRebuildWaitsForTheDelayAndPrefersANewRack(t *testing.T) {
	s := newScene(t, 4, 3, nil)
	s.register(5, "other", controller.Losses{})
	s.fence(2)
	s.wait(30*time.Minute - time.Second)
	s.want(s.state().Replicas, 1, 2, 3)
	s.wait(time.Second)
	s.want(s.state().Target(), 1, 5, 3)
	s.complete()
	s.want(s.state().Leaving, 2)
}

func TestDecommissionOfADeadBroker(t *testing.T) {
	s := newScene(t, 3, 3, nil)
	s.fence(1)
	wantError(t, controller.Decommission(s.d, 1), kerr.InvalidReplicationFactor)
	wantError(t, controller.Decommission(s.d, 9), kerr.BrokerIDNotRegistered)
	s.register(4, "", controller.Losses{})
	must(t, controller.Decommission(s.d, 1))
	if s.wait(0); s.d.Brokers[1] == nil {
		t.Fatal("a broker with a replica was forgotten")
	}
	s.complete()
	s.wait(0)
	s.want(s.state().Replicas, 4, 2, 3)
	s.want(s.state().Leaving)
	if s.d.Brokers[1] != nil {
		t.Error("the broker is still registered")
	}
}
