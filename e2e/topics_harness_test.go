//go:build e2e

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/wire/record"
)

// connect makes a franz-go client that writes to the partition named in each record.
func connect(t *testing.T, b *launch.Broker, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(b.Addr), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MetadataMinAge(10 * time.Millisecond),
	}, slices.Concat(b.Options, opts)...)...)
	check(t, err)
	t.Cleanup(client.Close)
	return client
}

// createTopic takes settings as keys and values in turn.
func createTopic(t *testing.T, b *launch.Broker, name string, partitions int32, settings ...string) {
	t.Helper()
	configs := make(map[string]*string)
	for i := 0; i < len(settings); i += 2 {
		configs[settings[i]] = &settings[i+1]
	}
	_, err := kadm.NewClient(connect(t, b)).CreateTopic(bounded(t), partitions, 1, configs, name)
	check(t, err)
}

func alterTopic(t *testing.T, b *launch.Broker, topic, setting, value string) {
	t.Helper()
	altered, err := kadm.NewClient(connect(t, b)).AlterTopicConfigs(bounded(t), []kadm.AlterConfig{{Name: setting, Value: &value}}, topic)
	check(t, err)
	check(t, altered[0].Err)
}

// alterGroup takes settings as keys and values in turn.
func alterGroup(t *testing.T, b *launch.Broker, group string, settings ...string) {
	t.Helper()
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group}
	for pair := range slices.Chunk(settings, 2) {
		resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: pair[0], Value: &pair[1]})
	}
	resp, err := b.Request(bounded(t), &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}})
	check(t, err)
	check(t, kerr.ErrorForCode(resp.(*kmsg.IncrementalAlterConfigsResponse).Resources[0].ErrorCode))
}

// trimTopic deletes the records of partition 0 that come before an offset.
func trimTopic(t *testing.T, b *launch.Broker, topic string, before int64) {
	t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, before, -1)
	deleted, err := kadm.NewClient(connect(t, b)).DeleteRecords(bounded(t), offsets)
	check(t, errors.Join(err, deleted.Error()))
}

// countRecords is the sum of a topic's end offsets.
func countRecords(t *testing.T, b *launch.Broker, topic string) (n int) {
	t.Helper()
	ends, err := kadm.NewClient(connect(t, b)).ListEndOffsets(bounded(t), topic)
	check(t, err)
	check(t, ends.Error())
	ends.Each(func(o kadm.ListedOffset) { n += int(o.Offset) })
	return n
}

// readTopic calls each for every record that the topic holds, by way of franz-go.
func readTopic(t *testing.T, b *launch.Broker, topic string, each func(*kgo.Record)) {
	t.Helper()
	client := connect(t, b, kgo.ConsumeTopics(topic))
	defer client.Close()
	consume(t, client, countRecords(t, b, topic), each)
}

// consume polls until a client has had at least so many records.
func consume(t *testing.T, client *kgo.Client, count int, each func(*kgo.Record)) {
	t.Helper()
	for ctx := bounded(t); count > 0; {
		fetches := client.PollFetches(ctx)
		check(t, fetches.Err())
		fetches.EachRecord(each)
		count -= fetches.NumRecords()
	}
}

func writeTransaction(t *testing.T, client *kgo.Client, end kgo.TransactionEndTry, records ...*kgo.Record) {
	t.Helper()
	check(t, client.BeginTransaction())
	check(t, client.ProduceSync(bounded(t), records...).FirstErr())
	check(t, client.EndTransaction(bounded(t), end))
}

// fillTopic makes a topic of one partition with the given number of 1 KiB records.
func fillTopic(t *testing.T, b *launch.Broker, topic string, count int, opts ...kgo.Opt) {
	t.Helper()
	createTopic(t, b, topic, 1)
	writeFilling(t, b, topic, count, opts...)
}

// writeFilling is fillTopic for a topic that exists.
func writeFilling(t *testing.T, b *launch.Broker, topic string, count int, opts ...kgo.Opt) {
	t.Helper()
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = &kgo.Record{Topic: topic, Value: numbered(i, 1<<10)}
	}
	check(t, connect(t, b, opts...).ProduceSync(bounded(t), records...).FirstErr())
}

// checkFilled reads back what fillTopic wrote.
func checkFilled(t *testing.T, b *launch.Broker, topic string, count int) {
	t.Helper()
	next := 0
	readTopic(t, b, topic, func(r *kgo.Record) {
		if !bytes.Equal(r.Value, numbered(next, 1<<10)) {
			t.Fatalf("record %d of %s is %.20q", next, topic, r.Value)
		}
		next++
	})
	if next != count {
		t.Fatalf("read %d records of %s, want %d", next, topic, count)
	}
}

// numbered is a value that differs for each n all along its length.
func numbered(n, size int) []byte {
	word := fmt.Appendf(nil, "%d;", n)
	return bytes.Repeat(word, size/len(word)+1)[:size]
}

func oneRecord(producer *record.Producer) record.Batch {
	return record.Build(record.BuildOptions{Producer: producer}, record.Record{Timestamp: time.Now().UnixMilli(), Value: []byte("v")})
}

// filledBatch has some of the records that checkFilled reads.
func filledBatch(first, count int) record.Batch {
	var records []record.Record
	for i := range count {
		records = append(records, record.Record{Timestamp: time.Now().UnixMilli(), Value: numbered(first+i, 1<<10)})
	}
	return record.Build(record.BuildOptions{}, records...)
}

// produceOnce sends a batch to one broker for a topic's partition 0, and does not retry.
func produceOnce(t *testing.T, b *launch.Broker, topic string, acks kgo.Acks, timeout time.Duration, batch record.Batch) (offset int64, err error) {
	t.Helper()
	client := connect(t, b, kgo.RequiredAcks(acks), kgo.DisableIdempotentWrite(), kgo.ProduceRequestTimeout(timeout), kgo.MaxVersions(kversion.V3_9_0()))
	resp, err := client.SeedBrokers()[0].Request(bounded(t), &kmsg.ProduceRequest{
		TimeoutMillis: int32(timeout.Milliseconds()),
		Topics:        []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}}},
	})
	check(t, err)
	result := resp.(*kmsg.ProduceResponse).Topics[0].Partitions[0]
	return result.BaseOffset, kerr.ErrorForCode(result.ErrorCode)
}

// Times that stand for a partition's offsets.
const (
	latest   = -1
	earliest = -2
)

// offsetAt asks the leader of a topic's partition 0.
func offsetAt(t *testing.T, leader *launch.Broker, topic string, timestamp int64) int64 {
	t.Helper()
	resp, err := leader.Request(bounded(t), &kmsg.ListOffsetsRequest{ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{
		Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: timestamp}},
	}}})
	check(t, err)
	result := resp.(*kmsg.ListOffsetsResponse).Topics[0].Partitions[0]
	check(t, kerr.ErrorForCode(result.ErrorCode))
	return result.Offset
}

func producerID(t *testing.T, client *kgo.Client) int64 {
	t.Helper()
	id, _, err := client.ProducerID(bounded(t))
	check(t, err)
	return id
}
