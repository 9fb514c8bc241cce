package broker_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestTxnDescribeProducers(t *testing.T) {
	x := newTransactor(transactionalTopic(t, 1))
	describe := func(topic string, partition int32) kmsg.DescribeProducersResponseTopicPartition {
		req := &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: topic, Partitions: []int32{partition}}}}
		return call[*kmsg.DescribeProducersResponse](x.client, req).Topics[0].Partitions[0]
	}
	want := func(epoch, lastSequence, coordinatorEpoch, start int) {
		t.Helper()
		p := describe(x.name, 0).ActiveProducers[0]
		wantRecent(t, "the last write", p.LastTimestamp)
		wantEqual(t, "producer", fmt.Sprint(p.ProducerID, p.ProducerEpoch, p.LastSequence, p.CoordinatorEpoch, p.CurrentTxnStartOffset),
			fmt.Sprint(x.producerID, epoch, lastSequence, coordinatorEpoch, start))
	}
	x.store(batchOf("plain"))
	wantEqual(t, "producers", len(describe(x.name, 0).ActiveProducers), 0)
	x.write(newProduce, 0, "a")
	x.write(newProduce, 1, "b")
	want(0, 1, -1, 1)
	x.end(newEnd, true)
	want(1, -1, 0, -1)

	x.want("an unknown partition", describe(x.name, 1).ErrorCode, kerr.UnknownTopicOrPartition)
	x.want("an unknown topic", describe("unknown", 0).ErrorCode, kerr.UnknownTopicOrPartition)
	x.want("a bad name", describe("a b", 0).ErrorCode, kerr.InvalidTopicException)
}
