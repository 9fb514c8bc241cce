package group

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/group/assign"
	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/internal/refusal"
)

// List returns this broker's groups that have one of the states and one of the types. An empty
// filter lets all pass.
func (c *Coordinator) List(ctx context.Context, states, types []string) ([]kmsg.ListGroupsResponseGroup, error) {
	var all []kmsg.ListGroupsResponseGroup
	for _, partition := range c.runtime.Partitions() {
		groups, err := machine.DoOn(ctx, c.runtime, partition, (*shard).list)
		if err != nil && !errors.Is(err, kerr.NotCoordinator) {
			return nil, err
		}
		all = append(all, groups...)
	}
	hasState, hasType := filter(states), filter(types)
	return slices.DeleteFunc(all, func(g kmsg.ListGroupsResponseGroup) bool { return !hasState(g.GroupState) || !hasType(g.GroupType) }), nil
}

func filter(names []string) func(string) bool {
	wanted := map[string]bool{}
	for _, name := range names {
		wanted[strings.ToLower(strings.TrimSpace(name))] = true
	}
	return func(name string) bool { return len(wanted) == 0 || wanted[strings.ToLower(name)] }
}

func (sh *shard) list(*machine.Step) (groups []kmsg.ListGroupsResponseGroup) {
	for _, g := range sortedValues(sh.groups) {
		listed := kmsg.ListGroupsResponseGroup{Group: g.id, GroupType: string(g.protocol()), ProtocolType: g.classic.protocolType, GroupState: string(g.classic.state)}
		if g.consumer != nil {
			listed.ProtocolType, listed.GroupState = listed.GroupType, string(g.consumer.state())
		}
		groups = append(groups, listed)
	}
	return groups
}

// findAs returns a group that speaks the protocol.
func (sh *shard) findAs(id string, p groupType) (*group, error) {
	switch g := sh.groups[id]; {
	case g == nil:
		return nil, refusal.New(kerr.GroupIDNotFound, "Group %.255s not found.", id)
	case g.protocol() != p:
		return nil, refusal.New(kerr.GroupIDNotFound, "Group %.255s is not a %s group.", id, p)
	default:
		return g, nil
	}
}

// DescribeClassic describes classic groups.
func (c *Coordinator) DescribeClassic(ctx context.Context, ids []string) []kmsg.DescribeGroupsResponseGroup {
	return doEach(ctx, c, ids, func(sh *shard, _ *machine.Step, id string) (none kmsg.DescribeGroupsResponseGroup, _ error) {
		g, err := sh.findAs(id, classicProtocol)
		if err != nil {
			return none, err
		}
		return g.classic.describe(), nil
	}, func(id string, err error) kmsg.DescribeGroupsResponseGroup {
		d := kmsg.DescribeGroupsResponseGroup{Group: id, ErrorCode: refusal.Code(err), ErrorMessage: new(err.Error())}
		if errors.Is(err, kerr.GroupIDNotFound) {
			d.State = string(stateDead)
		}
		return d
	})
}

func (g *classicGroup) describe() kmsg.DescribeGroupsResponseGroup {
	d := kmsg.DescribeGroupsResponseGroup{Group: g.id, State: string(g.state), ProtocolType: g.protocolType}
	for _, m := range g.sortedMembers() {
		member := kmsg.DescribeGroupsResponseGroupMember{
			MemberID: m.id, InstanceID: m.instance, ClientID: m.client.ID, ClientHost: m.client.Host, MemberAssignment: m.assignment,
		}
		if g.state == stateStable {
			d.Protocol, member.ProtocolMetadata = g.protocol, m.metadata(g.protocol)
		}
		d.Members = append(d.Members, member)
	}
	return d
}

// DescribeConsumer describes groups of the consumer protocol.
func (c *Coordinator) DescribeConsumer(ctx context.Context, ids []string) []kmsg.ConsumerGroupDescribeResponseGroup {
	return c.describeAssigned(ctx, ids, consumerProtocol)
}

func (c *Coordinator) describeAssigned(ctx context.Context, ids []string, p groupType) []kmsg.ConsumerGroupDescribeResponseGroup {
	return doEach(ctx, c, ids, func(sh *shard, _ *machine.Step, id string) (none kmsg.ConsumerGroupDescribeResponseGroup, _ error) {
		if !validID(id) {
			return none, kerr.InvalidGroupID
		}
		g, err := sh.findAs(id, p)
		if err != nil {
			return none, err
		}
		return g.consumer.describe(), nil
	}, func(id string, err error) kmsg.ConsumerGroupDescribeResponseGroup {
		return kmsg.ConsumerGroupDescribeResponseGroup{Group: id, ErrorCode: refusal.Code(err), ErrorMessage: new(err.Error())}
	})
}

func (g *consumerGroup) describe() kmsg.ConsumerGroupDescribeResponseGroup {
	const consumerMemberType = 1
	catalog := g.catalog.Load()
	d := kmsg.ConsumerGroupDescribeResponseGroup{
		Group: g.id, State: string(g.state()), Epoch: g.epoch, AssignmentEpoch: g.targetEpoch, AssignorName: g.assignor(),
	}
	for _, m := range sortedValues(g.members) {
		held := slices.AppendSeq(slices.Collect(maps.Keys(m.assigned)), maps.Keys(m.revoking))
		slices.SortFunc(held, assign.Partition.Compare)
		d.Members = append(d.Members, kmsg.ConsumerGroupDescribeResponseGroupMember{
			MemberID: m.id, InstanceID: nullable(m.instance), RackID: nullable(m.rack), MemberEpoch: m.epoch, MemberType: consumerMemberType,
			ClientID: m.client.ID, ClientHost: m.client.Host, SubscribedTopics: m.topics, SubscribedTopicRegex: new(m.regex),
			Assignment: catalog.describe(held), TargetAssignment: catalog.describe(g.targets[m.id]),
		})
	}
	return d
}

// describe names the topics of sorted partitions, and leaves out those that have been deleted.
func (c *catalog) describe(partitions []assign.Partition) (a kmsg.Assignment) {
	for id, indexes := range byTopic(partitions) {
		if t := c.TopicByID(id); t != nil {
			a.TopicPartitions = append(a.TopicPartitions, kmsg.AssignmentTopicPartition{TopicID: id, Topic: t.Name, Partitions: indexes})
		}
	}
	return a
}
