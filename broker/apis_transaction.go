package broker

import "github.com/twmb/franz-go/pkg/kmsg"

func transactionAPIs() []api {
	return []api{
		{kmsg.AddPartitionsToTxn, 0, 5, here, handler((*Broker).addPartitionsToTxn)},
		{kmsg.AddOffsetsToTxn, 0, 4, here, handler((*Broker).addOffsetsToTxn)},
		{kmsg.EndTxn, 0, 5, here, handler((*Broker).endTxn)},
		{kmsg.WriteTxnMarkers, 0, 2, here, handler((*Broker).writeTxnMarkers)},
		{kmsg.DescribeProducers, 0, 0, here, handler((*Broker).describeProducers)},
		{kmsg.DescribeTransactions, 0, 0, here, handler((*Broker).describeTransactions)},
		{kmsg.ListTransactions, 0, 2, here, handler((*Broker).listTransactions)},
	}
}
