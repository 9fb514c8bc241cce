package broker

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire"
)

// An api is one row of the table that serves both dispatch and ApiVersions.
type api struct {
	key                    kmsg.Key
	minVersion, maxVersion int16
	// onController says that the request changes the metadata, and is passed to the controller.
	onController bool
	serving
}

// serving is one of two ways to serve an API. The session itself serves those that have neither.
type serving struct {
	// handle runs on a goroutine of its own, and may block.
	handle func(*Broker, *request, kmsg.Request) kmsg.Response
	start  starter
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
		{kmsg.Produce, 0, wire.MaxProduceVersion, here, serving{}},
		{kmsg.Fetch, minFetchVersion, wire.MaxFetchVersion, here, serving{}},
		{kmsg.ListOffsets, 0, 11, here, handler((*Broker).listOffsets)},
		{kmsg.Metadata, 0, 13, here, handler((*Broker).metadata)},
		{kmsg.FindCoordinator, 0, 6, here, handler((*Broker).findCoordinator)},
		{kmsg.ApiVersions, 0, 5, here, handler((*Broker).apiVersions)},
		{kmsg.CreateTopics, 0, 7, onController, handler((*Broker).createTopics)},
		{kmsg.DeleteTopics, 0, 6, onController, handler((*Broker).deleteTopics)},
		{kmsg.DeleteRecords, 0, 2, here, handler((*Broker).deleteRecords)},
		{kmsg.InitProducerID, 0, 5, here, handler((*Broker).initProducerID)},
		{kmsg.OffsetForLeaderEpoch, 0, 4, here, handler((*Broker).offsetForLeaderEpoch)},
		{kmsg.DescribeConfigs, 0, 4, here, handler((*Broker).describeConfigs)},
		{kmsg.AlterConfigs, 0, 2, onController, handler((*Broker).alterConfigs)},
		{kmsg.DescribeLogDirs, 0, 5, here, handler((*Broker).describeLogDirs)},
		{kmsg.CreatePartitions, 0, 3, onController, handler((*Broker).createPartitions)},
		{kmsg.IncrementalAlterConfigs, 0, 1, onController, handler((*Broker).incrementalAlterConfigs)},
		{kmsg.DescribeCluster, 0, 2, here, handler((*Broker).describeCluster)},

		// Moving leaders and replicas.
		{kmsg.ElectLeaders, 0, 2, onController, handler((*Broker).electLeaders)},
		{kmsg.AlterPartitionAssignments, 0, 1, onController, handler((*Broker).alterPartitionReassignments)},
		{kmsg.ListPartitionReassignments, 0, 0, here, handler((*Broker).listPartitionReassignments)},
		{kmsg.UnregisterBroker, 0, 0, onController, handler((*Broker).unregisterBroker)},

		// Groups.
		{kmsg.OffsetCommit, 0, 10, here, onLoop((*Broker).offsetCommit)},
		{kmsg.OffsetFetch, 0, 10, here, handler((*Broker).offsetFetch)},
		{kmsg.JoinGroup, 0, 9, here, onLoop((*Broker).joinGroup)},
		{kmsg.Heartbeat, 0, 4, here, onLoop((*Broker).heartbeat)},
		{kmsg.LeaveGroup, 0, 5, here, handler((*Broker).leaveGroup)},
		{kmsg.SyncGroup, 0, 5, here, onLoop((*Broker).syncGroup)},
		{kmsg.DescribeGroups, 0, 6, here, handler((*Broker).describeGroups)},
		{kmsg.ListGroups, 0, 5, here, handler((*Broker).listGroups)},
		{kmsg.TxnOffsetCommit, 0, 6, here, handler((*Broker).txnOffsetCommit)},
		{kmsg.DeleteGroups, 0, 3, here, handler((*Broker).deleteGroups)},
		{kmsg.OffsetDelete, 0, 0, here, handler((*Broker).offsetDelete)},
		{kmsg.ConsumerGroupHeartbeat, 0, 1, here, onLoop((*Broker).consumerGroupHeartbeat)},
		{kmsg.ConsumerGroupDescribe, 0, 1, here, handler((*Broker).consumerGroupDescribe)},

		// Transactions.
		{kmsg.AddPartitionsToTxn, 0, 5, here, handler((*Broker).addPartitionsToTxn)},
		{kmsg.AddOffsetsToTxn, 0, 4, here, handler((*Broker).addOffsetsToTxn)},
		{kmsg.EndTxn, 0, 5, here, onLoop((*Broker).endTxn)},
		{kmsg.WriteTxnMarkers, 0, 2, here, handler((*Broker).writeTxnMarkers)},
		{kmsg.DescribeProducers, 0, 0, here, handler((*Broker).describeProducers)},
		{kmsg.DescribeTransactions, 0, 0, here, handler((*Broker).describeTransactions)},
		{kmsg.ListTransactions, 0, 2, here, handler((*Broker).listTransactions)},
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

// apiByKey indexes the table.
var apiByKey = func() map[int16]api {
	byKey := map[int16]api{}
	for _, a := range apis() {
		byKey[a.key.Int16()] = a
	}
	return byKey
}()
