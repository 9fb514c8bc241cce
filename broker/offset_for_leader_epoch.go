package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/replication"
)

// offsetForLeaderEpoch answers OffsetForLeaderEpoch v0-4. Consumers ask after every change
// of leader epoch, to learn whether what they have read is still in the log.
func (b *Broker) offsetForLeaderEpoch(_ *request, req *kmsg.OffsetForLeaderEpochRequest) *kmsg.OffsetForLeaderEpochResponse {
	resp := req.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
	for _, t := range req.Topics {
		ref, out := b.topicNamed(t.Topic), kmsg.OffsetForLeaderEpochResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			end := replication.EpochEnd{Epoch: engine.NoEpoch, End: -1}
			partition, err := ref.partition(p.Partition)
			if err == nil {
				end, err = partition.EpochEnd(p.LeaderEpoch, p.CurrentLeaderEpoch)
			}
			out.Partitions = append(out.Partitions, kmsg.OffsetForLeaderEpochResponseTopicPartition{
				Partition: p.Partition, ErrorCode: errorCode(err), LeaderEpoch: end.Epoch, EndOffset: end.End,
			})
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}
