package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestTxnAddOffsets(t *testing.T) {
	tp := transactionalTopic(t, 1, "offsets.topic.num.partitions=50")
	for version := range int16(5) {
		x := newTransactor(tp)
		add := func(x transactor) int16 { return x.addOffsetsToTxn(version, "g") }
		x.want("no id", add(x.named("")), kerr.InvalidRequest)
		x.want("another producer id", add(x.as(x.producerID+1, 0)), kerr.InvalidProducerIDMapping)
		x.want("another epoch", add(x.as(x.producerID, 1)), fencedAt(version, 2))
		x.want("an add", add(x), nil)
		x.wantPartitions("__consumer_offsets", 'g'%50)
		x.end(oldEnd, true)
	}
}
