package group

import (
	"bytes"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/machine"
)

// consumerProtocolType is the protocol type whose metadata the coordinator can read.
const consumerProtocolType = "consumer"

// loopGroupBytes is about what a thousand members say of themselves.
const loopGroupBytes = 256 << 10

// A classicGroup is a group whose leader, one of its members, computes the assignment.
type classicGroup struct {
	*Coordinator
	id           string
	state        state
	changedMs    int64 // when state was entered
	generation   int32
	protocolType string
	protocol     string
	leader       string
	topics       map[string]bool // that this generation subscribes to; nil if that is not known

	members map[string]*classicMember
	static  map[string]*classicMember // by instance id
	// invited has the ids that were handed out with MEMBER_ID_REQUIRED, until they join or expire.
	invited map[string]*machine.Timer
	// Sums over the members.
	support map[string]int // by protocol
	bytes   int
	joined  int // those whose JoinGroup waits

	// deadline ends the wait for the members' JoinGroup, or for their SyncGroup.
	deadline *machine.Timer
	// gathering is set during the initial delay, and grew if a member has come since it was last extended.
	gathering, grew bool
}

type classicMember struct {
	id                                   string
	instance                             *string
	client                               Client
	sessionTimeoutMs, rebalanceTimeoutMs int32
	protocols                            []protocol // in order of preference, each name once
	assignment                           []byte

	joining  waiter[kmsg.JoinGroupResponse]
	syncing  waiter[kmsg.SyncGroupResponse]
	session  *machine.Timer
	newcomer bool // it has been in no generation yet
	owesSync bool
}

type protocol struct {
	name     string
	metadata []byte
}

func newClassicGroup(c *Coordinator, id string) *classicGroup {
	return &classicGroup{
		Coordinator: c, id: id, state: stateEmpty, changedMs: -1, members: map[string]*classicMember{},
		static: map[string]*classicMember{}, invited: map[string]*machine.Timer{}, support: map[string]int{},
	}
}

// large says that a step which goes through all members, or records them, is too long for an event loop.
func (g *classicGroup) large() bool { return g.bytes > loopGroupBytes }

func (g *classicGroup) enter(s *machine.Step, next state) {
	g.state, g.changedMs = next, s.Now.UnixMilli()
}

// put adds a member that no request waits for. It must not change until it has been taken out.
func (g *classicGroup) put(m *classicMember) {
	g.members[m.id] = m
	if m.instance != nil {
		g.static[*m.instance] = m
	}
	for _, p := range m.protocols {
		g.support[p.name]++
	}
	g.bytes += m.size()
}

// take removes a member, and refuses its waiting requests.
func (g *classicGroup) take(s *machine.Step, m *classicMember, why error) {
	if m.joining.waits() {
		g.joined--
	}
	m.joining.refuse(s, why)
	m.syncing.refuse(s, why)
	m.session.Stop()
	delete(g.members, m.id)
	if m.instance != nil {
		delete(g.static, *m.instance)
	}
	for _, p := range m.protocols {
		if g.support[p.name]--; g.support[p.name] == 0 {
			delete(g.support, p.name)
		}
	}
	g.bytes -= m.size()
}

// member returns the member that a request claims to come from.
func (g *classicGroup) member(id string, instance *string) (*classicMember, error) {
	m := g.members[id]
	if instance != nil {
		if m = g.static[*instance]; m != nil && m.id != id {
			return nil, kerr.FencedInstanceID
		}
	}
	if m == nil {
		return nil, kerr.UnknownMemberID
	}
	return m, nil
}

// current is member for a request that must be of this generation.
func (g *classicGroup) current(id string, instance *string, generation int32) (*classicMember, error) {
	m, err := g.member(id, instance)
	if err == nil && generation != g.generation {
		return nil, kerr.IllegalGeneration
	}
	return m, err
}

func (g *classicGroup) sortedMembers() []*classicMember { return sortedValues(g.members) }

// vote returns the protocol that most members prefer among those that all of them support.
func (g *classicGroup) vote() (winner string) {
	votes, most := map[string]int{}, 0
	for _, m := range g.members {
		if i := slices.IndexFunc(m.protocols, func(p protocol) bool { return g.support[p.name] == len(g.members) }); i >= 0 {
			votes[m.protocols[i].name]++
		}
	}
	for name, n := range votes {
		if n > most || n == most && name < winner {
			winner, most = name, n
		}
	}
	return winner
}

// readTopics sets topics from the members' metadata, every version of which begins with them.
func (g *classicGroup) readTopics() {
	g.topics = nil
	if g.protocolType != consumerProtocolType {
		return
	}
	topics := map[string]bool{}
	for _, m := range g.members {
		r := kbin.Reader{Src: m.metadata(g.protocol)}
		r.Int16()
		for range r.ArrayLen() {
			topics[r.String()] = true
		}
		if !r.Ok() {
			return
		}
	}
	g.topics = topics
}

func (g *classicGroup) subscribesTo(topic string) bool {
	return g.topics[topic] || g.topics == nil && g.protocolType == consumerProtocolType
}

func (g *classicGroup) admitCommit(s *machine.Step, cm *commit) error {
	m, err := g.current(cm.member, cm.instance, cm.generation)
	switch {
	case err != nil || cm.transactional:
		return err
	case g.state == stateCompleting:
		return kerr.RebalanceInProgress
	}
	g.keepAlive(s, m)
	return nil
}

func (m *classicMember) metadata(name string) []byte {
	for _, p := range m.protocols {
		if p.name == name {
			return p.metadata
		}
	}
	return nil
}

func (m *classicMember) sameProtocols(other *classicMember) bool {
	return slices.EqualFunc(m.protocols, other.protocols, func(a, b protocol) bool {
		return a.name == b.name && bytes.Equal(a.metadata, b.metadata)
	})
}

// size is about the memory that the member's JoinGroup holds.
func (m *classicMember) size() int {
	const perProtocol = 100
	size := len(m.id) + len(text(m.instance)) + len(m.client.ID)
	for _, p := range m.protocols {
		size += perProtocol + len(p.name) + len(p.metadata)
	}
	return size
}
