//go:build e2e

package e2e

import (
	"encoding/binary"
	"errors"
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
	before, err := residentBytes(b)
	check(t, err)

	// Small answers are copied into memory and large ones are ranges of a file: both must be bounded.
	var stalled []rawConn
	for _, fetchBytes := range []int32{8 << 10, 8 << 10, 8 << 20, 8 << 20} {
		stalled = append(stalled, stall(t, b, topic, fetchBytes))
	}
	after, err := residentBytes(b)
	check(t, err)
	if growth := after - before; growth > maxGrowth {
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
func stall(t *testing.T, b *launch.Broker, topic string, fetchBytes int32) rawConn {
	t.Helper()
	conn, req := dialRaw(t, b.Addr), rawFetch(topic)
	req.Version, req.MaxBytes, req.Topics[0].Partitions[0].PartitionMaxBytes = stalledFetchVersion, fetchBytes, fetchBytes

	const farBeyondSocketBuffers = 128 << 20
	formatter := kmsg.NewRequestFormatter()
	for id, sent := int32(0), 0; sent < farBeyondSocketBuffers; {
		var requests []byte
		for range 1000 {
			requests = append(requests, formatter.AppendRequest(nil, req, id)...)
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
	return conn
}

func checkFetchAnswer(t *testing.T, conn rawConn, id int32) {
	t.Helper()
	frame, err := conn.reply()
	check(t, err)
	if got := int32(binary.BigEndian.Uint32(frame)); got != id {
		t.Fatalf("got the answer to request %d, want %d", got, id)
	}
	resp := kmsg.FetchResponse{Version: stalledFetchVersion}
	check(t, resp.ReadFrom(frame[4:]))
	batch, _, err := record.Split(resp.Topics[0].Partitions[0].RecordBatches)
	check(t, err)
	check(t, batch.CheckCRC())
}
