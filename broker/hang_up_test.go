package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestFetchDoesNotOutliveItsClient(t *testing.T) {
	tp := newTopic(dial(t, start(t)), 1)
	first, second := tp.fetchOf(0), tp.fetchOf(0)
	tp.park(first)
	second.MaxWaitMillis = longPoll
	tp.send(second)
	tp.hangUp()
	for range 2 {
		tp.wantWoken(first, "0:[]")
	}
	tp.wantClosed()
}

func TestNewMemberThatHangsUpIsDropped(t *testing.T) {
	g := newGroup(t, startCoordinator(t))
	leader, dead := g.joiner(), g.joiner()
	g.form(leader)
	dead.send(dead.join)
	g.await("PreparingRebalance", 2)
	dead.hangUp()
	dead.joined(kerr.NotCoordinator)
	dead.wantClosed()
	wantEqual(t, "members", len(leader.wantJoin(nil).Members), 1)
}

func TestMemberThatHangsUpWhileWaitingHasOneSession(t *testing.T) {
	for name, wait := range map[string]func(g testGroup, leader, m *joiner){
		"join": func(g testGroup, _, m *joiner) {
			m.send(m.join)
			g.await("PreparingRebalance", 2)
		},
		"sync": func(g testGroup, leader, m *joiner) {
			m.send(m.join)
			g.await("PreparingRebalance", 2)
			leader.wantJoin(nil)
			m.joined(nil)
			m.send(m.syncOf())
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGroup(t, startCoordinator(t))
			leader, dead := g.joiner(), g.joiner()
			g.form(leader, dead)
			dead.join.SessionTimeoutMillis, dead.join.Protocols[0].Metadata = 20*soonMs, []byte("changed")
			wait(g, leader, dead)
			must(t, dead.Close())
			g.await("PreparingRebalance", 1)
			wantEqual(t, "members", len(leader.wantJoin(nil).Members), 1)
		})
	}
}

func TestMemberThatHangsUpHoldsUpNoRebalanceAndMayComeBack(t *testing.T) {
	g := newGroup(t, startCoordinator(t))
	leader, cut := g.joiner(), g.joiner()
	g.form(leader, cut)
	cut.join.Protocols[0].Metadata = []byte("changed")
	cut.send(cut.join)
	g.await("PreparingRebalance", 2)
	cut.hangUp()
	cut.joined(kerr.NotCoordinator)
	wantEqual(t, "members", len(leader.wantJoin(nil).Members), 2)
	cut.testGroup = g.on(g.b)
	wantEqual(t, "generation", cut.wantJoin(nil).Generation, leader.generation)
}
