//go:build e2e

package differential

import (
	"bytes"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

// yesterday is where the times of records begin.
var yesterday = started.Add(-24 * time.Hour).UnixMilli()

// playLog writes, reads, searches and trims topics with various settings.
func playLog(s *sequence) {
	s.createTopic(2)
	s.createTopic(2, pick(s,
		[]string{"cleanup.policy", "compact"}, []string{"max.message.bytes", "300"}, []string{"min.insync.replicas", "2"},
		[]string{"message.timestamp.before.max.ms", "3600000"}, []string{"index.interval.bytes", "1"})...)
	s.run(30, s.produce, s.produce, s.describeLogDirs)
	s.createTopic(1, pick(s,
		[]string{"message.timestamp.type", "LogAppendTime"}, []string{"compression.type", pick(s, "gzip", "snappy", "lz4", "zstd", "uncompressed")})...)
	if s.rig.old {
		s.run(100, s.produce, s.listOffsets, s.offsetForLeaderEpoch)
		return
	}
	s.run(250, s.produce, s.produce, s.produce, s.fetch, s.fetch, s.fetch, s.listOffsets, s.listOffsets, s.listOffsets, s.offsetForLeaderEpoch, s.deleteRecords)
}

func (s *sequence) records(opts record.BuildOptions) record.Batch {
	text := func() []byte { return bytes.Repeat([]byte{byte('a' + s.IntN(26))}, s.IntN(100)) }
	return record.Build(opts, some(s, 4, func() record.Record {
		r := record.Record{Timestamp: yesterday + s.Int64N(50), Key: mostly(s, text(), nil), Value: mostly(s, text(), nil)}
		if s.oneIn(4) {
			r.Headers = []record.Header{{Key: "h", Value: mostly(s, text(), nil)}}
		}
		return r
	})...)
}

// anyRecords is mostly a sound batch. The cases of wire/record go into the ways to be unsound.
func (s *sequence) anyRecords() []byte {
	b := s.records(record.BuildOptions{Codec: pick(s, record.None, record.None, record.Gzip, record.Snappy, record.LZ4, record.Zstd)})
	switch s.IntN(60) {
	case 0:
		b[crcAt]++
	case 1:
		return b[:len(b)-1]
	case 2:
		return slices.Concat(b, b)
	case 3:
		return []byte{}
	case 4:
		b.SetBaseOffset(5)
	case 5:
		b.SetLeaderEpoch(9)
	case 6:
		if !s.rig.old { // it takes any time by default
			return record.Build(record.BuildOptions{}, record.Record{Key: []byte("k"), Timestamp: started.Add(48 * time.Hour).UnixMilli()})
		}
	}
	return b
}

// produceTo returns a request with one batch.
func (s *sequence) produceTo(t *topic, partition int32, b record.Batch) *kmsg.ProduceRequest {
	req := deal[kmsg.ProduceRequest](s)
	req.Acks, req.TimeoutMillis = -1, timeoutMs
	req.Topics = []kmsg.ProduceRequestTopic{{Topic: t.name, TopicID: t.id, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: b}}}}
	return req
}

func (s *sequence) produce() {
	req := deal[kmsg.ProduceRequest](s)
	req.Acks, req.TimeoutMillis = mostly(s, pick[int16](s, 1, -1), 0), timeoutMs
	if s.oneIn(30) { // with no other fault, which Kafka would report first
		req = s.produceTo(s.topics[0], 0, s.records(record.BuildOptions{}))
		req.Acks = pick[int16](s, 2, -2)
		s.probe(req)
		return
	}
	for _, t := range s.anyTopics() {
		written := kmsg.ProduceRequestTopic{Topic: t.name, TopicID: t.id}
		for _, p := range s.anyPartitions(t) {
			written.Partitions = append(written.Partitions, kmsg.ProduceRequestTopicPartition{Partition: p, Records: s.anyRecords()})
		}
		req.Topics = append(req.Topics, written)
	}
	s.probe(req)
	if req.Acks == 0 {
		s.awaitVisible()
	}
}

// awaitVisible waits until Weir shows as many records as Kafka, which shows them without a sync.
func (s *sequence) awaitVisible() {
	for _, t := range s.topics {
		for p := range t.partitions {
			end := endOffset(s.kafka, t, p)
			eventually(s.t, "Weir shows the records that it did not acknowledge", func() bool { return endOffset(s.weir, t, p) >= end })
		}
	}
}

func endOffset(c *conn, t *topic, partition int32) int64 { return listOffset(c, t.name, partition, -1) }

func listOffset(c *conn, topic string, partition int32, timestamp int64) int64 {
	return ask[*kmsg.ListOffsetsResponse](c, &kmsg.ListOffsetsRequest{Version: 1, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{
		Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: partition, Timestamp: timestamp}},
	}}}).Topics[0].Partitions[0].Offset
}

// anyOffset is mostly within the log, or at its end.
func (s *sequence) anyOffset(t *topic, partition int32) int64 {
	end := max(0, endOffset(s.kafka, t, partition))
	return mostly(s, pick(s, end, s.Int64N(end+1), s.Int64N(end+1)), 0, end+1, -1, -2, math.MaxInt64)
}

// anyLeaderEpoch is mostly "any" or the current one.
func (s *sequence) anyLeaderEpoch() int32 { return mostly(s, pick[int32](s, -1, 0), 1, -2) }

func fetchFrom(partition int32, offset int64) kmsg.FetchRequestTopicPartition {
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = partition, offset, noLimit
	return p
}

func (s *sequence) fetch() {
	req := deal[kmsg.FetchRequest](s)
	req.SessionEpoch, req.IsolationLevel, req.MaxBytes = -1, pick[int8](s, 0, 1), mostly[int32](s, noLimit, 0, 1)
	req.MinBytes, req.MaxWaitMillis = pick[int32](s, 0, 1), pick[int32](s, 0, 1)
	for _, t := range s.anyTopics() {
		read := kmsg.FetchRequestTopic{Topic: t.name, TopicID: t.id}
		for _, index := range s.anyPartitions(t) {
			p := fetchFrom(index, s.anyOffset(t, index))
			p.CurrentLeaderEpoch, p.LastFetchedEpoch = s.anyLeaderEpoch(), mostly[int32](s, -1, 0, 1)
			if p.PartitionMaxBytes = pick[int32](s, noLimit, noLimit, 0, 1); s.oneIn(3) && !slices.Contains(t.settings, "compression.type") {
				p.PartitionMaxBytes = s.Int32N(1000) // where the brokers do the compressing, sizes differ
			}
			read.Partitions = append(read.Partitions, p)
		}
		req.Topics = append(req.Topics, read)
	}
	s.probe(req)
}

func (s *sequence) listOffsets() {
	req := deal[kmsg.ListOffsetsRequest](s)
	req.ReplicaID, req.IsolationLevel, req.TimeoutMillis = -1, pick[int8](s, 0, 1), timeoutMs
	for _, t := range s.anyTopics() {
		asked, partitions := kmsg.ListOffsetsRequestTopic{Topic: t.name}, s.anyPartitions(t)
		if req.Version > 0 && s.oneIn(8) {
			partitions = []int32{0, 0}
		}
		for _, p := range partitions {
			at := mostly(s, pick(s, -1, -2, -3, yesterday+s.Int64N(55)), 0, -4, -5, -6, -7, math.MaxInt64)
			if at == -3 && (s.markers || slices.Contains(t.settings, "LogAppendTime")) {
				at = -1 // which record is the latest depends on the clock's ticks
			}
			asked.Partitions = append(asked.Partitions, kmsg.ListOffsetsRequestTopicPartition{
				Partition: p, Timestamp: at, CurrentLeaderEpoch: s.anyLeaderEpoch(), MaxNumOffsets: mostly[int32](s, 1, 0, 5),
			})
		}
		req.Topics = append(req.Topics, asked)
	}
	s.probe(req)
}

func (s *sequence) offsetForLeaderEpoch() {
	req := deal[kmsg.OffsetForLeaderEpochRequest](s)
	req.ReplicaID = -1
	for _, t := range s.anyTopics() {
		asked := kmsg.OffsetForLeaderEpochRequestTopic{Topic: t.name}
		for _, p := range s.anyPartitions(t) {
			asked.Partitions = append(asked.Partitions, kmsg.OffsetForLeaderEpochRequestTopicPartition{
				Partition: p, CurrentLeaderEpoch: s.anyLeaderEpoch(), LeaderEpoch: pick[int32](s, 0, 0, 1, -1),
			})
		}
		req.Topics = append(req.Topics, asked)
	}
	s.probe(req)
}

func (s *sequence) deleteRecords() {
	req := deal[kmsg.DeleteRecordsRequest](s)
	t := mostly(s, s.anyTopic(), &topic{name: "__consumer_offsets", partitions: 1})
	trimmed := kmsg.DeleteRecordsRequestTopic{Topic: t.name}
	for _, p := range s.anyPartitions(t) {
		var offset int64 // an internal topic's end depends on other sequences
		if t.id != [16]byte{} {
			offset = s.anyOffset(t, p)
		}
		trimmed.Partitions = append(trimmed.Partitions, kmsg.DeleteRecordsRequestTopicPartition{Partition: p, Offset: offset})
	}
	req.Topics = append(req.Topics, trimmed)
	s.probe(req)
}
