package wire

import (
	"bytes"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/filerange"
)

func fetchResponse(file filerange.File) *FetchResponse {
	partition := func(topic string, index int32) FetchPartition {
		return FetchPartition{
			Topic: topic, TopicID: [16]byte{topic[0]}, Index: index, HighWatermark: 30, LastStableOffset: 20, LogStartOffset: 10,
			DivergingEpoch: -1, DivergingEnd: -1, LeaderID: -1, LeaderEpoch: -1,
		}
	}
	ps := []FetchPartition{partition("a", 0), partition("a", 1), partition("b", 0), partition("b", 1), partition("a", 2)}
	ps[0].Range, ps[0].Aborted = filerange.Range{File: file, Offset: 3, Length: 200}, []AbortedTxn{{1, 2}, {3, 4}}
	ps[1].Records, ps[1].Aborted = []byte("in memory"), []AbortedTxn{}
	ps[2].ErrorCode, ps[2].LeaderID, ps[2].LeaderEpoch = 6, 0, 5
	ps[3].DivergingEpoch, ps[3].DivergingEnd, ps[3].LeaderEpoch = 0, 9, 5
	ps[4].Range = filerange.Range{File: file, Length: 4}
	return &FetchResponse{ErrorCode: 1, SessionID: 2, Partitions: ps}
}

func asKmsg(r *FetchResponse, version int16) *kmsg.FetchResponse {
	k := &kmsg.FetchResponse{Version: version, ErrorCode: r.ErrorCode, SessionID: r.SessionID}
	for i, p := range r.Partitions {
		if i == 0 || p.Topic != r.Partitions[i-1].Topic {
			k.Topics = append(k.Topics, kmsg.FetchResponseTopic{Topic: p.Topic, TopicID: p.TopicID})
		}
		kp := kmsg.NewFetchResponseTopicPartition()
		kp.Partition, kp.ErrorCode = p.Index, p.ErrorCode
		kp.HighWatermark, kp.LastStableOffset, kp.LogStartOffset = p.HighWatermark, p.LastStableOffset, p.LogStartOffset
		kp.DivergingEpoch.Epoch, kp.DivergingEpoch.EndOffset = p.DivergingEpoch, p.DivergingEnd
		kp.CurrentLeader.LeaderID, kp.CurrentLeader.LeaderEpoch = p.LeaderID, p.LeaderEpoch
		kp.RecordBatches = []byte(string(p.Records) + fileText[p.Range.Offset:][:p.Range.Length]) // never null
		if p.Aborted != nil {
			kp.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{}
		}
		for _, txn := range p.Aborted {
			kp.AbortedTransactions = append(kp.AbortedTransactions, kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: txn.ProducerID, FirstOffset: txn.FirstOffset})
		}
		topic := &k.Topics[len(k.Topics)-1]
		topic.Partitions = append(topic.Partitions, kp)
	}
	if version >= 16 { // Java refuses this tag earlier
		for _, e := range r.Endpoints {
			k.Brokers = append(k.Brokers, kmsg.FetchResponseBroker{NodeID: e.ID, Host: e.Host, Port: e.Port, Rack: e.Rack})
		}
	}
	return k
}

func TestFetchMatchesKmsg(t *testing.T) {
	for version := range int16(MaxFetchVersion + 1) {
		file := &memoryFile{Reader: strings.NewReader(fileText)}
		full := fetchResponse(file)
		full.Endpoints = []Endpoint{{0, "h", 9092, new("rack")}, {1, "i", 9093, nil}}
		var eager eagerSink
		var queue queueSink
		var want []byte
		for _, r := range []*FetchResponse{{}, full, {Partitions: full.Partitions[1:3]}, {Partitions: full.Partitions[2:4]}} {
			r.Send(&eager, 7, version)
			r.Send(&queue, 7, version)
			want = AppendResponse(want, 7, asKmsg(r, version))
		}
		if !bytes.Equal(eager.sent, want) || !bytes.Equal(queue.sent, want) {
			t.Errorf("v%d:\n got %x\n and %x\nwant %x", version, eager.sent, queue.sent, want)
		}
		if file.released != 4 {
			t.Errorf("v%d: the sinks got %d of 4 ranges", version, file.released)
		}
	}
}

func TestFetchDoesNotAllocate(t *testing.T) {
	r, sink := fetchResponse(&memoryFile{Reader: strings.NewReader(fileText)}), new(eagerSink)
	for version := range int16(MaxFetchVersion + 1) {
		if n := testing.AllocsPerRun(10, func() {
			sink.sent = sink.sent[:0]
			r.Send(sink, 7, version)
		}); n != 0 {
			t.Errorf("v%d: %v allocations", version, n)
		}
	}
}
