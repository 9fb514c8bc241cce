package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/acl"
)

func (a *access) findCoordinator(req *kmsg.FindCoordinatorRequest) ruling {
	judge := func(key string) error {
		switch req.CoordinatorType {
		case coordinatorOfGroup:
			return a.need(acl.Describe, acl.Group, key)
		case coordinatorOfTransaction:
			return a.need(acl.Describe, acl.TransactionalID, key)
		}
		return a.needOnCluster(acl.ClusterAction)
	}
	resp := req.ResponseKind().(*kmsg.FindCoordinatorResponse)
	if req.Version < 4 {
		if resp.ErrorCode, resp.NodeID, resp.Port = errorCode(judge(req.CoordinatorKey)), -1, -1; resp.ErrorCode == 0 {
			return ruling{}
		}
		return ruling{refusal: resp}
	}
	req.CoordinatorKeys = slices.DeleteFunc(req.CoordinatorKeys, func(key string) bool {
		err := judge(key)
		if err != nil {
			resp.Coordinators = append(resp.Coordinators, noCoordinator(key, err))
		}
		return err != nil
	})
	if len(req.CoordinatorKeys) == 0 { // or the handler would still make its topic
		return ruling{refusal: resp}
	}
	return then(ruling{}, func(found *kmsg.FindCoordinatorResponse) {
		found.Coordinators = append(found.Coordinators, resp.Coordinators...)
	})
}

func (a *access) asMember(group string, req kmsg.Request) ruling {
	return refuseIf(a.need(acl.Read, acl.Group, group), req)
}

func (a *access) joinGroup(req *kmsg.JoinGroupRequest) ruling   { return a.asMember(req.Group, req) }
func (a *access) syncGroup(req *kmsg.SyncGroupRequest) ruling   { return a.asMember(req.Group, req) }
func (a *access) heartbeat(req *kmsg.HeartbeatRequest) ruling   { return a.asMember(req.Group, req) }
func (a *access) leaveGroup(req *kmsg.LeaveGroupRequest) ruling { return a.asMember(req.Group, req) }

// consumerGroupHeartbeat leaves a subscription by expression to the coordinator, which resolves it by the same ACLs.
func (a *access) consumerGroupHeartbeat(req *kmsg.ConsumerGroupHeartbeatRequest) ruling {
	return a.asSubscriber(req.Group, req.SubscribedTopicNames, req)
}

func (a *access) asSubscriber(group string, topics []string, req kmsg.Request) ruling {
	err := a.need(acl.Read, acl.Group, group)
	for i := 0; err == nil && i < len(topics); i++ {
		err = a.need(acl.Describe, acl.Topic, topics[i])
	}
	return refuseIf(err, req)
}

func (a *access) offsetCommit(req *kmsg.OffsetCommitRequest) ruling {
	if r := a.asMember(req.Group, req); r.refusal != nil {
		return r
	}
	return withhold(&req.Topics, "Topics", func(t kmsg.OffsetCommitRequestTopic) error {
		return a.needOnTopic(acl.Read, t.Topic, t.TopicID, req.Version >= 10)
	})
}

func (a *access) offsetDelete(req *kmsg.OffsetDeleteRequest) ruling {
	if err := a.need(acl.Delete, acl.Group, req.Group); err != nil {
		return ruling{refusal: &kmsg.OffsetDeleteResponse{ErrorCode: errorCode(err)}}
	}
	return unlessFailed(withhold(&req.Topics, "Topics", func(t kmsg.OffsetDeleteRequestTopic) error { return a.need(acl.Read, acl.Topic, t.Topic) }))
}

// offsetFetch changes nothing, so its topics are judged in the response. Those that were not asked for
// by name are left out.
func (a *access) offsetFetch(req *kmsg.OffsetFetchRequest) ruling {
	if req.Version >= 8 {
		return a.offsetFetchOfGroups(req)
	}
	if err := a.need(acl.Describe, acl.Group, req.Group); err != nil {
		if req.Version >= 2 { // before that, only partitions have a code
			req.Topics = nil
		}
		return refuseIf(err, req)
	}
	r := withhold(&req.Topics, "Topics", func(t kmsg.OffsetFetchRequestTopic) error { return a.need(acl.Describe, acl.Topic, t.Topic) })
	return then(r, func(resp *kmsg.OffsetFetchResponse) {
		resp.Topics = slices.DeleteFunc(resp.Topics, func(t kmsg.OffsetFetchResponseTopic) bool { return !a.may(acl.Describe, acl.Topic, t.Topic) })
	})
}

func (a *access) offsetFetchOfGroups(req *kmsg.OffsetFetchRequest) ruling {
	var refused []kmsg.OffsetFetchResponseGroup
	wantsAll := map[string]bool{}
	req.Groups = slices.DeleteFunc(req.Groups, func(g kmsg.OffsetFetchRequestGroup) bool {
		err := a.need(acl.Describe, acl.Group, g.Group)
		if wantsAll[g.Group] = wantsAll[g.Group] || g.Topics == nil; err != nil {
			refused = append(refused, refusalOf[kmsg.OffsetFetchResponseGroup](g.Group, err))
		}
		return err != nil
	})
	return then(ruling{}, func(resp *kmsg.OffsetFetchResponse) {
		for i := range resp.Groups {
			g := &resp.Groups[i]
			found := g.Topics
			g.Topics = nil
			for _, t := range found {
				if err := a.needOnTopic(acl.Describe, t.Topic, t.TopicID, req.Version >= 10); err == nil {
					g.Topics = append(g.Topics, t)
				} else if !wantsAll[g.Group] {
					g.Topics = append(g.Topics, refusalOf[kmsg.OffsetFetchResponseGroupTopic](t, err))
				}
			}
		}
		resp.Groups = append(resp.Groups, refused...)
	})
}

func (a *access) describeGroups(req *kmsg.DescribeGroupsRequest) ruling {
	r := withhold(&req.Groups, "Groups", func(group string) error { return a.need(acl.Describe, acl.Group, group) })
	return then(r, func(resp *kmsg.DescribeGroupsResponse) {
		for i := range resp.Groups {
			a.narrow(&resp.Groups[i].AuthorizedOperations, acl.Group, resp.Groups[i].Group)
		}
	})
}

// consumerGroupDescribe refuses a group whose assignments name a topic that the client may not describe.
func (a *access) consumerGroupDescribe(req *kmsg.ConsumerGroupDescribeRequest) ruling {
	hidden := func(t kmsg.AssignmentTopicPartition) bool { return !a.may(acl.Describe, acl.Topic, t.Topic) }
	r := withhold(&req.Groups, "Groups", func(group string) error { return a.need(acl.Describe, acl.Group, group) })
	return then(r, func(resp *kmsg.ConsumerGroupDescribeResponse) {
		for i := range resp.Groups {
			g := &resp.Groups[i]
			a.narrow(&g.AuthorizedOperations, acl.Group, g.Group)
			if slices.ContainsFunc(g.Members, func(m kmsg.ConsumerGroupDescribeResponseGroupMember) bool {
				return slices.ContainsFunc(m.Assignment.TopicPartitions, hidden) || slices.ContainsFunc(m.TargetAssignment.TopicPartitions, hidden)
			}) {
				*g = refusalOf[kmsg.ConsumerGroupDescribeResponseGroup](g.Group, kerr.TopicAuthorizationFailed)
			}
		}
	})
}

func (a *access) listGroups(*kmsg.ListGroupsRequest) ruling {
	if a.mayOnCluster(acl.Describe) {
		return ruling{}
	}
	return then(ruling{}, func(resp *kmsg.ListGroupsResponse) {
		resp.Groups = slices.DeleteFunc(resp.Groups, func(g kmsg.ListGroupsResponseGroup) bool { return !a.may(acl.Describe, acl.Group, g.Group) })
	})
}

func (a *access) deleteGroups(req *kmsg.DeleteGroupsRequest) ruling {
	return withhold(&req.Groups, "Groups", func(group string) error { return a.need(acl.Delete, acl.Group, group) })
}
