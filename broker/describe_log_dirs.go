package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// describeLogDirs answers DescribeLogDirs v0-5. A broker has one folder.
func (b *Broker) describeLogDirs(_ *request, req *kmsg.DescribeLogDirsRequest) *kmsg.DescribeLogDirsResponse {
	dir := kmsg.DescribeLogDirsResponseDir{Dir: b.store.Dir()}
	var err error
	if dir.TotalBytes, dir.UsableBytes, err = b.store.Space(); err != nil {
		dir.ErrorCode, dir.TotalBytes, dir.UsableBytes = kerr.KafkaStorageError.Code, -1, -1
	}

	asked := map[partitionKey]bool{}
	for _, t := range req.Topics {
		for _, index := range t.Partitions {
			asked[partitionKey{topic: t.Topic, index: index}] = true
		}
	}
	for _, t := range topicsByName(b.image()) {
		out := kmsg.DescribeLogDirsResponseDirTopic{Topic: t.Name}
		for i, replica := range b.replicas.Replicas(t.ID) {
			if replica != nil && (req.Topics == nil || asked[partitionKey{topic: t.Name, index: int32(i)}]) {
				out.Partitions = append(out.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: int32(i), Size: replica.Size(), OffsetLag: replica.Lag()})
			}
		}
		if len(out.Partitions) > 0 {
			dir.Topics = append(dir.Topics, out)
		}
	}

	resp := req.ResponseKind().(*kmsg.DescribeLogDirsResponse)
	resp.Dirs = append(resp.Dirs, dir)
	return resp
}
