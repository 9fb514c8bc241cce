package controller_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/replication/rules"
)

var majority = config.Values{"commit.quorum": "majority"}

// A scene is a cluster with one partition, whose brokers a test plays.
type scene struct {
	t        *testing.T
	d        *meta.Draft
	settings *config.Broker
	ballots  controller.Ballots
	id       rules.ID
	now      time.Time
}

// newScene places the partition on the first brokers, which have no rack.
func newScene(t *testing.T, brokers int, factor int16, settings config.Values) *scene {
	s := &scene{t: t, d: cluster(t, make([]string, brokers)...), settings: parse(t, nil), ballots: controller.Ballots{}, now: time.Unix(1e9, 0)}
	topic := spec("t", 0, 1, factor)
	topic.Settings = settings
	s.id.Topic = create(t, s.d, topic).ID
	return s
}

func (s *scene) state() *meta.Partition { return &s.d.Topic("t").Partitions[0] }

func (s *scene) register(id int32, rack string, losses controller.Losses) {
	_, err := controller.Register(s.d, meta.Broker{ID: id, Rack: rack}, losses)
	must(s.t, err)
}

func (s *scene) fence(ids ...int32) {
	for _, id := range ids {
		controller.Fence(s.d, s.now, s.d.Brokers[id].Peer())
	}
}

func (s *scene) wait(d time.Duration) {
	s.now = s.now.Add(d)
	controller.Elect(s.d, s.settings, s.ballots, s.now)
	controller.Maintain(s.d, s.settings, false, s.now)
}

func (s *scene) tell(from int32, note rules.Note) {
	note.ID = s.id
	controller.Hear(s.d, s.ballots, s.d.Brokers[from].Peer(), []rules.Note{note}, s.now)
	controller.Elect(s.d, s.settings, s.ballots, s.now)
}

func (s *scene) vote(from, epoch int32, end int64) {
	s.tell(from, rules.Note{Ballot: &rules.Ballot{LeaderEpoch: s.state().LeaderEpoch, Position: rules.Position{Epoch: epoch, End: end}}})
}

func (s *scene) propose(proposal rules.Proposal, isr ...int32) {
	proposal.Version, proposal.Majority = s.state().Version, s.state().WantMajority
	for _, id := range isr {
		proposal.ISR = append(proposal.ISR, s.d.Brokers[id].Peer())
	}
	s.tell(s.state().Leader, rules.Note{Proposal: &proposal})
}

func (s *scene) complete() { s.propose(rules.Proposal{Complete: true}, s.state().Target()...) }

func (s *scene) wantLeader(id int32) {
	s.t.Helper()
	if s.state().Leader != id {
		s.t.Fatalf("want leader %d: %+v", id, *s.state())
	}
}

func (s *scene) want(got []int32, want ...int32) {
	s.t.Helper()
	if !slices.Equal(got, want) {
		s.t.Fatalf("got %v, want %v: %+v", got, want, *s.state())
	}
}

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

func TestUncleanElectionOnlyWhenAsked(t *testing.T) {
	for _, quorum := range []string{"isr", "majority"} {
		for _, enabled := range []bool{false, true} {
			settings := config.Values{"commit.quorum": quorum}
			if enabled {
				settings["unclean.leader.election.enable"] = "true"
			}
			s := newScene(t, 3, 3, settings)
			wantError(t, controller.ElectUnclean(s.d, s.ballots, s.id, s.now), kerr.ElectionNotNeeded)
			s.fence(3, 2, 1)
			wantError(t, controller.ElectUnclean(s.d, s.ballots, s.id, s.now), kerr.EligibleLeadersNotAvailable)
			s.register(3, "", controller.Losses{})
			s.vote(3, 0, 5)
			if !enabled {
				s.wait(time.Minute)
				s.wantLeader(meta.NoLeader)
				must(t, controller.ElectUnclean(s.d, s.ballots, s.id, s.now))
			}
			s.wantLeader(3)
		}
	}
}

func TestEligibleReplicaLeadsUnlessItHasLosses(t *testing.T) {
	for lost, leader := range map[bool]int32{false: 2, true: meta.NoLeader} {
		s := newScene(t, 3, 3, nil)
		s.fence(3, 2, 1)
		s.register(2, "", controller.Losses{All: lost})
		s.vote(2, 0, 5)
		s.wantLeader(leader)
	}
}

func TestMajorityElectionComparesEpochsBeforeEnds(t *testing.T) {
	s := newScene(t, 3, 3, majority)
	s.fence(1)
	s.vote(2, 0, 100)
	s.wantLeader(meta.NoLeader)
	s.vote(3, 1, 5)
	s.wantLeader(3)
}

func TestLossIsRememberedAcrossASwitchToMajority(t *testing.T) {
	s := newScene(t, 3, 3, nil)
	s.register(3, "", controller.Losses{All: true})
	must(t, controller.AlterTopicSettings(s.d, s.settings, "t", func(config.Values) (config.Values, error) { return majority, nil }))
	s.propose(rules.Proposal{}, 1, 2)
	s.fence(1)
	s.vote(2, 0, 5)
	s.vote(3, rules.NoEpoch, 0)
	s.wantLeader(meta.NoLeader)
}

func TestReplicaBeingAddedMayHaveTheLastCopy(t *testing.T) {
	for _, settings := range []config.Values{nil, majority} {
		s := newScene(t, 2, 1, settings)
		must(t, controller.Reassign(s.d, s.id, []int32{1, 2}))
		s.register(1, "", controller.Losses{All: true})
		s.vote(1, rules.NoEpoch, 0)
		s.wait(time.Minute)
		s.wantLeader(meta.NoLeader)
		wantError(t, controller.Reassign(s.d, s.id, nil), kerr.InvalidReplicaAssignment)
		s.vote(2, 0, 5)
		s.wantLeader(2)
		wantError(t, controller.Reassign(s.d, s.id, nil), kerr.InvalidReplicaAssignment)
		s.propose(rules.Proposal{}, 1, 2)
		must(t, controller.Reassign(s.d, s.id, nil))
	}
}

func TestReturnToThePreferredLeader(t *testing.T) {
	s := newScene(t, 3, 3, nil)
	wantError(t, controller.ElectPreferred(s.d, s.id), kerr.ElectionNotNeeded)
	s.register(1, "", controller.Losses{})
	wantError(t, controller.ElectPreferred(s.d, s.id), kerr.PreferredLeaderNotAvailable)
	s.propose(rules.Proposal{}, 1, 2, 3)
	if s.wait(0); s.state().Successor != nil {
		t.Fatal("a hand-over was asked for between rounds of balancing")
	}
	must(t, controller.ElectPreferred(s.d, s.id))
	s.propose(rules.Proposal{Decline: true})
	s.wantLeader(2)
	controller.Maintain(s.d, s.settings, true, s.now)
	s.propose(rules.Proposal{HandOver: true})
	s.wantLeader(1)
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
