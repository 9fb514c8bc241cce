package floor

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A floor that left work out would be too low, and make the broker look worse than it is.
func TestEveryCopyIsWrittenBeforeTheAnswer(t *testing.T) {
	for _, way := range []Syncing{NoSync, Journal, Files} {
		dir := t.TempDir()
		addr, _, err := Start(Options{Dir: dir, Partitions: 2, Replicas: 2, Syncing: way})
		must(t, err)
		conn, err := net.Dial("tcp", addr)
		must(t, err)
		defer func() { must(t, conn.Close()) }()

		var want []byte
		for i := range int64(3) {
			batch := kmsg.RecordBatch{Length: 49 + 5000, Magic: 2, NumRecords: 10, Records: bytes.Repeat([]byte{'a' + byte(i)}, 5000)}
			if offset := produce(t, conn, batch.AppendTo(nil)); offset != 10*i {
				t.Fatalf("batch %d got offset %d", i, offset)
			}
			batch.FirstOffset = 10 * i
			want = batch.AppendTo(want)
			for _, folder := range []string{dir, filepath.Join(dir, "replica-1")} {
				stored, err := os.ReadFile(filepath.Join(folder, "1"))
				must(t, err)
				journal, _ := os.ReadFile(filepath.Join(folder, "journal"))
				if journaled := bytes.Contains(journal[:min(len(journal), 1<<20)], batch.Records); !slices.Equal(stored, want) || journaled != (way == Journal) {
					t.Fatalf("under %q, %s has %d bytes of %d, and the journal has the batch: %v", way, folder, len(stored), len(want), journaled)
				}
			}
		}
	}
}

// produce sends a batch to partition 1, and returns its offset.
func produce(t *testing.T, conn net.Conn, batch []byte) int64 {
	req := kmsg.ProduceRequest{Version: 7, Acks: -1, Topics: []kmsg.ProduceRequestTopic{
		{Topic: "t", Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: 1, Records: batch}}},
	}}
	_, err := conn.Write(new(kmsg.RequestFormatter).AppendRequest(nil, &req, 0))
	must(t, err)
	var head struct{ Size, CorrelationID int32 }
	must(t, binary.Read(conn, binary.BigEndian, &head))
	body, resp := make([]byte, head.Size-4), kmsg.ProduceResponse{Version: 7}
	_, err = io.ReadFull(conn, body)
	must(t, err)
	must(t, resp.ReadFrom(body))
	return resp.Topics[0].Partitions[0].BaseOffset
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
