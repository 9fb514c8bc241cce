package broker

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/internal/config"
)

// metadata answers Metadata v0-13.
//
// Unlike Kafka, it waits for a topic that it creates, so the same reply describes the topic or says
// why it was refused.
func (b *Broker) metadata(r *request, req *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	resp := req.ResponseKind().(*kmsg.MetadataResponse)
	names, ids, ok := requestedTopics(req)
	if !ok {
		resp.ErrorCode = kerr.InvalidRequest.Code
		for _, t := range req.Topics {
			out := refusedMetadata(cmp.Or(t.Topic, new("")), t.TopicID, kerr.InvalidRequest)
			out.IsInternal = false // as in Kafka, which looks at no name in a malformed request
			resp.Topics = append(resp.Topics, out)
		}
		return resp
	}
	var refused map[string]error
	if b.settings.AutoCreateTopics && (req.AllowAutoTopicCreation || req.Version < 4) {
		refused = b.autoCreateTopics(r, names)
	}

	served := b.served.Load()
	im := served.Image
	resp.ClusterID, resp.ControllerID = &im.ClusterID, im.ControllerID
	for _, id := range slices.Sorted(maps.Keys(im.Brokers)) {
		n := im.Brokers[id]
		if host, port, listens := n.Listener(r.listener); listens && !n.Fenced {
			resp.Brokers = append(resp.Brokers, kmsg.MetadataResponseBroker{NodeID: id, Host: host, Port: port, Rack: nullableRack(n)})
		}
	}
	if req.Topics == nil || req.Version == 0 && len(req.Topics) == 0 {
		if resp.Topics = served.allTopics(); req.IncludeTopicAuthorizedOperations {
			resp.Topics = slices.Clone(resp.Topics)
		}
	}
	for _, name := range names {
		if t := im.Topic(name); t != nil {
			resp.Topics = append(resp.Topics, topicMetadata(im, t))
		} else {
			err := cmp.Or(refused[name], config.ValidateTopicName(name), error(kerr.UnknownTopicOrPartition))
			resp.Topics = append(resp.Topics, refusedMetadata(&name, meta.TopicID{}, err))
		}
	}
	for _, id := range ids {
		if t := im.TopicByID(id); t != nil {
			resp.Topics = append(resp.Topics, topicMetadata(im, t))
		} else {
			resp.Topics = append(resp.Topics, refusedMetadata(nil, id, kerr.UnknownTopicID))
		}
	}

	if req.IncludeClusterAuthorizedOperations {
		resp.AuthorizedOperations = clusterOperations
	}
	for i := range resp.Topics {
		if t := &resp.Topics[i]; req.IncludeTopicAuthorizedOperations && t.Topic != nil && t.ErrorCode != kerr.TopicAuthorizationFailed.Code {
			t.AuthorizedOperations = topicOperations
		}
	}
	return resp
}

// topicOperations has a bit for each operation on a topic. The guard takes out what the client may not do.
const topicOperations int32 = 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationWrite | 1<<kmsg.ACLOperationCreate |
	1<<kmsg.ACLOperationDelete | 1<<kmsg.ACLOperationAlter | 1<<kmsg.ACLOperationDescribe |
	1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs

// requestedTopics returns the distinct names or ids that a request asks for. As in Kafka, ids count
// from v12 on, and a request with any id has its names ignored.
func requestedTopics(req *kmsg.MetadataRequest) (names []string, ids []meta.TopicID, ok bool) {
	for _, t := range req.Topics {
		switch hasID := t.TopicID != (meta.TopicID{}); {
		case hasID && req.Version >= 12:
			ids = append(ids, t.TopicID)
		case hasID || t.Topic == nil:
			return nil, nil, false
		default:
			names = append(names, *t.Topic)
		}
	}
	if len(ids) > 0 {
		names = nil
	}
	names, _ = distinctBy(names, func(name string) string { return name })
	ids, _ = distinctBy(ids, func(id meta.TopicID) meta.TopicID { return id })
	return names, ids, true
}

// autoCreateTopics creates those of names that do not exist, if the client may, and returns the refusals.
// It leaves out internal topics, whose shape only their coordinator knows.
func (b *Broker) autoCreateTopics(r *request, names []string) map[string]error {
	im, refused := b.image(), map[string]error{}
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		if im.Topic(name) != nil {
			return true
		}
		refused[name] = r.access.needToCreate(name)
		return refused[name] != nil || controller.IsInternal(name) || config.ValidateTopicName(name) != nil
	})
	if len(missing) == 0 {
		return refused
	}
	ctx, cancel := context.WithTimeout(r.ctx, askTimeout)
	defer cancel()
	for i, err := range b.member.AutoCreateTopics(ctx, missing) {
		if kerr.IsRetriable(err) {
			err = kerr.LeaderNotAvailable // the code on which every client asks again
		}
		refused[missing[i]] = err
	}
	return refused
}

func refusedMetadata(name *string, id meta.TopicID, err error) kmsg.MetadataResponseTopic {
	out := kmsg.NewMetadataResponseTopic()
	out.Topic, out.TopicID, out.ErrorCode = name, id, errorCode(err)
	out.IsInternal = name != nil && controller.IsInternal(*name)
	return out
}

// describeAll returns the metadata of every topic, in order of name.
func describeAll(im *meta.Image) []kmsg.MetadataResponseTopic {
	all := make([]kmsg.MetadataResponseTopic, 0, im.TopicCount())
	for _, t := range topicsByName(im) {
		all = append(all, topicMetadata(im, t))
	}
	return all
}

func topicMetadata(im *meta.Image, t *meta.Topic) kmsg.MetadataResponseTopic {
	out := kmsg.NewMetadataResponseTopic()
	out.Topic, out.TopicID, out.IsInternal = &t.Name, t.ID, controller.IsInternal(t.Name)
	out.Partitions = make([]kmsg.MetadataResponseTopicPartition, len(t.Partitions))
	for i, p := range t.Partitions {
		part := &out.Partitions[i]
		part.Partition, part.Leader, part.LeaderEpoch = int32(i), p.Leader, p.LeaderEpoch
		part.Replicas, part.ISR = p.Replicas, p.ISR
		if !im.Live(p.Leader) {
			part.Leader, part.ErrorCode = meta.NoLeader, kerr.LeaderNotAvailable.Code
		}
		for _, id := range p.Replicas {
			if !im.Live(id) {
				part.OfflineReplicas = append(part.OfflineReplicas, id)
			}
		}
	}
	return out
}
