package broker

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/weir-mq/weir/coord/controller"
)

// minDeleteTimeout is the least time that DeleteRecords waits for followers.
const minDeleteTimeout = time.Second

// deleteRecords answers DeleteRecords v0-2, once the new start offsets are durable on every
// replica in sync.
func (b *Broker) deleteRecords(r *request, req *kmsg.DeleteRecordsRequest) *kmsg.DeleteRecordsResponse {
	ctx, cancel := context.WithTimeout(r.ctx, max(time.Duration(req.TimeoutMillis)*time.Millisecond, minDeleteTimeout))
	defer cancel()
	resp := req.ResponseKind().(*kmsg.DeleteRecordsResponse)
	var group errgroup.Group // partitions that go together share their journal syncs
	group.SetLimit(b.settings.Storage.SyncWorkers)
	for _, t := range req.Topics {
		ref, results := b.topicNamed(t.Topic), make([]kmsg.DeleteRecordsResponseTopicPartition, len(t.Partitions))
		resp.Topics = append(resp.Topics, kmsg.DeleteRecordsResponseTopic{Topic: t.Topic, Partitions: results})
		for i, p := range t.Partitions {
			group.Go(func() error {
				start, err := deleteBefore(ctx, ref, p)
				results[i] = kmsg.DeleteRecordsResponseTopicPartition{Partition: p.Partition, LowWatermark: start, ErrorCode: errorCode(err)}
				return nil
			})
		}
	}
	_ = group.Wait() // each error is in its result
	return resp
}

func deleteBefore(ctx context.Context, ref topicRef, p kmsg.DeleteRecordsRequestTopicPartition) (start int64, err error) {
	partition, err := ref.partition(p.Partition)
	if err != nil {
		return -1, err
	}
	if controller.IsInternal(ref.topic.Name) {
		return -1, kerr.InvalidTopicException
	}
	if start, err = partition.DeleteBefore(p.Offset); err == nil {
		err = partition.AwaitStart(ctx, start)
	}
	if err != nil {
		return -1, err
	}
	return start, nil
}
