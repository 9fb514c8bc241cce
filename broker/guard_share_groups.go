package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/acl"
)

func (a *access) shareGroupHeartbeat(req *kmsg.ShareGroupHeartbeatRequest) ruling {
	return a.asSubscriber(req.GroupID, req.SubscribedTopicNames, req)
}

// shareGroupDescribe refuses a group whose assignments name a topic that the client may not describe.
func (a *access) shareGroupDescribe(req *kmsg.ShareGroupDescribeRequest) ruling {
	hidden := func(t kmsg.ShareGroupDescribeResponseGroupMemberAssignmentTopicPartition) bool {
		return !a.may(acl.Describe, acl.Topic, t.Topic)
	}
	r := withhold(&req.GroupIDs, "Groups", func(group string) error { return a.need(acl.Describe, acl.Group, group) })
	return then(r, func(resp *kmsg.ShareGroupDescribeResponse) {
		for i := range resp.Groups {
			g := &resp.Groups[i]
			a.narrow(&g.AuthorizedOperations, acl.Group, g.GroupID)
			if slices.ContainsFunc(g.Members, func(m kmsg.ShareGroupDescribeResponseGroupMember) bool {
				return slices.ContainsFunc(m.Assignment.TopicPartitions, hidden)
			}) {
				*g = refusalOf[kmsg.ShareGroupDescribeResponseGroup](g.GroupID, kerr.TopicAuthorizationFailed)
			}
		}
	})
}

// describeShareGroupOffsets leaves out the topics that the client may not describe, unless it has named them.
func (a *access) describeShareGroupOffsets(req *kmsg.DescribeShareGroupOffsetsRequest) ruling {
	var refused []shareOffsetsOfGroup
	wantsAll := map[string]bool{}
	req.Groups = slices.DeleteFunc(req.Groups, func(g kmsg.DescribeShareGroupOffsetsRequestGroup) bool {
		err := a.need(acl.Describe, acl.Group, g.GroupID)
		if wantsAll[g.GroupID] = wantsAll[g.GroupID] || g.Topics == nil; err != nil {
			refused = append(refused, refusalOf[shareOffsetsOfGroup](g.GroupID, err))
		}
		return err != nil
	})
	return then(ruling{}, func(resp *kmsg.DescribeShareGroupOffsetsResponse) {
		for i := range resp.Groups {
			g := &resp.Groups[i]
			found := g.Topics
			g.Topics = nil
			for _, t := range found {
				if err := a.need(acl.Describe, acl.Topic, t.Topic); err == nil {
					g.Topics = append(g.Topics, t)
				} else if t.TopicID = [16]byte{}; !wantsAll[g.GroupID] {
					g.Topics = append(g.Topics, refusalOf[shareOffsetsOfTopic](t, err))
				}
			}
		}
		resp.Groups = append(resp.Groups, refused...)
	})
}

func (a *access) alterShareGroupOffsets(req *kmsg.AlterShareGroupOffsetsRequest) ruling {
	if err := a.need(acl.Read, acl.Group, req.GroupID); err != nil {
		return ruling{refusal: &kmsg.AlterShareGroupOffsetsResponse{ErrorCode: errorCode(err), ErrorMessage: errorMessage(err)}}
	}
	return unlessFailed(withhold(&req.Topics, "Topics", func(t kmsg.AlterShareGroupOffsetsRequestTopic) error {
		return a.need(acl.Read, acl.Topic, t.Topic)
	}))
}

func (a *access) deleteShareGroupOffsets(req *kmsg.DeleteShareGroupOffsetsRequest) ruling {
	if err := a.need(acl.Delete, acl.Group, req.GroupID); err != nil {
		return ruling{refusal: &kmsg.DeleteShareGroupOffsetsResponse{ErrorCode: errorCode(err), ErrorMessage: errorMessage(err)}}
	}
	return unlessFailed(withhold(&req.Topics, "Topics", func(t kmsg.DeleteShareGroupOffsetsRequestTopic) error {
		return a.need(acl.Read, acl.Topic, t.Topic)
	}))
}
