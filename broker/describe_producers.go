package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/config"
)

// describeProducers answers DescribeProducers v0.
//
// Followers answer too, since kafka-transactions.sh asks a broker about all its replicas.
// A partition that is named twice is answered once.
func (b *Broker) describeProducers(_ *request, req *kmsg.DescribeProducersRequest) *kmsg.DescribeProducersResponse {
	resp := req.ResponseKind().(*kmsg.DescribeProducersResponse)
	described := map[partitionKey]bool{}
	for _, t := range req.Topics {
		ref, out := b.topicNamed(t.Topic), kmsg.DescribeProducersResponseTopic{Topic: t.Topic}
		if err := config.ValidateTopicName(t.Topic); err != nil {
			ref.unknown = err
		}
		for _, index := range t.Partitions {
			if key := (partitionKey{topic: t.Topic, index: index}); !described[key] {
				described[key], out.Partitions = true, append(out.Partitions, producersOf(ref, index))
			}
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

func producersOf(ref topicRef, index int32) kmsg.DescribeProducersResponseTopicPartition {
	var producers []engine.Producer
	partition, err := ref.partition(index)
	if err == nil {
		producers, err = partition.Producers()
	}
	out := kmsg.DescribeProducersResponseTopicPartition{Partition: index, ErrorCode: errorCode(err), ErrorMessage: errorMessage(err)}
	for _, p := range producers {
		out.ActiveProducers = append(out.ActiveProducers, kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
			ProducerID: p.ID, ProducerEpoch: int32(p.Epoch), LastSequence: p.LastSequence, LastTimestamp: p.LastTimestamp,
			CoordinatorEpoch: p.CoordinatorEpoch, CurrentTxnStartOffset: p.TransactionStart,
		})
	}
	return out
}
