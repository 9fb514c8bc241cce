package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/txn"
)

// describeTransactions answers DescribeTransactions v0.
//
// Unlike Kafka, it lists all the partitions of a decided transaction until the last has its marker.
func (b *Broker) describeTransactions(r *request, req *kmsg.DescribeTransactionsRequest) *kmsg.DescribeTransactionsResponse {
	resp := req.ResponseKind().(*kmsg.DescribeTransactionsResponse)
	described := map[string]bool{}
	for _, id := range req.TransactionalIDs {
		if described[id] { // a short request must not make a huge answer
			continue
		}
		t, err := b.transactions.Describe(r.ctx, id)
		out := kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: errorCode(err)}
		if err == nil {
			out.State, out.TimeoutMillis, out.StartTimestamp, out.ProducerID, out.ProducerEpoch = t.State.String(), t.TimeoutMs, t.StartMs, t.ID, t.Epoch
			out.Topics = txn.ByTopic(t.Partitions, func(topic string, indexes []int32) kmsg.DescribeTransactionsResponseTransactionStateTopic {
				return kmsg.DescribeTransactionsResponseTransactionStateTopic{Topic: topic, Partitions: indexes}
			})
		}
		described[id], resp.TransactionStates = true, append(resp.TransactionStates, out)
	}
	return resp
}
