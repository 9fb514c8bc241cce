package broker

import "github.com/twmb/franz-go/pkg/kmsg"

// clusterAPIs returns the APIs that move leaders and replicas between brokers.
func clusterAPIs() []api {
	return []api{
		{kmsg.ElectLeaders, 0, 2, onController, handler((*Broker).electLeaders)},
		{kmsg.AlterPartitionAssignments, 0, 1, onController, handler((*Broker).alterPartitionReassignments)},
		{kmsg.ListPartitionReassignments, 0, 0, here, handler((*Broker).listPartitionReassignments)},
		{kmsg.UnregisterBroker, 0, 0, onController, handler((*Broker).unregisterBroker)},
	}
}
