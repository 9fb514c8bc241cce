package broker

import (
	"cmp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/internal/config"
)

// metadata leaves the right to create a topic to the handler, since a topic can be deleted between the two.
func (a *access) metadata(req *kmsg.MetadataRequest) ruling {
	all := req.Topics == nil || req.Version == 0 && len(req.Topics) == 0
	var withheld []kmsg.MetadataResponseTopic
	if names, _, _ := requestedTopics(req); len(names) > 0 {
		req.Topics = slices.DeleteFunc(req.Topics, func(t kmsg.MetadataRequestTopic) bool {
			err := a.need(acl.Describe, acl.Topic, *t.Topic)
			if err != nil {
				withheld = append(withheld, refusedMetadata(t.Topic, meta.TopicID{}, err))
			}
			return err != nil
		})
	}
	asked := !all && len(req.Topics) > 0
	return then(ruling{}, func(resp *kmsg.MetadataResponse) {
		described := resp.Topics // which other answers may share
		resp.Topics = withheld
		for _, t := range described {
			switch {
			case !all && !asked: // in v0, the empty list that is left asks for all
			case t.Topic == nil || resp.ErrorCode != 0:
				resp.Topics = append(resp.Topics, t)
			case a.may(acl.Describe, acl.Topic, *t.Topic):
				a.narrow(&t.AuthorizedOperations, acl.Topic, *t.Topic)
				resp.Topics = append(resp.Topics, t)
			case asked: // by its id
				resp.Topics = append(resp.Topics, refusedMetadata(nil, t.TopicID, kerr.TopicAuthorizationFailed))
			}
		}
		a.narrowCluster(&resp.AuthorizedOperations, req.IncludeClusterAuthorizedOperations)
	})
}

func (a *access) describeCluster(req *kmsg.DescribeClusterRequest) ruling {
	return then(ruling{}, func(resp *kmsg.DescribeClusterResponse) {
		a.narrowCluster(&resp.ClusterAuthorizedOperations, req.IncludeClusterAuthorizedOperations)
	})
}

func (a *access) narrowCluster(operations *int32, asked bool) {
	if a.narrow(operations, acl.Cluster, acl.ClusterName); asked && !a.mayOnCluster(acl.Describe) {
		*operations = 0
	}
}

func (a *access) listOffsets(req *kmsg.ListOffsetsRequest) ruling {
	return withhold(&req.Topics, "Topics", func(t kmsg.ListOffsetsRequestTopic) error { return a.need(acl.Describe, acl.Topic, t.Topic) })
}

func (a *access) offsetForLeaderEpoch(req *kmsg.OffsetForLeaderEpochRequest) ruling {
	return withhold(&req.Topics, "Topics", func(t kmsg.OffsetForLeaderEpochRequestTopic) error {
		return a.needUnless(acl.ClusterAction, acl.Describe, t.Topic)
	})
}

// needUnless is need for a topic, unless the client has a right to the cluster that covers them all.
func (a *access) needUnless(onCluster, op acl.Operation, topic string) error {
	if a.mayOnCluster(onCluster) {
		return nil
	}
	return a.need(op, acl.Topic, topic)
}

func (a *access) needToCreate(topic string) error { return a.needUnless(acl.Create, acl.Create, topic) }

func (a *access) deleteRecords(req *kmsg.DeleteRecordsRequest) ruling {
	return withhold(&req.Topics, "Topics", func(t kmsg.DeleteRecordsRequestTopic) error { return a.need(acl.Delete, acl.Topic, t.Topic) })
}

func (a *access) describeProducers(req *kmsg.DescribeProducersRequest) ruling {
	return withhold(&req.Topics, "Topics", func(t kmsg.DescribeProducersRequestTopic) error { return a.need(acl.Read, acl.Topic, t.Topic) })
}

func (a *access) createTopics(req *kmsg.CreateTopicsRequest) ruling {
	r := withhold(&req.Topics, "Topics", func(t kmsg.CreateTopicsRequestTopic) error { return a.needToCreate(t.Topic) })
	return then(r, func(resp *kmsg.CreateTopicsResponse) {
		for i := range resp.Topics {
			if t := &resp.Topics[i]; t.ErrorCode == 0 && !a.may(acl.DescribeConfigs, acl.Topic, t.Topic) {
				t.ConfigErrorCode, t.NumPartitions, t.ReplicationFactor, t.Configs = kerr.TopicAuthorizationFailed.Code, -1, -1, t.Configs[:0]
			}
		}
	})
}

func (a *access) createPartitions(req *kmsg.CreatePartitionsRequest) ruling {
	return withhold(&req.Topics, "Topics", func(t kmsg.CreatePartitionsRequestTopic) error { return a.need(acl.Alter, acl.Topic, t.Topic) })
}

func (a *access) deleteTopics(req *kmsg.DeleteTopicsRequest) ruling {
	if a.mayOnCluster(acl.Delete) {
		return ruling{}
	}
	byName := func(name string) error {
		if err := a.need(acl.Describe, acl.Topic, name); err != nil {
			return err
		}
		err := a.need(acl.Delete, acl.Topic, name)
		if err != nil && a.broker.image().Topic(name) == nil {
			return kerr.UnknownTopicOrPartition
		}
		return err
	}
	var refused []kmsg.DeleteTopicsResponseTopic
	refuse := func(t kmsg.DeleteTopicsRequestTopic, err error) bool {
		if err != nil {
			refused = append(refused, refusalOf[kmsg.DeleteTopicsResponseTopic](t, err))
		}
		return err != nil
	}
	req.TopicNames = slices.DeleteFunc(req.TopicNames, func(name string) bool { return refuse(kmsg.DeleteTopicsRequestTopic{Topic: &name}, byName(name)) })
	req.Topics = slices.DeleteFunc(req.Topics, func(t kmsg.DeleteTopicsRequestTopic) bool {
		if t.Topic != nil {
			return refuse(t, byName(*t.Topic)) // the handler refuses one that also has an id
		}
		if found := a.broker.image().TopicByID(t.TopicID); found != nil && a.may(acl.Describe, acl.Topic, found.Name) {
			t.Topic = &found.Name
		}
		return refuse(t, a.needOnTopic(acl.Delete, "", t.TopicID, true))
	})
	return then(ruling{}, func(resp *kmsg.DeleteTopicsResponse) { resp.Topics = append(resp.Topics, refused...) })
}

func (a *access) describeConfigs(req *kmsg.DescribeConfigsRequest) ruling {
	return withhold(&req.Resources, "Resources", func(r kmsg.DescribeConfigsRequestResource) error {
		return a.needOnSettings(acl.DescribeConfigs, r.ResourceType, r.ResourceName)
	})
}

func (a *access) alterConfigs(req *kmsg.AlterConfigsRequest) ruling {
	return withhold(&req.Resources, "Resources", func(r kmsg.AlterConfigsRequestResource) error {
		err := a.needOnSettings(acl.AlterConfigs, r.ResourceType, r.ResourceName)
		for _, c := range r.Configs {
			err = cmp.Or(err, a.needToSet(c.Name, c.Value))
		}
		return err
	})
}

func (a *access) incrementalAlterConfigs(req *kmsg.IncrementalAlterConfigsRequest) ruling {
	return withhold(&req.Resources, "Resources", func(r kmsg.IncrementalAlterConfigsRequestResource) error {
		err := a.needOnSettings(acl.AlterConfigs, r.ResourceType, r.ResourceName)
		for _, c := range r.Configs {
			err = cmp.Or(err, a.needToSet(c.Name, c.Value))
		}
		return err
	})
}

// needToSet lets only those who may write to a topic have the broker write a group's dead letters there.
func (a *access) needToSet(setting string, value *string) error {
	if setting != config.DeadLetterTopicSetting || value == nil || strings.TrimSpace(*value) == "" {
		return nil
	}
	return a.need(acl.Write, acl.Topic, strings.TrimSpace(*value))
}

func (a *access) needOnSettings(op acl.Operation, of kmsg.ConfigResourceType, name string) error {
	if kind := map[kmsg.ConfigResourceType]acl.Kind{kmsg.ConfigResourceTypeTopic: acl.Topic, kmsg.ConfigResourceTypeGroupConfig: acl.Group}[of]; kind != 0 {
		return a.need(op, kind, name)
	}
	return a.needOnCluster(op)
}

func (a *access) alterUserSCRAMCredentials(req *kmsg.AlterUserSCRAMCredentialsRequest) ruling {
	err := a.needOnCluster(acl.Alter)
	if err == nil {
		return ruling{}
	}
	users, _ := userChanges(req)
	return ruling{refusal: userResults(req, users, slices.Repeat([]error{err}, len(users)))}
}
