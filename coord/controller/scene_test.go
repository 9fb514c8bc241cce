package controller_test

import (
	"slices"
	"testing"
	"time"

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

// wait moves the scene's clock on, and has the controller do what is then due.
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

// complete has the leader report that the reassignment is done.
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
