package broker_test

import (
	"crypto/rand"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/broker"
	"github.com/weir-mq/weir/wire/record"
)

// A topic makes requests about itself, at the newest versions, and sends them on its client.
type topic struct {
	*client
	name string
	id   [16]byte
}

// newTopic makes a topic with a name of its own and the given key=value settings.
func newTopic(c *client, partitions int32, settings ...string) topic {
	c.t.Helper()
	return namedTopic(c, "topic-"+rand.Text(), partitions, settings...)
}

func namedTopic(c *client, name string, partitions int32, settings ...string) topic {
	c.t.Helper()
	return topic{c, name, createTopic(c, name, partitions, settings...)}
}

// on returns the topic with a new connection to b.
func (tp topic) on(b *broker.Broker) topic { return topic{dial(tp.t, b), tp.name, tp.id} }

func batchWith(opts record.BuildOptions, values ...string) record.Batch {
	var records []record.Record
	for _, value := range values {
		records = append(records, record.Record{Timestamp: time.Now().UnixMilli(), Value: []byte(value)})
	}
	return record.Build(opts, records...)
}

func batchOf(values ...string) record.Batch { return batchWith(record.BuildOptions{}, values...) }

// produceOf sends the batches to partitions 0, 1 and so on, with acks=all.
func (tp topic) produceOf(batches ...record.Batch) *kmsg.ProduceRequest {
	t := kmsg.ProduceRequestTopic{Topic: tp.name, TopicID: tp.id}
	for i, batch := range batches {
		t.Partitions = append(t.Partitions, kmsg.ProduceRequestTopicPartition{Partition: int32(i), Records: batch})
	}
	return &kmsg.ProduceRequest{Version: 13, Acks: -1, TimeoutMillis: 30000, Topics: []kmsg.ProduceRequestTopic{t}}
}

func (c *client) produce(req *kmsg.ProduceRequest) []kmsg.ProduceResponseTopicPartition {
	c.t.Helper()
	results := call[*kmsg.ProduceResponse](c, req).Topics[0].Partitions
	wantEqual(c.t, "results", len(results), len(req.Topics[0].Partitions))
	slices.SortStableFunc(results, func(a, b kmsg.ProduceResponseTopicPartition) int { return int(a.Partition - b.Partition) })
	return results
}

// store is a produce that must succeed.
func (tp topic) store(batches ...record.Batch) {
	tp.t.Helper()
	for _, p := range tp.produce(tp.produceOf(batches...)) {
		if p.ErrorCode != 0 {
			tp.t.Fatalf("cannot produce to partition %d: error %d", p.Partition, p.ErrorCode)
		}
	}
}

// fetchOf reads partitions 0, 1 and so on from the given offsets, with no wait and no session.
func (tp topic) fetchOf(offsets ...int64) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.ReplicaID, req.MinBytes = 18, -1, 1
	t := kmsg.FetchRequestTopic{Topic: tp.name, TopicID: tp.id}
	for i, offset := range offsets {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset, p.PartitionMaxBytes = int32(i), offset, math.MaxInt32
		t.Partitions = append(t.Partitions, p)
	}
	if len(offsets) > 0 {
		req.Topics = append(req.Topics, t)
	}
	return req
}

func partitionsOf(resp *kmsg.FetchResponse) (partitions []kmsg.FetchResponseTopicPartition) {
	for _, t := range resp.Topics {
		partitions = append(partitions, t.Partitions...)
	}
	return partitions
}

func (c *client) fetch(req *kmsg.FetchRequest) []kmsg.FetchResponseTopicPartition {
	c.t.Helper()
	return partitionsOf(call[*kmsg.FetchResponse](c, req))
}

// batchesIn splits data into whole batches, and checks their CRCs.
func batchesIn(t testing.TB, data []byte) (batches []record.Batch) {
	t.Helper()
	for len(data) > 0 {
		batch, rest, err := record.Split(data)
		must(t, err)
		must(t, batch.CheckCRC())
		batches, data = append(batches, batch), rest
	}
	return batches
}

// recordsIn returns the records in data, copied out of the buffers that a batch reuses for each.
func recordsIn(t testing.TB, data []byte) (records []record.Record) {
	t.Helper()
	for _, batch := range batchesIn(t, data) {
		for r, err := range batch.Records() {
			must(t, err)
			r.Key, r.Value, r.Headers = slices.Clone(r.Key), slices.Clone(r.Value), slices.Clone(r.Headers)
			for i, h := range r.Headers {
				r.Headers[i].Value = slices.Clone(h.Value)
			}
			records = append(records, r)
		}
	}
	return records
}

// summary gives each partition as "index:[values]", or as "index:ERROR".
func summary(t testing.TB, partitions []kmsg.FetchResponseTopicPartition) string {
	t.Helper()
	var parts []string
	for _, p := range partitions {
		if p.RecordBatches == nil {
			t.Errorf("partition %d has a null record set", p.Partition)
		}
		values := valuesOf(recordsIn(t, p.RecordBatches))
		if p.ErrorCode != 0 {
			parts = append(parts, fmt.Sprintf("%d:%s", p.Partition, kerr.TypedErrorForCode(p.ErrorCode).Message))
		} else {
			parts = append(parts, fmt.Sprintf("%d:%v", p.Partition, values))
		}
	}
	return strings.Join(parts, " ")
}

func (c *client) wantFetched(req *kmsg.FetchRequest, want string) {
	c.t.Helper()
	wantEqual(c.t, "fetched", summary(c.t, c.fetch(req)), want)
}

// records waits for partition 0 to have count records, with no gap, and returns all that it read.
func (tp topic) records(count int) (records []record.Record) {
	tp.t.Helper()
	for len(records) < count {
		req := tp.fetchOf(int64(len(records)))
		req.MaxWaitMillis = longPoll
		p := tp.fetch(req)[0]
		if p.ErrorCode != 0 {
			tp.t.Fatalf("cannot fetch offset %d: %v", len(records), kerr.ErrorForCode(p.ErrorCode))
		}
		for _, r := range recordsIn(tp.t, p.RecordBatches) {
			wantEqual(tp.t, "offset", r.Offset, int64(len(records)))
			records = append(records, r)
		}
	}
	return records
}

func (tp topic) values(count int) []string {
	tp.t.Helper()
	return valuesOf(tp.records(count))
}

func valuesOf(records []record.Record) (values []string) {
	for _, r := range records {
		values = append(values, string(r.Value))
	}
	return values
}

// park sends a fetch that only a wake-up ends, and returns when the broker has it.
func (c *client) park(req *kmsg.FetchRequest) {
	c.t.Helper()
	req.MaxWaitMillis = longPoll
	c.deliver(req)
}

// wantWoken compares the answer to a fetch that has been sent.
func (c *client) wantWoken(req *kmsg.FetchRequest, want string) {
	c.t.Helper()
	wantEqual(c.t, "fetched", summary(c.t, partitionsOf(receive[*kmsg.FetchResponse](c, req))), want)
}

var codecs = []record.Codec{record.None, record.Gzip, record.Snappy, record.LZ4, record.Zstd}

// wantProduced checks a result. One with an error must carry offset -1.
func wantProduced(t *testing.T, what any, got kmsg.ProduceResponseTopicPartition, want *kerr.Error, offset int64) {
	t.Helper()
	wantAnswer(t, what, got.ErrorCode, want)
	wantEqual(t, fmt.Sprint(what, ": offset"), got.BaseOffset, offset)
}

// fill stores batches with the given numbers of records.
func (tp topic) fill(sizes ...int) {
	tp.t.Helper()
	for _, size := range sizes {
		tp.store(batchOf(slices.Repeat([]string{"job"}, size)...))
	}
}

// offsetsOf asks partitions 0, 1 and so on about the given timestamps.
func (tp topic) offsetsOf(timestamps ...int64) *kmsg.ListOffsetsRequest {
	t := kmsg.ListOffsetsRequestTopic{Topic: tp.name}
	for i, timestamp := range timestamps {
		t.Partitions = append(t.Partitions, kmsg.ListOffsetsRequestTopicPartition{
			Partition: int32(i), Timestamp: timestamp, CurrentLeaderEpoch: -1, MaxNumOffsets: 1,
		})
	}
	return &kmsg.ListOffsetsRequest{Version: 11, ReplicaID: -1, TimeoutMillis: 30000, Topics: []kmsg.ListOffsetsRequestTopic{t}}
}

func (c *client) listOffsets(req *kmsg.ListOffsetsRequest) []kmsg.ListOffsetsResponseTopicPartition {
	c.t.Helper()
	return call[*kmsg.ListOffsetsResponse](c, req).Topics[0].Partitions
}

func (tp topic) offsetAt(timestamp int64) kmsg.ListOffsetsResponseTopicPartition {
	tp.t.Helper()
	return tp.listOffsets(tp.offsetsOf(timestamp))[0]
}

func (tp topic) deleteBefore(version int16, offset int64) kmsg.DeleteRecordsResponseTopicPartition {
	tp.t.Helper()
	t := kmsg.DeleteRecordsRequestTopic{Topic: tp.name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: offset}}}
	req := &kmsg.DeleteRecordsRequest{Version: version, TimeoutMillis: 30000, Topics: []kmsg.DeleteRecordsRequestTopic{t}}
	return call[*kmsg.DeleteRecordsResponse](tp.client, req).Topics[0].Partitions[0]
}

// acrossRestarts returns a topic led under epoch 2, with a and b from epoch 0 and c from epoch 1.
func acrossRestarts(t *testing.T) topic {
	dir := "log.dirs=" + t.TempDir()
	b := start(t, dir)
	tp := newTopic(dial(t, b), 1)
	for _, batch := range []record.Batch{batchOf("a", "b"), batchOf("c")} {
		tp.store(batch)
		must(t, b.Close())
		b = start(t, dir)
		tp = tp.on(b)
	}
	return tp
}
