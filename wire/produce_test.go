package wire

import (
	"bytes"
	"errors"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

func produceRequest(version int16) *kmsg.ProduceRequest {
	type partitions = []kmsg.ProduceRequestTopicPartition
	req := &kmsg.ProduceRequest{Version: version, TransactionID: new("txn"), Acks: -1, TimeoutMillis: 1500, Topics: []kmsg.ProduceRequestTopic{
		{Topic: "a", TopicID: [16]byte{1}, Partitions: partitions{{Partition: 4, Records: bytes.Repeat([]byte("r"), 300)}, {Partition: 5}}},
		{Topic: "", TopicID: [16]byte{2}},
		{Topic: "c", TopicID: [16]byte{3}, Partitions: partitions{{Partition: 6, Records: []byte{}}}},
	}}
	req.UnknownTags.Set(7, []byte("request"))
	req.Topics[0].UnknownTags.Set(8, []byte("topic"))
	req.Topics[0].Partitions[0].UnknownTags.Set(9, []byte("partition"))
	return req
}

// checkAgainstKmsg sees that r holds what kmsg reads from the same bytes.
func checkAgainstKmsg(t *testing.T, r *ProduceRequest, version int16, data []byte) {
	t.Helper()
	var k kmsg.ProduceRequest
	if err := Decode(&k, version, data); err != nil {
		t.Fatal(err)
	}
	want := ProduceRequest{Acks: k.Acks, TimeoutMs: k.TimeoutMillis, Topics: r.Topics[:0:0], Partitions: r.Partitions[:0:0], names: r.names}
	if k.TransactionID != nil {
		want.TransactionalID = []byte(*k.TransactionID)
	}
	for _, topic := range k.Topics {
		next := ProduceTopic{ID: topic.TopicID, Partitions: len(topic.Partitions)}
		if version < 13 {
			next.Name = []byte(topic.Topic)
		}
		want.Topics = append(want.Topics, next)
		for _, p := range topic.Partitions {
			want.Partitions = append(want.Partitions, ProducePartition{p.Partition, p.Records, ProduceResult{0, -1, -1, -1, "", nil, -1, -1}})
		}
	}
	if !reflect.DeepEqual(*r, want) {
		t.Fatalf("v%d: got %+v, want %+v", version, *r, want)
	}
}

func TestProduceDecode(t *testing.T) {
	var r ProduceRequest
	for version := range int16(MaxProduceVersion + 1) {
		req := produceRequest(version)
		for _, req.TransactionID = range []*string{new("txn"), nil, new("")} {
			data := rest(t, req)
			for n := range data {
				if err := r.Decode(version, data[:n]); !errors.Is(err, ErrMalformed) {
					t.Fatalf("v%d, %d of %d bytes: %v", version, n, len(data), err)
				}
			}
			if err := r.Decode(version, data); err != nil {
				t.Fatal(err)
			}
			checkAgainstKmsg(t, &r, version, data)
			r.Partitions[0].Result.ErrorCode = 1 // must not outlive the request
		}
	}
}

func TestProducePartitionLimit(t *testing.T) {
	half := kmsg.ProduceRequestTopic{Partitions: make([]kmsg.ProduceRequestTopicPartition, MaxProducePartitions/2)}
	one := kmsg.ProduceRequestTopic{Partitions: half.Partitions[:1]}
	for i, topics := range [][]kmsg.ProduceRequestTopic{{half, half}, {half, half, one}, make([]kmsg.ProduceRequestTopic, MaxProducePartitions+1)} {
		err := new(ProduceRequest).Decode(9, rest(t, &kmsg.ProduceRequest{Version: 9, Topics: topics}))
		if (err == nil) != (i == 0) {
			t.Errorf("case %d: %v", i, err)
		}
	}
}

func TestProduceResponse(t *testing.T) {
	for version := range int16(MaxProduceVersion + 1) {
		var r ProduceRequest
		data := rest(t, produceRequest(version))
		if err := r.Decode(version, data); err != nil {
			t.Fatal(err)
		}
		clear(data)
		r.Partitions[0].Result = ProduceResult{0, 10, 11, 12, "", nil, -1, -1}
		r.Partitions[1].Result = ProduceResult{87, -1, -1, -1, "bad", []record.RecordError{{Index: 2, Message: "no key"}, {Index: 3}}, 0, 8}
		got := r.AppendResponse([]byte("earlier"), 7, version, []Endpoint{{0, "h", 9092, new("rack")}, {1, "i", 9093, nil}})

		type partitions = []kmsg.ProduceResponseTopicPartition
		noHint := kmsg.NewProduceResponseTopicPartitionCurrentLeader()
		want := &kmsg.ProduceResponse{Version: version, Topics: []kmsg.ProduceResponseTopic{
			{Topic: "a", TopicID: [16]byte{1}, Partitions: partitions{
				{Partition: 4, BaseOffset: 10, LogAppendTime: 11, LogStartOffset: 12, CurrentLeader: noHint},
				{
					Partition: 5, ErrorCode: 87, BaseOffset: -1, LogAppendTime: -1, LogStartOffset: -1, ErrorMessage: new("bad"), CurrentLeader: noHint,
					ErrorRecords: []kmsg.ProduceResponseTopicPartitionErrorRecord{{RelativeOffset: 2, ErrorMessage: new("no key")}, {RelativeOffset: 3}},
				},
			}},
			{TopicID: [16]byte{2}},
			{Topic: "c", TopicID: [16]byte{3}, Partitions: partitions{{Partition: 6, BaseOffset: -1, LogAppendTime: -1, LogStartOffset: -1, CurrentLeader: noHint}}},
		}}
		if version >= 10 { // Java refuses these tags earlier
			want.Topics[0].Partitions[1].CurrentLeader = kmsg.ProduceResponseTopicPartitionCurrentLeader{LeaderEpoch: 8}
			want.Brokers = []kmsg.ProduceResponseBroker{{Host: "h", Port: 9092, Rack: new("rack")}, {NodeID: 1, Host: "i", Port: 9093}}
		}
		if want := AppendResponse([]byte("earlier"), 7, want); !bytes.Equal(got, want) {
			t.Errorf("v%d:\n got %x\nwant %x", version, got, want)
		}
	}
}

func TestProduceDoesNotAllocate(t *testing.T) {
	for version := range int16(MaxProduceVersion + 1) {
		var r ProduceRequest
		var reply []byte
		frame := kmsg.NewRequestFormatter().AppendRequest(nil, produceRequest(version), 1)[lengthPrefixSize:]
		if n := testing.AllocsPerRun(10, func() {
			h, after, err := ParseHeader(frame)
			if err := errors.Join(err, r.Decode(h.Version, after)); err != nil {
				t.Fatal(err)
			}
			reply = r.AppendResponse(reply[:0], h.CorrelationID, h.Version, nil)
		}); n != 0 {
			t.Errorf("v%d: %v allocations", version, n)
		}
	}
}

func FuzzProduce(f *testing.F) {
	for version := range int16(MaxProduceVersion + 1) {
		f.Add(version, rest(f, produceRequest(version)))
	}
	f.Fuzz(func(t *testing.T, version int16, data []byte) {
		var r ProduceRequest
		if r.Decode(version, data) != nil {
			return
		}
		checkAgainstKmsg(t, &r, version, data)
		resp, body := kmsg.ProduceResponse{Version: version}, r.AppendResponse(nil, 1, version, nil)[8:]
		if resp.IsFlexible() {
			body = body[1:]
		}
		if err := resp.ReadFrom(body); err != nil || len(resp.Topics) != len(r.Topics) {
			t.Fatalf("the response has %d of %d topics: %v", len(resp.Topics), len(r.Topics), err)
		}
	})
}
