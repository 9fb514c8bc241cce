//go:build e2e

package differential

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A member is what a client knows of its place in a group. In a consumer group, the generation is its epoch.
type member struct {
	id         string
	instance   *string
	generation int32
}

// A group has the steps that groups of every kind share.
type group struct {
	*sequence
	id      string
	members []*member // former ones too
}

func newGroup(s *sequence) *group {
	s.createTopic(3)
	s.createTopic(2)
	return &group{sequence: s, id: s.name("group")}
}

func (g *group) anyID() string {
	return mostly(g.sequence, g.id, g.name("unknown"), g.name("unknown"), g.name("other"))
}

// anyMember is mostly a recent one. It may be stale, a stranger, or a client that is in no group.
func (g *group) anyMember() member {
	outsider := member{generation: -1}
	if len(g.members) == 0 || g.oneIn(6) {
		return mostly(g.sequence, outsider, member{id: "stranger", generation: 1}, member{id: "stranger", generation: -1}, member{generation: 0})
	}
	m := *pick(g.sequence, g.members[max(0, len(g.members)-3):]...)
	m.generation = mostly(g.sequence, m.generation, m.generation-1, m.generation+1, -1)
	m.instance = mostly(g.sequence, m.instance, nil, new("stranger"), new("a"))
	return m
}

func (g *group) describe() {
	req := deal[kmsg.DescribeGroupsRequest](g.sequence)
	req.Groups, req.IncludeAuthorizedOperations = []string{mostly(g.sequence, g.anyID(), "")}, g.oneIn(2)
	g.probe(req)
}

func (g *group) describeConsumers() {
	req := deal[kmsg.ConsumerGroupDescribeRequest](g.sequence)
	req.Groups, req.IncludeAuthorizedOperations = []string{mostly(g.sequence, g.anyID(), "")}, g.oneIn(2)
	g.probe(req)
}

func (g *group) describeShare() {
	req := deal[kmsg.ShareGroupDescribeRequest](g.sequence)
	req.GroupIDs, req.IncludeAuthorizedOperations = []string{mostly(g.sequence, g.anyID(), "")}, g.oneIn(2)
	g.probe(req)
}

func (g *group) list() {
	req := deal[kmsg.ListGroupsRequest](g.sequence)
	req.StatesFilter = pick(g.sequence, nil, nil, []string{"Stable", "Empty"}, []string{"stable", " reconciling"}, []string{"PreparingRebalance"}, []string{"unheard of"})
	req.TypesFilter = pick(g.sequence, nil, nil, []string{"classic"}, []string{"Consumer", "share"}, []string{"unheard of"})
	g.probe(req)
}

func (g *group) delete() {
	req := deal[kmsg.DeleteGroupsRequest](g.sequence)
	req.Groups = []string{pick(g.sequence, g.id, g.id, g.name("other"), g.name("unknown"))}
	g.probe(req)
}

// configure sets a group's settings, given as keys and values in turn.
func (g *group) configure(settings ...string) {
	res := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: g.id}
	for pair := range slices.Chunk(settings, 2) {
		res.Configs = append(res.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: pair[0], Value: &pair[1]})
	}
	g.require(&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{res}})
}
