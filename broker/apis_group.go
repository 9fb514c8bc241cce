package broker

import "github.com/twmb/franz-go/pkg/kmsg"

func groupAPIs() []api {
	return []api{
		{kmsg.OffsetCommit, 0, 10, here, handler((*Broker).offsetCommit)},
		{kmsg.OffsetFetch, 0, 10, here, handler((*Broker).offsetFetch)},
		{kmsg.JoinGroup, 0, 9, here, handler((*Broker).joinGroup)},
		{kmsg.Heartbeat, 0, 4, here, handler((*Broker).heartbeat)},
		{kmsg.LeaveGroup, 0, 5, here, handler((*Broker).leaveGroup)},
		{kmsg.SyncGroup, 0, 5, here, handler((*Broker).syncGroup)},
		{kmsg.DescribeGroups, 0, 6, here, handler((*Broker).describeGroups)},
		{kmsg.ListGroups, 0, 5, here, handler((*Broker).listGroups)},
		{kmsg.TxnOffsetCommit, 0, 6, here, handler((*Broker).txnOffsetCommit)},
		{kmsg.DeleteGroups, 0, 3, here, handler((*Broker).deleteGroups)},
		{kmsg.OffsetDelete, 0, 0, here, handler((*Broker).offsetDelete)},
		{kmsg.ConsumerGroupHeartbeat, 0, 1, here, handler((*Broker).consumerGroupHeartbeat)},
		{kmsg.ConsumerGroupDescribe, 0, 1, here, handler((*Broker).consumerGroupDescribe)},
	}
}
