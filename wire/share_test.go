package wire

import (
	"bytes"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/filerange"
)

func TestShareFetchResponseMatchesKmsg(t *testing.T) {
	type (
		partition = kmsg.ShareFetchResponseTopicPartition
		acquired  = kmsg.ShareFetchResponseTopicPartitionAcquiredRecord
	)
	if newest := new(kmsg.ShareFetchRequest).MaxVersion(); newest != MaxShareFetchVersion {
		t.Errorf("kmsg knows version %d", newest)
	}
	for version := range int16(MaxShareFetchVersion + 1) {
		file, a, b := &memoryFile{Reader: strings.NewReader(fileText)}, [16]byte{1}, [16]byte{2}
		cases := map[*ShareFetchResponse]*kmsg.ShareFetchResponse{
			{ErrorCode: 122, ErrorMessage: "gone"}: {ErrorCode: 122, ErrorMessage: new("gone")},
			{
				ThrottleMs: 7, LockMs: 30000, Endpoints: []Endpoint{{ID: 2, Host: "h", Port: 9}, {ID: 3, Host: "i", Port: 10, Rack: new("r")}},
				Partitions: []ShareFetchPartition{
					{TopicID: a, Index: 4, Acquired: []Acquired{{1, 2, 3}, {9, 9, 1}}, Records: []Piece{
						{Range: filerange.Range{File: file, Offset: 3, Length: 200}}, {Bytes: []byte("copied")}, {Range: filerange.Range{File: file, Length: 4}},
					}},
					{TopicID: a, Index: 5, AcknowledgeCode: 121, AcknowledgeMessage: "not held"},
					{TopicID: b, ErrorCode: 6, ErrorMessage: "moved", LeaderID: 2, LeaderEpoch: 8},
				},
			}: {
				ThrottleMillis: 7, AcquisitionLockTimeoutMillis: 30000,
				NodeEndpoints: []kmsg.ShareFetchResponseNodeEndpoint{{NodeID: 2, Host: "h", Port: 9}, {NodeID: 3, Host: "i", Port: 10, Rack: new("r")}},
				Topics: []kmsg.ShareFetchResponseTopic{{TopicID: a, Partitions: []partition{
					{
						Partition: 4, Records: []byte(fileText[3:203] + "copied" + fileText[:4]),
						AcquiredRecords: []acquired{{FirstOffset: 1, LastOffset: 2, DeliveryCount: 3}, {FirstOffset: 9, LastOffset: 9, DeliveryCount: 1}},
					},
					{Partition: 5, Records: []byte{}, AcknowledgeErrorCode: 121, AcknowledgeErrorMessage: new("not held")},
				}}, {TopicID: b, Partitions: []partition{{
					Records: []byte{}, ErrorCode: 6, ErrorMessage: new("moved"), CurrentLeader: kmsg.ShareFetchResponseTopicPartitionCurrentLeader{LeaderID: 2, LeaderEpoch: 8},
				}}}},
			},
		}
		for ours, theirs := range cases {
			var sink eagerSink
			ours.Send(&sink, 77, version)
			if theirs.Version = version; !bytes.Equal(sink.sent, AppendResponse(nil, 77, theirs)) {
				t.Errorf("v%d:\n got %x\nwant %x", version, sink.sent, AppendResponse(nil, 77, theirs))
			}
		}
		if file.released != 2 {
			t.Errorf("v%d: %d of 2 ranges were released", version, file.released)
		}
	}
}

func TestShareFetchDoesNotAllocate(t *testing.T) {
	file, sink := &memoryFile{Reader: strings.NewReader(fileText)}, new(eagerSink)
	r := ShareFetchResponse{Partitions: []ShareFetchPartition{{Records: []Piece{{Bytes: []byte("copied")}, {Range: filerange.Range{File: file, Length: 4}}}}}}
	if n := testing.AllocsPerRun(10, func() {
		sink.sent = sink.sent[:0]
		r.Send(sink, 7, MaxShareFetchVersion)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
