package bench

import (
	"bytes"
	"cmp"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

// startMs is the timestamp of a partition's first record, and each later one is a millisecond
// younger. It is a day ago, so that none is in the future and none is due for retention.
var startMs = time.Now().Add(-24 * time.Hour).UnixMilli()

func listOffsetsRequest(places []place, timestamp int64) *kmsg.ListOffsetsRequest {
	return &kmsg.ListOffsetsRequest{Version: listOffsetsVersion, ReplicaID: -1, Topics: byTopic(places,
		func(p place) kmsg.ListOffsetsRequestTopicPartition {
			return kmsg.ListOffsetsRequestTopicPartition{Partition: p.partition, CurrentLeaderEpoch: -1, Timestamp: timestamp}
		},
		func(name string, parts []kmsg.ListOffsetsRequestTopicPartition) kmsg.ListOffsetsRequestTopic {
			return kmsg.ListOffsetsRequestTopic{Topic: name, Partitions: parts}
		})}
}

// produceToEach has a batch for each partition.
func produceToEach(places []place, batch func(place) record.Batch) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{
		Version: produceVersion, Acks: -1, TimeoutMillis: int32(answerTimeout.Milliseconds()),
		Topics: byTopic(places,
			func(p place) kmsg.ProduceRequestTopicPartition {
				return kmsg.ProduceRequestTopicPartition{Partition: p.partition, Records: batch(p)}
			},
			func(name string, parts []kmsg.ProduceRequestTopicPartition) kmsg.ProduceRequestTopic {
				return kmsg.ProduceRequestTopic{Topic: name, Partitions: parts}
			}),
	}
}

// awaitProduced checks that the next answer has every batch at offset, and returns how many it has.
func awaitProduced(c *conn, offset int64) (answered int, err error) {
	resp := &kmsg.ProduceResponse{Version: produceVersion}
	err = c.receive(resp)
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			answered, err = answered+1, cmp.Or(err, place{t.Topic, p.Partition}.at(p.ErrorCode, p.BaseOffset, offset))
		}
	}
	return answered, err
}

// fetchFrom has check look at up to maxBytes of each partition from offset on, and returns how many answered.
func fetchFrom(c *conn, places []place, offset int64, maxBytes int32, check func(place, []byte) error) (answered int, err error) {
	resp, err := call[*kmsg.FetchResponse](c, &kmsg.FetchRequest{
		Version: fetchVersion, ReplicaID: -1, MaxBytes: maxRequestBytes, SessionEpoch: -1,
		Topics: byTopic(places,
			func(p place) kmsg.FetchRequestTopicPartition {
				return kmsg.FetchRequestTopicPartition{
					Partition: p.partition, CurrentLeaderEpoch: -1, FetchOffset: offset, LogStartOffset: -1, PartitionMaxBytes: maxBytes,
				}
			},
			func(name string, parts []kmsg.FetchRequestTopicPartition) kmsg.FetchRequestTopic {
				return kmsg.FetchRequestTopic{Topic: name, Partitions: parts}
			}),
	})
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			from := place{t.Topic, p.Partition}
			answered, err = answered+1, cmp.Or(err, from.refusal(p.ErrorCode), check(from, p.RecordBatches))
		}
	}
	return answered, err
}

// checkRecord fails unless the batch is sound, and has the value at the offset.
func checkRecord(batch record.Batch, offset int64, value []byte) error {
	if err := batch.CheckCRC(); err != nil {
		return err
	}
	for r, err := range batch.Records() {
		if err != nil || r.Offset == offset && bytes.Equal(r.Value, value) {
			return err
		}
	}
	return fmt.Errorf("the record at offset %d is not the one sent", offset)
}
