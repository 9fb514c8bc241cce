package group

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/internal/refusal"
)

// shareAssignor is the name by which Kafka's tools know the assignor of share groups.
const shareAssignor = "simple"

// ShareHeartbeat answers ShareGroupHeartbeat. A member of a share group has nothing to give up before
// another may read a partition, so it is served as a consumer that never claims to own any.
func (c *Coordinator) ShareHeartbeat(caller machine.Caller, client Client, req *kmsg.ShareGroupHeartbeatRequest, answer func(kmsg.Response)) bool {
	hb := &heartbeat{protocol: shareProtocol, client: client, ConsumerGroupHeartbeatRequest: &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: req.GroupID, MemberID: req.MemberID, MemberEpoch: req.MemberEpoch, RackID: req.RackID,
		SubscribedTopicNames: req.SubscribedTopicNames, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}}
	return c.heartbeat(caller, hb, func(kmsg.Response) {
		r := &hb.reply
		resp := &kmsg.ShareGroupHeartbeatResponse{
			Version: req.Version, ErrorCode: r.ErrorCode, ErrorMessage: r.ErrorMessage,
			MemberID: r.MemberID, MemberEpoch: r.MemberEpoch, HeartbeatIntervalMillis: r.HeartbeatIntervalMillis,
		}
		if r.Assignment != nil {
			resp.Assignment = new(kmsg.ShareGroupHeartbeatResponseAssignment)
			for _, t := range r.Assignment.Topics {
				resp.Assignment.TopicPartitions = append(resp.Assignment.TopicPartitions, kmsg.ShareGroupHeartbeatResponseAssignmentTopicPartition(t))
			}
		}
		answer(resp)
	})
}

// DescribeShare describes share groups.
func (c *Coordinator) DescribeShare(ctx context.Context, ids []string) []kmsg.ShareGroupDescribeResponseGroup {
	var groups []kmsg.ShareGroupDescribeResponseGroup
	for _, g := range c.describeAssigned(ctx, ids, shareProtocol) {
		d := kmsg.ShareGroupDescribeResponseGroup{
			ErrorCode: g.ErrorCode, ErrorMessage: g.ErrorMessage,
			GroupID: g.Group, GroupState: g.State, GroupEpoch: g.Epoch, AssignmentEpoch: g.AssignmentEpoch, Assignor: g.AssignorName,
		}
		for _, m := range g.Members {
			member := kmsg.ShareGroupDescribeResponseGroupMember{
				MemberID: m.MemberID, RackID: m.RackID, MemberEpoch: m.MemberEpoch, ClientID: m.ClientID, ClientHost: m.ClientHost,
				SubscribedTopicNames: m.SubscribedTopics,
			}
			for _, t := range m.Assignment.TopicPartitions {
				member.Assignment.TopicPartitions = append(member.Assignment.TopicPartitions, kmsg.ShareGroupDescribeResponseGroupMemberAssignmentTopicPartition(t))
			}
			d.Members = append(d.Members, member)
		}
		groups = append(groups, d)
	}
	return groups
}

// An Upkeep is a change to the delivery state of a share group, which other brokers may hold.
type Upkeep struct {
	Create bool         // the group is made if there is none
	Work   func() error // if nil, the group is only checked, and need not exist
	Delete bool         // the group is deleted once Work has succeeded
}

// errUnderUpkeep has clients try again soon.
var errUnderUpkeep = refusal.New(kerr.CoordinatorLoadInProgress, "the group's offsets are being changed")

// Maintain does upkeep on a share group that has no members. None can join until it is over.
func (c *Coordinator) Maintain(ctx context.Context, id string, u Upkeep) error {
	if !validID(id) {
		return kerr.InvalidGroupID
	}
	var held *consumerGroup
	err := c.do(ctx, id, func(sh *shard, s *machine.Step) error {
		if sh.groups[id] == nil && u.Work == nil {
			return nil
		} else if sh.groups[id] == nil && u.Create {
			if err := sh.allowGrowth(s, nil); err != nil {
				return err
			}
			shareProtocol.found(s, id)
		}
		switch g, err := sh.findAs(id, shareProtocol); {
		case err != nil:
			return err
		case !g.empty():
			return refusal.New(kerr.NonEmptyGroup, "the group has members")
		case g.consumer.underUpkeep.Swap(true):
			return errUnderUpkeep
		default:
			held = g.consumer
			return s.Confirm() // a coordinator that has been replaced knows nothing of new members
		}
	})
	if held != nil {
		defer held.underUpkeep.Store(false)
	}
	if err != nil || u.Work == nil {
		return err
	}
	if err := u.Work(); err != nil || !u.Delete {
		return err
	}
	return c.do(ctx, id, func(sh *shard, s *machine.Step) error {
		g := sh.groups[id]
		if g == nil || g.consumer != held { // the shard was loaded again, and members may have come and gone
			return errUnderUpkeep
		}
		g.dissolve(s)
		return nil
	})
}
