package bench

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

// startMs is the timestamp of a partition's first record, and each later one is a millisecond
// younger. It is a day ago, so that none is in the future and none is due for retention.
var startMs = time.Now().Add(-24 * time.Hour).UnixMilli()

// A place is one partition.
type place struct {
	topic     string
	partition int32
}

func (p place) refusal(code int16) error {
	if err := kerr.ErrorForCode(code); err != nil {
		return fmt.Errorf("%s-%d: %w", p.topic, p.partition, err)
	}
	return nil
}

// at checks an answer that is an offset.
func (p place) at(code int16, got, want int64) error {
	if code == 0 && got != want {
		return fmt.Errorf("%s-%d: got offset %d in place of %d", p.topic, p.partition, got, want)
	}
	return p.refusal(code)
}

// withConn runs work on a connection of its own.
func withConn(ctx context.Context, addr string, work func(*conn) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c, err := dial(ctx, addr)
	if err != nil {
		return err
	}
	return work(c)
}

// byTopic makes a request's list of topics out of places.
func byTopic[T, P any](places []place, part func(place) P, topic func(name string, parts []P) T) (topics []T) {
	var parts []P
	for i, p := range places {
		if parts = append(parts, part(p)); i == len(places)-1 || places[i+1].topic != p.topic {
			topics, parts = append(topics, topic(p.topic, parts)), nil
		}
	}
	return topics
}

func createTopics(c *conn, names []string, partitions int) error {
	req := &kmsg.CreateTopicsRequest{Version: createTopicsVersion, TimeoutMillis: int32(answerTimeout.Milliseconds())}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: int32(partitions), ReplicationFactor: 1})
	}
	resp, err := call[*kmsg.CreateTopicsResponse](c, req)
	for _, t := range resp.Topics {
		err = cmp.Or(err, place{topic: t.Topic}.refusal(t.ErrorCode))
	}
	return err
}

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
