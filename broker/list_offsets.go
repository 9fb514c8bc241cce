package broker

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/replication"
)

// Timestamps that ask about tiered storage, which Weir does not have.
const (
	earliestLocal         = -4
	latestTiered          = -5
	earliestPendingUpload = -6
)

// firstVersionWith gives the version that introduced each special timestamp.
var firstVersionWith = map[int64]int16{
	replication.Latest: 0, replication.Earliest: 0, replication.MaxTime: 7,
	earliestLocal: 8, latestTiered: 9, earliestPendingUpload: 11,
}

// listOffsets answers ListOffsets v0-11.
//
// For v0 it gives the one offset that later versions would, and not Kafka's list of segments.
func (b *Broker) listOffsets(_ *request, req *kmsg.ListOffsetsRequest) *kmsg.ListOffsetsResponse {
	asked := map[partitionKey]int{}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			asked[partitionKey{topic: t.Topic, index: p.Partition}]++
		}
	}
	resp := req.ResponseKind().(*kmsg.ListOffsetsResponse)
	for _, t := range req.Topics {
		ref, out := b.topicNamed(t.Topic), kmsg.ListOffsetsResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			match, err := engine.NoMatch, error(kerr.InvalidRequest)
			if asked[partitionKey{topic: t.Topic, index: p.Partition}] == 1 {
				match, err = findOffset(ref, p, req.Version, req.IsolationLevel == readCommitted)
			}
			if req.Version < 5 && errors.Is(err, kerr.OffsetNotAvailable) {
				err = kerr.LeaderNotAvailable
			}
			found := kmsg.ListOffsetsResponseTopicPartition{
				Partition: p.Partition, ErrorCode: errorCode(err), Offset: match.Offset, Timestamp: match.Timestamp, LeaderEpoch: match.LeaderEpoch,
			}
			if match.Offset >= 0 && p.MaxNumOffsets > 0 {
				found.OldStyleOffsets = []int64{match.Offset}
			}
			out.Partitions = append(out.Partitions, found)
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

func findOffset(ref topicRef, p kmsg.ListOffsetsRequestTopicPartition, version int16, stable bool) (engine.Match, error) {
	if first, known := firstVersionWith[p.Timestamp]; p.Timestamp < 0 && (!known || version < first) {
		return engine.NoMatch, kerr.UnsupportedVersion
	}
	partition, err := ref.partition(p.Partition)
	if err != nil {
		return engine.NoMatch, err
	}
	switch p.Timestamp {
	case earliestLocal:
		return partition.FindOffset(replication.Earliest, p.CurrentLeaderEpoch, stable)
	case latestTiered, earliestPendingUpload:
		_, err := partition.FindOffset(replication.Earliest, p.CurrentLeaderEpoch, stable)
		return engine.NoMatch, err
	}
	return partition.FindOffset(p.Timestamp, p.CurrentLeaderEpoch, stable)
}
