package controller_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/replication/rules"
)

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
