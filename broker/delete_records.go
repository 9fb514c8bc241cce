package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/weir-mq/weir/coord/controller"
)

// deleteRecords answers DeleteRecords v0-2, once the new start offsets are durable.
func (b *Broker) deleteRecords(_ *request, req *kmsg.DeleteRecordsRequest) *kmsg.DeleteRecordsResponse {
	resp := req.ResponseKind().(*kmsg.DeleteRecordsResponse)
	var group errgroup.Group // partitions that go together share their journal syncs
	group.SetLimit(b.settings.Storage.SyncWorkers)
	for _, t := range req.Topics {
		ref, results := b.topicNamed(t.Topic), make([]kmsg.DeleteRecordsResponseTopicPartition, len(t.Partitions))
		resp.Topics = append(resp.Topics, kmsg.DeleteRecordsResponseTopic{Topic: t.Topic, Partitions: results})
		for i, p := range t.Partitions {
			group.Go(func() error {
				start, err := deleteBefore(ref, p)
				results[i] = kmsg.DeleteRecordsResponseTopicPartition{Partition: p.Partition, LowWatermark: start, ErrorCode: errorCode(err)}
				return nil
			})
		}
	}
	_ = group.Wait() // each error is in its result
	return resp
}

func deleteBefore(ref topicRef, p kmsg.DeleteRecordsRequestTopicPartition) (start int64, err error) {
	partition, err := ref.partition(p.Partition)
	if err != nil {
		return -1, err
	}
	if controller.IsInternal(ref.topic.Name) {
		return -1, kerr.InvalidTopicException
	}
	return partition.DeleteBefore(p.Offset)
}
