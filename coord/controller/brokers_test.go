package controller_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/replication/rules"
)

func TestRegisterRaisesEpochs(t *testing.T) {
	d := cluster(t, "", "")
	both, other := create(t, d, spec("both", 0, 2, 2)), create(t, d, spec("other", 1, 1, 1))
	last := d.Brokers[1].Epoch
	moved := meta.Presence{Host: "moved"}
	for range 2 {
		epoch, err := controller.Register(d, meta.Broker{ID: 1, Presence: moved}, controller.Losses{})
		if err != nil || epoch <= last || *d.Brokers[1] != (meta.Broker{ID: 1, Epoch: epoch, Presence: moved}) {
			t.Fatalf("epoch %d after %d, record %+v, error %v", epoch, last, d.Brokers[1], err)
		}
		last = epoch
	}
	wantPartitions(t, d.Topic("both"), "[{[1 2] [2] 2 1 1} {[2 1] [2] 2 0 1}]")
	wantPartitions(t, both, "[{[1 2] [1 2] 1 0 0} {[2 1] [2 1] 2 0 0}]")
	if d.Topic("other") != other {
		t.Error("an unchanged topic got a new pointer")
	}
	_, err := controller.Register(d, meta.Broker{ID: meta.AllBrokers}, controller.Losses{})
	wantError(t, err, kerr.InvalidRequest)
}

func TestBrokerSettingsNeedABroker(t *testing.T) {
	edit := func(config.Values) (config.Values, error) { return config.Values{"log.retention.ms": "1"}, nil }
	wantError(t, controller.AlterBrokerSettings(cluster(t, ""), parse(t, nil), 2, edit), kerr.InvalidRequest)
}

func TestStoppingBrokerHandsOverAndStaysOut(t *testing.T) {
	s := newScene(t, 3, 3, nil)
	controller.Stop(s.d, s.d.Brokers[1].Peer())
	if !controller.CanHandOver(&s.d.Image, 1) {
		t.Error("nobody can take over")
	}
	s.propose(rules.Proposal{HandOver: true})
	s.wantLeader(2)
	s.propose(rules.Proposal{}, 2, 3)
	s.propose(rules.Proposal{}, 1, 2, 3)
	s.want(s.state().ISR, 2, 3)
}

func TestEarlierRunOfABrokerCannotJoin(t *testing.T) {
	s := newScene(t, 2, 2, nil)
	earlier := s.d.Brokers[2].Peer()
	s.register(2, "", controller.Losses{All: true})
	version := s.state().Version
	s.propose(rules.Proposal{ISR: []rules.Peer{earlier}}, 1)
	s.want(s.state().ISR, 1)
	if s.state().Version == version {
		t.Error("the refusal raised no version")
	}
}
