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
