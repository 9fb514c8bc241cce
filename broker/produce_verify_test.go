package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

func TestTxnWriteNeedsItsPartitionAdded(t *testing.T) {
	c := transactionalTopic(t, 1).client
	for version := int16(3); version <= oldProduce; version++ {
		outside := kerr.InvalidTxnState
		if version == oldProduce {
			outside = kerr.TransactionAbortable
		}
		x := newTransactor(newTopic(c, 2))
		wantProduced(t, "before any add", x.produce(x.writeOf(version, 0, "a"))[0], outside, -1)
		x.add(0)
		results := x.produce(x.writeOf(version, 0, "a", "b"))
		wantProduced(t, "added", results[0], nil, 0)
		wantProduced(t, "not added", results[1], outside, -1)
		x.end(oldEnd, false)
		wantProduced(t, "after the end", x.produce(x.writeOf(version, 1, "late"))[0], outside, -1)
		x.wantLog("a ABORT aborted@0 2/2", "0/0")
	}
}

func TestTxnWriteRefusals(t *testing.T) {
	x := newTransactor(transactionalTopic(t, 1))
	for _, version := range []int16{oldProduce, newProduce} {
		wantProduced(t, "an unknown id", x.produce(x.named("unknown").writeOf(version, 0, "a"))[0], kerr.InvalidProducerIDMapping, -1)
		wantProduced(t, "another producer id", x.produce(x.as(x.producerID+1, 0).writeOf(version, 0, "a"))[0], kerr.InvalidProducerIDMapping, -1)
		wantProduced(t, "a later epoch", x.produce(x.as(x.producerID, 1).writeOf(version, 0, "a"))[0], kerr.InvalidProducerEpoch, -1)
	}
	wantProduced(t, "a first sequence above 0", x.produce(x.writeOf(newProduce, 1, "a"))[0], kerr.OutOfOrderSequenceNumber, -1)
	x.write(newProduce, 0, "a")
	outside := batchWith(record.BuildOptions{Producer: &record.Producer{ID: x.producerID, Sequence: 1}}, "b")
	wantProduced(t, "a plain batch in a transaction", x.produce(x.produceOf(outside))[0], kerr.InvalidTxnState, -1)
}

func TestTxnWriteCannotOvertakeOneThatWasRefused(t *testing.T) {
	x := newTransactor(transactionalTopic(t, 1))
	wantProduced(t, "the first", x.produce(x.writeOf(oldProduce, 5, "a"))[0], kerr.TransactionAbortable, -1)
	x.add(0)
	wantProduced(t, "the second", x.produce(x.writeOf(oldProduce, 6, "b"))[0], kerr.OutOfOrderSequenceNumber, -1)
	x.write(oldProduce, 5, "a")
	x.write(oldProduce, 6, "b")
}

func TestTxnWritesKeepTheConnectionsOrder(t *testing.T) {
	tp := transactionalTopic(t, 2)
	x, y := newTransactor(tp), newTransactor(tp)
	requests := []kmsg.Request{
		tp.produceOf(batchOf("p0")), x.writeOf(newProduce, 0, "x0"), x.writeOf(newProduce, 1, "x1"), tp.produceOf(batchOf("p1"), batchOf("p1")),
		y.writeOf(newProduce, 0, "y0", "y0"), x.writeOf(newProduce, 2, "x2"), y.writeOf(newProduce, 1, "y1", "y1"),
	}
	tp.send(requests...)
	for _, req := range requests {
		for _, p := range receive[*kmsg.ProduceResponse](tp.client, req).Topics[0].Partitions {
			x.want("Produce", p.ErrorCode, nil)
		}
	}
	x.end(newEnd, true)
	y.end(newEnd, true)
	tp.wantLog("p0 x0 x1 p1 y0 x2 y1 COMMIT COMMIT 9/9", "p1 y0 y1 COMMIT 4/4")
}

func TestRetryOfATransactionalBatchIsADuplicate(t *testing.T) {
	x := newTransactor(transactionalTopic(t, 1))
	x.store(batchOf("plain"))
	x.add(0)
	for range 2 {
		wantProduced(t, "while open", x.produce(x.writeOf(oldProduce, 0, "a"))[0], nil, 1)
	}
	x.end(oldEnd, true)
	wantProduced(t, "after the end", x.produce(x.writeOf(oldProduce, 0, "a"))[0], nil, 1)
	x.wantLog("plain a COMMIT 3/3")
}

func TestOpenTransactionNeedsNoCoordinator(t *testing.T) {
	c := startCluster(t, 1, append(smallStateTopics, "transaction.state.log.replication.factor=1")...)
	x := newTransactor(topic{client: c.dial(1)})
	leader := c.add()
	x.topic = c.assignedTopic("t", [][]int32{{leader}, {leader}})
	x.write(newProduce, 0, "a")
	c.stop(1)
	req := x.writeOf(newProduce, 1, "b", "")
	req.Topics[0].Partitions[1] = x.writeOf(newProduce, 0, "", "c").Topics[0].Partitions[1]
	results := x.produce(req)
	wantProduced(t, "where it is open", results[0], nil, 1)
	wantProduced(t, "where it is not", results[1], kerr.NotEnoughReplicas, -1)
}
