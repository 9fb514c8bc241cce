//go:build e2e

package differential

import (
	"fmt"
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/wire/record"
)

// A walker makes a request of any API, about the resources of furnish. It goes by the names of the
// fields, so an API that Weir gains is walked with no change here.
type walker struct {
	caller
	topics []*topic // own, foreign, and the same two that do not exist
}

// request names every topic, and both groups or transactions if it can. Otherwise it names an own one.
func (w walker) request(key, version int16) kmsg.Request {
	req := kmsg.RequestForKey(key)
	w.fill(reflect.ValueOf(req).Elem(), w.topics[0])
	req.SetVersion(version)
	return req
}

func (w walker) fill(v reflect.Value, t *topic) {
	v.Addr().Interface().(interface{ Default() }).Default()
	own, foreign, names := w.name("own"), w.name("foreign"), []string{}
	for _, t := range w.topics {
		names = append(names, t.name)
	}
	values := map[string]any{
		"Topic": t.name, "TopicID": t.id, "TopicNames": names, "Partitions": []int32{0}, "Replicas": []int32{1},
		"Group": own, "Groups": []string{own, foreign, own + "-consumers", foreign + "-consumers", own + "-missing"},
		"GroupID": own + "-workers", "GroupIDs": []string{own + "-workers", foreign + "-workers", own + "-idle", own + "-missing"},
		"TransactionalID": own, "TransactionalIDs": []string{own + "-open", foreign + "-open", own + "-missing"}, "ProducerID": int64(unknownProducerID),
		"Records": []byte(record.Build(record.BuildOptions{}, record.Record{Timestamp: yesterday})), "Acks": int16(-1),
		"ReplicaID": int32(-1), "Timestamp": int64(-1), "PartitionMaxBytes": int32(noLimit), "SessionEpoch": int32(-1),
		"NumPartitions": int32(1), "ReplicationFactor": int16(1), "Count": int32(2), "BrokerID": int32(7), "TransactionVersion": int8(1),
		"TimeoutMillis": int32(timeoutMs), "SessionTimeoutMillis": int32(longMs), "TransactionTimeoutMillis": int32(longMs),
		"ClientSoftwareName": "weir-test", "ClientSoftwareVersion": "1.0", "ValidateOnly": true, "Dir": "/no/such/folder",
		"IncludeAuthorizedOperations": true, "IncludeTopicAuthorizedOperations": true, "IncludeClusterAuthorizedOperations": true,
	}
	for f, field := range v.Fields() {
		add := func(t *topic) {
			field.Set(reflect.Append(field, reflect.Zero(f.Type.Elem())))
			w.fill(field.Index(field.Len()-1), t)
		}
		switch value := reflect.ValueOf(values[f.Name]); {
		case value.IsValid() && value.Type() == f.Type:
			field.Set(value)
		case f.Name == "Topics":
			for _, t := range w.topics {
				add(t)
			}
		case f.Name == "Partitions", f.Name == "Dirs", f.Name == "Markers", f.Name == "Transactions", f.Name == "Groups":
			add(t)
		}
	}
}

// vary completes what fill cannot, and calls with each form of a request that takes other rights.
func (w walker) vary(req kmsg.Request, call func(kmsg.Request) kmsg.Response) {
	own, foreign := w.name("own"), w.name("foreign")
	switch req := req.(type) {
	case *kmsg.ProduceRequest:
		call(req)
		req.Topics, req.Acks = req.Topics[1:2], 0
		call(req)
		req.TransactionID, req.Acks = &own, -1
		req.Topics[0].Partitions[0].Records = w.records(record.BuildOptions{Producer: &record.Producer{ID: unknownProducerID}, Transactional: true})
	case *kmsg.MetadataRequest:
		w.varyMetadata(req, call)
	case *kmsg.FindCoordinatorRequest:
		req.CoordinatorKey, req.CoordinatorKeys = own, []string{own, foreign}
		call(req)
		req.CoordinatorType = 1
	case *kmsg.OffsetFetchRequest:
		req.Groups = append(req.Groups, kmsg.OffsetFetchRequestGroup{Group: foreign, MemberEpoch: -1, Topics: req.Groups[0].Topics})
		if req.Version >= 2 {
			call(req)
			req.Topics, req.Groups[0].Topics = nil, nil
		}
	case *kmsg.JoinGroupRequest:
		req.MemberID, req.ProtocolType, req.Protocols = "stranger", "consumer", []kmsg.JoinGroupRequestProtocol{{Name: "range"}}
	case *kmsg.SyncGroupRequest:
		req.ProtocolType, req.Protocol = new("consumer"), new("range")
	case *kmsg.OffsetDeleteRequest:
		call(req)
		req.Group = own + "-consumers" // which DeleteGroups has had to leave
	case *kmsg.LeaveGroupRequest:
		req.MemberID, req.Members = "stranger", []kmsg.LeaveGroupRequestMember{{MemberID: "stranger"}}
	case *kmsg.ConsumerGroupHeartbeatRequest:
		group := fmt.Sprint(own, "-joined-", req.Version)
		call(joinAsConsumer(req.Version, group+"-both", []string{own, foreign}))
		call(joinAsConsumer(req.Version, group, []string{own}))
		call(&kmsg.ConsumerGroupDescribeRequest{Groups: []string{group}, IncludeAuthorizedOperations: true})
		return
	case *kmsg.ShareGroupHeartbeatRequest:
		call(joinShareGroup(own+"-workers", own, foreign))
		call(joinShareGroup(foreign+"-workers", own))
		call(joinShareGroup(own+"-workers", own))
		return
	case *kmsg.ShareFetchRequest, *kmsg.ShareAcknowledgeRequest:
		w.varySharing(req.GetVersion(), call)
		return
	case *kmsg.DescribeShareGroupOffsetsRequest:
		req.Groups[0].GroupID = own + "-idle"
		req.Groups = append(req.Groups, kmsg.DescribeShareGroupOffsetsRequestGroup{GroupID: foreign + "-idle", Topics: req.Groups[0].Topics})
		call(req)
		req.Groups[0].Topics = nil
	case *kmsg.AlterShareGroupOffsetsRequest:
		call(req)
		req.GroupID = own + "-idle"
	case *kmsg.DeleteShareGroupOffsetsRequest:
		call(req)
		req.GroupID = own + "-idle"
	case *kmsg.InitProducerIDRequest:
		req.ProducerID = -1
		call(req)
		req.TransactionalID = new(own + "-new")
	case *kmsg.AddPartitionsToTxnRequest:
		call(req)
		req.Topics = req.Topics[:1]
	case *kmsg.DeleteTopicsRequest:
		if req.Version >= 6 {
			call(req)
			for i, t := range w.topics {
				req.Topics[i] = kmsg.DeleteTopicsRequestTopic{Topic: &t.name}
			}
		}
	default:
		w.completeAdmin(req)
	}
	call(req)
}

func (w walker) varyMetadata(req *kmsg.MetadataRequest, call func(kmsg.Request) kmsg.Response) {
	if req.Version >= 12 {
		call(req) // by id
	}
	for i, t := range w.topics {
		req.Topics[i] = kmsg.MetadataRequestTopic{Topic: &t.name}
	}
	if req.Version < 4 { // these create what is missing
		req.Topics = req.Topics[:2]
	}
	call(req)
	if req.Version%8 == 0 {
		name := w.name(fmt.Sprint("own-auto-", req.Version))
		req.AllowAutoTopicCreation, req.Topics = true, []kmsg.MetadataRequestTopic{{Topic: &name}}
		if !isRefusal(call(req)) {
			w.awaitCreated(name)
		}
	}
	req.AllowAutoTopicCreation, req.Topics = false, nil
}

// varySharing opens a session with each mix of an own and a foreign group and topic, and closes it by accepting what it got.
func (w walker) varySharing(version int16, call func(kmsg.Request) kmsg.Response) {
	own, foreign := w.topics[:1], w.topics[1:2] // under ACLs, Kafka fails a whole request for a topic that does not exist
	w.probe(w.produceTo(own[0], 0, w.records(record.BuildOptions{})))
	for i, group := range []string{w.name("own-workers"), w.name("own-workers"), w.name("foreign-workers")} {
		if w.topics = own; i == 1 {
			w.topics = foreign
		}
		fetch := w.request(kmsg.ShareFetch.Int16(), version).(*kmsg.ShareFetchRequest)
		fetch.GroupID, fetch.MemberID = &group, new("member")
		fetch.MaxWaitMillis, fetch.MinBytes, fetch.MaxRecords, fetch.BatchSize = timeoutMs, 1, 500, 500
		taken := kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{AcknowledgeTypes: []int8{accept}}
		for _, t := range call(fetch).(*kmsg.ShareFetchResponse).Topics {
			if got := t.Partitions[0].AcquiredRecords; len(got) > 0 {
				taken.FirstOffset, taken.LastOffset = got[0].FirstOffset, got[len(got)-1].LastOffset
			}
		}
		ack := w.request(kmsg.ShareAcknowledge.Int16(), version).(*kmsg.ShareAcknowledgeRequest)
		ack.GroupID, ack.MemberID, ack.ShareSessionEpoch = &group, new("member"), -1
		for _, t := range ack.Topics {
			t.Partitions[0].AcknowledgementBatches = append(t.Partitions[0].AcknowledgementBatches, taken)
		}
		call(ack)
	}
}

// completeAdmin fills the requests about settings and security, with what changes nothing for other sequences.
func (w walker) completeAdmin(req kmsg.Request) {
	name, resources := w.name("made"), []resource{{kmsg.ConfigResourceTypeBroker, "1"}}
	for _, t := range w.topics {
		resources = append(resources, resource{kmsg.ConfigResourceTypeTopic, t.name})
	}
	resources = append(resources, resource{kmsg.ConfigResourceTypeGroupConfig, w.name("own-group")}, resource{kmsg.ConfigResourceTypeGroupConfig, w.name("foreign-group")})
	switch req := req.(type) {
	case *kmsg.DescribeConfigsRequest:
		for _, r := range resources {
			req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{
				ResourceType: r.kind, ResourceName: r.name, ConfigNames: []string{"message.max.bytes", "max.message.bytes", "share.isolation.level"},
			})
		}
	case *kmsg.AlterConfigsRequest:
		for _, r := range resources {
			req.Resources = append(req.Resources, kmsg.AlterConfigsRequestResource{ResourceType: r.kind, ResourceName: r.name})
		}
	case *kmsg.IncrementalAlterConfigsRequest:
		for _, r := range resources {
			req.Resources = append(req.Resources, kmsg.IncrementalAlterConfigsRequestResource{ResourceType: r.kind, ResourceName: r.name})
		}
	case *kmsg.CreateACLsRequest:
		req.Creations = append(req.Creations, readingOf(name, acl.Wildcard))
	case *kmsg.DescribeACLsRequest:
		req.ResourceType, req.ResourceName, req.ResourcePatternType, req.Operation, req.PermissionType = acl.Topic, new(w.name("own")), acl.Prefixed, 1, 1
	case *kmsg.DeleteACLsRequest:
		req.Filters = []kmsg.DeleteACLsRequestFilter{{
			ResourceType: acl.Topic, ResourceName: &name, ResourcePatternType: acl.Literal, Operation: acl.Read, PermissionType: acl.Allow,
		}}
	case *kmsg.DescribeUserSCRAMCredentialsRequest:
		req.Users = []kmsg.DescribeUserSCRAMCredentialsRequestUser{{Name: w.name("user")}}
	case *kmsg.AlterUserSCRAMCredentialsRequest:
		req.Upsertions = append(req.Upsertions, w.credential(name, 1, 4096))
		req.Deletions = []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: w.name("missing"), Mechanism: 1}}
	case *kmsg.DescribeClientQuotasRequest:
		req.Components = []kmsg.DescribeClientQuotasRequestComponent{{EntityType: "user", Match: &name}}
	case *kmsg.AlterClientQuotasRequest:
		req.Entries = []kmsg.AlterClientQuotasRequestEntry{{
			Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user", Name: &name}},
			Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: highRate}},
		}}
	}
}
