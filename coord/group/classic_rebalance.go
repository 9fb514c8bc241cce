package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/machine"
)

// newcomerTimeout is how long a new member's first JoinGroup may wait. Its client may have given
// up and joined under another id, and cannot say so.
const newcomerTimeout = 5 * time.Minute

// rebalance starts the join phase unless it has begun, and ends it if every member has joined.
func (g *classicGroup) rebalance(s *machine.Step, reason string) {
	if g.state != statePreparing {
		g.log.Debug("a group is rebalancing", "group", g.id, "generation", g.generation, "reason", reason)
		for _, m := range g.members {
			if g.state == stateCompleting {
				m.assignment = nil
			}
			if m.syncing.waits() {
				m.syncing.refuse(s, kerr.RebalanceInProgress)
				g.keepAlive(s, m)
			}
		}
		if delay := g.settings.InitialRebalanceDelay; g.state == stateEmpty && delay > 0 {
			g.gather(s, delay, g.rebalanceTimeout()-delay)
		} else {
			g.setDeadline(s, g.rebalanceTimeout(), g.completeJoin)
		}
		first := g.state == stateEmpty
		if g.enter(s, statePreparing); first && !g.gathering {
			g.completeJoin(s) // the first generation waits for no id that was handed out
		}
	}
	g.tryCompleteJoin(s)
}

// gather holds the first generation back while members keep coming, so that an application that
// starts many rebalances once.
func (g *classicGroup) gather(s *machine.Step, delay, spare time.Duration) {
	g.gathering, g.grew = true, false
	g.setDeadline(s, delay, func(s *machine.Step) {
		if g.grew && spare > 0 {
			g.gather(s, min(delay, spare), spare-delay)
		} else {
			g.completeJoin(s)
		}
	})
}

func (g *classicGroup) setDeadline(s *machine.Step, delay time.Duration, then func(*machine.Step)) {
	g.deadline.Stop()
	g.deadline = s.After(delay, then)
}

func (g *classicGroup) rebalanceTimeout() (longest time.Duration) {
	for _, m := range g.members {
		longest = max(longest, millis(m.rebalanceTimeoutMs))
	}
	return longest
}

func (g *classicGroup) tryCompleteJoin(s *machine.Step) {
	if g.state == statePreparing && !g.gathering && g.joined == len(g.members) && len(g.invited) == 0 {
		g.completeJoin(s)
	}
}

// completeJoin starts the next generation, without the dynamic members that have not joined.
func (g *classicGroup) completeJoin(s *machine.Step) {
	g.deadline.Stop()
	g.gathering = false
	for _, m := range g.members {
		if !m.joining.waits() && m.instance == nil {
			g.expel(s, m, "it did not join in time")
		}
	}
	if len(g.members) > 0 && g.joined == 0 {
		// Only absent static members are left. One may come back, or their sessions will end.
		g.setDeadline(s, max(g.rebalanceTimeout(), time.Second), g.completeJoin)
		return
	}
	g.generation++
	g.protocol = g.vote()
	g.readTopics()
	if len(g.members) == 0 {
		g.leader = ""
		g.enter(s, stateEmpty)
		g.save(s)
		return
	}
	if leader := g.members[g.leader]; leader == nil || !leader.joining.waits() {
		members := g.sortedMembers()
		g.leader = members[slices.IndexFunc(members, func(m *classicMember) bool { return m.joining.waits() })].id
	}
	g.enter(s, stateCompleting)
	for _, m := range g.members {
		m.joining.answer(s, g.joinReply(m), nil)
		m.newcomer, m.owesSync = false, true
		g.keepAlive(s, m)
	}
	g.joined = 0
	g.setDeadline(s, g.rebalanceTimeout(), g.endSync)
}

// endSync removes the members that have not asked for their assignment.
func (g *classicGroup) endSync(s *machine.Step) {
	before := len(g.members)
	for _, m := range g.members {
		if m.owesSync {
			g.expel(s, m, "it did not sync in time")
		}
	}
	if len(g.members) < before {
		g.rebalance(s, "a member did not sync")
	}
}

// keepAlive starts a member's session anew. A member cannot send heartbeats while a request of
// its own waits, so the session does not end then.
func (g *classicGroup) keepAlive(s *machine.Step, m *classicMember) {
	timeout := millis(m.sessionTimeoutMs)
	if m.newcomer {
		timeout = newcomerTimeout
	}
	if m.session.Postpone(s.Now.Add(timeout)) {
		return
	}
	m.session.Stop()
	m.session = s.After(timeout, func(s *machine.Step) {
		if m.newcomer || !m.joining.listens() && !m.syncing.listens() {
			g.expel(s, m, "its session has ended")
			g.rebalance(s, "a member's session has ended")
		}
	})
}

// hearHangUp deals with a member whose client has hung up on a waiting request. A newcomer has no
// partitions, and goes at once. Any other has one session in which to come back.
func (g *classicGroup) hearHangUp(s *machine.Step, m *classicMember) {
	if !m.newcomer {
		g.keepAlive(s, m)
		return
	}
	g.expel(s, m, "its client has hung up")
	g.rebalance(s, "a new member has hung up")
}

func (g *classicGroup) expel(s *machine.Step, m *classicMember, reason string) {
	g.log.Info("removing a member from its group", "group", g.id, "member", m.id, "reason", reason)
	g.take(s, m, kerr.UnknownMemberID)
}
