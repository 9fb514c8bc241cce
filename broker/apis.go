package broker

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/wire"
)

// An api is one row of the table that serves both dispatch and ApiVersions.
type api struct {
	key                    kmsg.Key
	minVersion, maxVersion int16
	// onController says that the request changes the metadata, and is passed to the controller.
	onController bool
	guard        guard
	serving
}

// serving is one of three ways to serve an API. The session itself serves those that have none.
type serving struct {
	// handle runs on a goroutine of its own, and may block.
	handle func(*Broker, *request, kmsg.Request) kmsg.Response
	start  starter
	// logIn may block too. After its error the response is sent, and the connection closed.
	logIn func(*session, kmsg.Request) (kmsg.Response, error)
}

// Where a request is served.
const (
	here         = false
	onController = true
)

// apis returns what the broker serves, in the order of the keys.
func apis() []api {
	all := []api{
		// Produce v0-2 are refused, but librdkafka compresses only if they are advertised.
		{kmsg.Produce, 0, wire.MaxProduceVersion, here, eachPartition, serving{}},
		{kmsg.Fetch, minFetchVersion, wire.MaxFetchVersion, here, eachPartition, serving{}},
		{kmsg.ListOffsets, 0, 11, here, guardOf((*access).listOffsets), handler((*Broker).listOffsets)},
		{kmsg.Metadata, 0, 13, here, guardOf((*access).metadata), handler((*Broker).metadata)},
		{kmsg.FindCoordinator, 0, 6, here, guardOf((*access).findCoordinator), handler((*Broker).findCoordinator)},
		{kmsg.ApiVersions, 0, 5, here, anyClient, handler((*Broker).apiVersions)},
		{kmsg.CreateTopics, 0, 7, onController, guardOf((*access).createTopics), handler((*Broker).createTopics)},
		{kmsg.DeleteTopics, 0, 6, onController, guardOf((*access).deleteTopics), handler((*Broker).deleteTopics)},
		{kmsg.DeleteRecords, 0, 2, here, guardOf((*access).deleteRecords), handler((*Broker).deleteRecords)},
		{kmsg.InitProducerID, 0, 5, here, guardOf((*access).initProducerID), handler((*Broker).initProducerID)},
		{kmsg.OffsetForLeaderEpoch, 0, 4, here, guardOf((*access).offsetForLeaderEpoch), handler((*Broker).offsetForLeaderEpoch)},
		{kmsg.DescribeConfigs, 0, 4, here, guardOf((*access).describeConfigs), handler((*Broker).describeConfigs)},
		{kmsg.AlterConfigs, 0, 2, onController, guardOf((*access).alterConfigs), handler((*Broker).alterConfigs)},
		{kmsg.DescribeLogDirs, 0, 5, here, onCluster(acl.Describe), handler((*Broker).describeLogDirs)},
		{kmsg.CreatePartitions, 0, 3, onController, guardOf((*access).createPartitions), handler((*Broker).createPartitions)},
		{kmsg.IncrementalAlterConfigs, 0, 1, onController, guardOf((*access).incrementalAlterConfigs), handler((*Broker).incrementalAlterConfigs)},
		{kmsg.ListConfigResources, 0, 1, here, onCluster(acl.DescribeConfigs), handler((*Broker).listConfigResources)},
		{kmsg.DescribeCluster, 0, 2, here, guardOf((*access).describeCluster), handler((*Broker).describeCluster)},
		{kmsg.UpdateFeatures, 0, 2, here, onCluster(acl.Alter), handler((*Broker).updateFeatures)},

		// Moving leaders and replicas.
		{kmsg.ElectLeaders, 0, 2, onController, onCluster(acl.Alter), handler((*Broker).electLeaders)},
		{kmsg.AlterPartitionAssignments, 0, 1, onController, onCluster(acl.Alter), handler((*Broker).alterPartitionReassignments)},
		{kmsg.ListPartitionReassignments, 0, 0, here, onCluster(acl.Describe), handler((*Broker).listPartitionReassignments)},
		{kmsg.AlterReplicaLogDirs, 0, 2, here, guardOf((*access).alterReplicaLogDirs), handler((*Broker).alterReplicaLogDirs)},
		{kmsg.UnregisterBroker, 0, 0, onController, onCluster(acl.Alter), handler((*Broker).unregisterBroker)},

		// Groups.
		{kmsg.OffsetCommit, 0, 10, here, guardOf((*access).offsetCommit), onLoop((*Broker).offsetCommit)},
		{kmsg.OffsetFetch, 0, 10, here, guardOf((*access).offsetFetch), handler((*Broker).offsetFetch)},
		{kmsg.JoinGroup, 0, 9, here, guardOf((*access).joinGroup), onLoop((*Broker).joinGroup)},
		{kmsg.Heartbeat, 0, 4, here, guardOf((*access).heartbeat), onLoop((*Broker).heartbeat)},
		{kmsg.LeaveGroup, 0, 5, here, guardOf((*access).leaveGroup), handler((*Broker).leaveGroup)},
		{kmsg.SyncGroup, 0, 5, here, guardOf((*access).syncGroup), onLoop((*Broker).syncGroup)},
		{kmsg.DescribeGroups, 0, 6, here, guardOf((*access).describeGroups), handler((*Broker).describeGroups)},
		{kmsg.ListGroups, 0, 5, here, guardOf((*access).listGroups), handler((*Broker).listGroups)},
		{kmsg.TxnOffsetCommit, 0, 6, here, guardOf((*access).txnOffsetCommit), handler((*Broker).txnOffsetCommit)},
		{kmsg.DeleteGroups, 0, 3, here, guardOf((*access).deleteGroups), handler((*Broker).deleteGroups)},
		{kmsg.OffsetDelete, 0, 0, here, guardOf((*access).offsetDelete), handler((*Broker).offsetDelete)},
		{kmsg.ConsumerGroupHeartbeat, 0, 1, here, guardOf((*access).consumerGroupHeartbeat), onLoop((*Broker).consumerGroupHeartbeat)},
		{kmsg.ConsumerGroupDescribe, 0, 1, here, guardOf((*access).consumerGroupDescribe), handler((*Broker).consumerGroupDescribe)},
		{kmsg.ShareGroupHeartbeat, 1, 1, here, guardOf((*access).shareGroupHeartbeat), onLoop((*Broker).shareGroupHeartbeat)},
		{kmsg.ShareGroupDescribe, 1, 1, here, guardOf((*access).shareGroupDescribe), handler((*Broker).shareGroupDescribe)},
		{kmsg.DescribeShareGroupOffsets, 0, 1, here, guardOf((*access).describeShareGroupOffsets), handler((*Broker).describeShareGroupOffsets)},
		{kmsg.AlterShareGroupOffsets, 0, 0, here, guardOf((*access).alterShareGroupOffsets), handler((*Broker).alterShareGroupOffsets)},
		{kmsg.DeleteShareGroupOffsets, 0, 0, here, guardOf((*access).deleteShareGroupOffsets), handler((*Broker).deleteShareGroupOffsets)},

		// The delivery of share groups.
		{kmsg.ShareFetch, minShareVersion, wire.MaxShareFetchVersion, here, eachPartition, serving{}},
		{kmsg.ShareAcknowledge, minShareVersion, 2, here, eachPartition, serving{}},

		// Transactions.
		{kmsg.AddPartitionsToTxn, 0, 5, here, guardOf((*access).addPartitionsToTxn), handler((*Broker).addPartitionsToTxn)},
		{kmsg.AddOffsetsToTxn, 0, 4, here, guardOf((*access).addOffsetsToTxn), handler((*Broker).addOffsetsToTxn)},
		{kmsg.EndTxn, 0, 5, here, guardOf((*access).endTxn), onLoop((*Broker).endTxn)},
		{kmsg.WriteTxnMarkers, 0, 2, here, guardOf((*access).writeTxnMarkers), handler((*Broker).writeTxnMarkers)},
		{kmsg.DescribeProducers, 0, 0, here, guardOf((*access).describeProducers), handler((*Broker).describeProducers)},
		{kmsg.DescribeTransactions, 0, 0, here, guardOf((*access).describeTransactions), handler((*Broker).describeTransactions)},
		{kmsg.ListTransactions, 0, 2, here, guardOf((*access).listTransactions), handler((*Broker).listTransactions)},

		// Security. librdkafka uses SCRAM only if SaslHandshake v0 is advertised.
		{kmsg.SASLHandshake, 0, 1, here, anyClient, loginStep((*session).saslHandshake)},
		{kmsg.SASLAuthenticate, 0, 2, here, anyClient, loginStep((*session).saslAuthenticate)},
		{kmsg.DescribeACLs, 1, 3, here, onCluster(acl.Describe), handler((*Broker).describeACLs)},
		{kmsg.CreateACLs, 1, 3, onController, onCluster(acl.Alter), handler((*Broker).createACLs)},
		{kmsg.DeleteACLs, 1, 3, onController, onCluster(acl.Alter), handler((*Broker).deleteACLs)},
		{kmsg.DescribeUserSCRAMCredentials, 0, 0, here, onCluster(acl.Describe), handler((*Broker).describeUserSCRAMCredentials)},
		{kmsg.AlterUserSCRAMCredentials, 0, 0, onController, guardOf((*access).alterUserSCRAMCredentials), handler((*Broker).alterUserSCRAMCredentials)},
		{kmsg.DescribeClientQuotas, 0, 1, here, onCluster(acl.DescribeConfigs), handler((*Broker).describeClientQuotas)},
		{kmsg.AlterClientQuotas, 0, 1, onController, onCluster(acl.AlterConfigs), handler((*Broker).alterClientQuotas)},
	}
	slices.SortFunc(all, func(a, b api) int { return cmp.Compare(a.key, b.key) })
	return all
}

func handler[Req kmsg.Request, Resp kmsg.Response](handle func(*Broker, *request, Req) Resp) serving {
	return serving{handle: func(b *Broker, r *request, req kmsg.Request) kmsg.Response { return handle(b, r, req.(Req)) }}
}

func onLoop[Req kmsg.Request](start func(*Broker, *call, Req) bool) serving {
	return serving{start: func(b *Broker, c *call, req kmsg.Request) bool { return start(b, c, req.(Req)) }}
}

func loginStep[Req kmsg.Request, Resp kmsg.Response](step func(*session, Req) (Resp, error)) serving {
	return serving{logIn: func(s *session, req kmsg.Request) (kmsg.Response, error) { return step(s, req.(Req)) }}
}

// apiByKey indexes the table.
var apiByKey = func() map[int16]api {
	byKey := map[int16]api{}
	for _, a := range apis() {
		byKey[a.key.Int16()] = a
	}
	return byKey
}()
