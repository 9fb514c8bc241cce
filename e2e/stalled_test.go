//go:build e2e

package e2e

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/wire/record"
)

const stalledFetchVersion = 11

func TestReaderThatStopsReadingCostsBoundedMemoryAndBlocksNobody(t *testing.T) {
	const topic, records, maxGrowth = "backlog", 16 << 10, 64 << 20
	// With a single event loop, every other client shares it with the stalled ones.
	b := startWeir(t, released, "--set", "num.network.threads=1")
	fillTopic(t, b, topic, records, kgo.ProducerBatchMaxBytes(4<<10))
	before := residentBytes(t, b)

	// Small answers are copied into memory and large ones are ranges of a file: both must be bounded.
	var stalled []net.Conn
	for _, fetchBytes := range []int32{8 << 10, 8 << 10, 8 << 20, 8 << 20} {
		stalled = append(stalled, stall(t, b, topic, fetchBytes))
	}
	if growth := residentBytes(t, b) - before; growth > maxGrowth {
		t.Errorf("%d stalled readers cost %d MiB, want at most %d", len(stalled), growth>>20, maxGrowth>>20)
	}

	fillTopic(t, b, "meanwhile", 1000)
	checkFilled(t, b, "meanwhile", 1000)
	checkFilled(t, b, topic, records)

	for _, conn := range stalled {
		check(t, conn.SetReadDeadline(time.Now().Add(patience)))
		for id := range int32(10) {
			checkFetchAnswer(t, conn, id)
		}
	}
}

// stall asks for the topic's start again and again, reading nothing, until the broker takes no more requests.
func stall(t *testing.T, b *launch.Broker, topic string, fetchBytes int32) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", b.Addr)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })

	partition := kmsg.NewFetchRequestTopicPartition()
	partition.PartitionMaxBytes = fetchBytes
	req := kmsg.NewFetchRequest()
	req.Version, req.ReplicaID, req.SessionEpoch, req.MaxBytes = stalledFetchVersion, -1, -1, fetchBytes
	req.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}

	const farBeyondSocketBuffers = 128 << 20
	formatter := kmsg.NewRequestFormatter()
	for id, sent := int32(0), 0; sent < farBeyondSocketBuffers; {
		var requests []byte
		for range 1000 {
			requests = append(requests, formatter.AppendRequest(nil, &req, id)...)
			id++
		}
		check(t, conn.SetWriteDeadline(time.Now().Add(time.Second)))
		n, err := conn.Write(requests)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return conn
		}
		check(t, err)
		sent += n
	}
	t.Fatalf("the broker took %d MiB of requests from a client that reads no answers", farBeyondSocketBuffers>>20)
	return nil
}

func checkFetchAnswer(t *testing.T, conn net.Conn, id int32) {
	t.Helper()
	var head struct{ Size, ID int32 }
	check(t, binary.Read(conn, binary.BigEndian, &head))
	if head.ID != id {
		t.Fatalf("got the answer to request %d, want %d", head.ID, id)
	}
	body := make([]byte, head.Size-4)
	_, err := io.ReadFull(conn, body)
	check(t, err)
	resp := kmsg.FetchResponse{Version: stalledFetchVersion}
	check(t, resp.ReadFrom(body))
	batch, _, err := record.Split(resp.Topics[0].Partitions[0].RecordBatches)
	check(t, err)
	check(t, batch.CheckCRC())
}
