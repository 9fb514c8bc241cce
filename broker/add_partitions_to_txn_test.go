package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestTxnAddPartitions(t *testing.T) {
	tp := transactionalTopic(t, 3)
	for version := range int16(6) {
		x := newTransactor(tp)
		add := func(x transactor, partitions ...int32) []int16 {
			return x.addPartitionsToTxn(version, false, partitions...)
		}
		codes := add(x, 0, 3)
		x.want("beside an unknown partition", codes[0], kerr.OperationNotAttempted)
		x.want("an unknown partition", codes[1], kerr.UnknownTopicOrPartition)
		x.want("no id", add(x.named(""), 0)[0], kerr.InvalidRequest)
		x.want("an unknown id", add(x.named("unknown").as(-1, -1), 0)[0], kerr.InvalidProducerIDMapping)
		x.want("another producer id", add(x.as(x.producerID+1, 0), 0)[0], kerr.InvalidProducerIDMapping)
		x.want("a later epoch", add(x.as(x.producerID, 1), 0)[0], fencedAt(version, 2))
		wantEqual(t, "state after refusals", x.describe().State, "Empty")

		for _, partitions := range [][]int32{{2}, {2}, {0, 2}} {
			x.want("an add", add(x, partitions...)[0], nil)
		}
		x.wantPartitions(x.name, 0, 2)
		x.end(oldEnd, false)
	}
}

func TestTxnAddPartitionsForBrokers(t *testing.T) {
	tp := transactionalTopic(t, 2)
	asks, adds := newTransactor(tp), newTransactor(tp)
	asks.add(0)
	resp := call[*kmsg.AddPartitionsToTxnResponse](tp.client, &kmsg.AddPartitionsToTxnRequest{
		Version: 5, Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{asks.partitionsToAdd(true, 1), adds.partitionsToAdd(false, 1)},
	})
	wantEqual(t, "answers", len(resp.Transactions), 2)
	for _, answer := range resp.Transactions {
		want := map[string]*kerr.Error{asks.txnID: kerr.TransactionAbortable}[answer.TransactionalID]
		wantAnswer(t, answer, answer.Topics[0].Partitions[0].ErrorCode, want)
	}
	asks.wantPartitions(tp.name, 0)
	adds.wantPartitions(tp.name, 1)

	asks.want("a partition that was added", asks.addPartitionsToTxn(4, true, 0, 1)[0], nil)
	asks.want("another epoch", asks.as(asks.producerID, 1).addPartitionsToTxn(4, true, 0)[0], kerr.ProducerFenced)
	asks.end(oldEnd, true)
	asks.want("after the end", asks.addPartitionsToTxn(4, true, 0)[0], kerr.TransactionAbortable)
}

func TestPartitionsOfTransactionsAreBounded(t *testing.T) {
	x := newTransactor(transactionalTopic(t, 12, "transaction.state.max.bytes=400"))
	for _, partitions := range [][]int32{{0, 1, 2, 3, 4, 5}, {6, 7, 8, 9, 10, 11}} {
		x.add(partitions...)
		x.want("twice as many", x.addPartitionsToTxn(3, false, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)[0], kerr.PolicyViolation)
		x.end(oldEnd, true)
	}
}
