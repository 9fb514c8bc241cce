//go:build e2e

package e2e

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A rawConn speaks the protocol by hand. Any goroutine may use one.
type rawConn struct {
	*net.TCPConn
	replies *bufio.Reader
}

func dialRaw(t *testing.T, addr string) rawConn {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	check(t, err)
	return newRawConn(t, conn)
}

// newRawConn closes the connection when the test ends.
func newRawConn(t *testing.T, conn net.Conn) rawConn {
	t.Helper()
	t.Cleanup(func() { _ = conn.Close() })
	c := rawConn{conn.(*net.TCPConn), bufio.NewReaderSize(conn, 256)}
	check(t, errors.Join(c.SetLinger(0), c.SetDeadline(time.Now().Add(patience)))) // It leaves no socket in TIME_WAIT.
	return c
}

func frameOf(req kmsg.Request) []byte { return new(kmsg.RequestFormatter).AppendRequest(nil, req, 1) }

func (c rawConn) reply() ([]byte, error) {
	var size int32
	if err := binary.Read(c.replies, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(c.replies, frame)
	return frame, err
}

// awaitClose reads until the broker closes the connection, and returns how many bytes came.
func (c rawConn) awaitClose() (int64, error) {
	n, err := io.Copy(io.Discard, c.replies)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return n, errors.New("the broker has not closed the connection")
	}
	return n, nil
}

// wantRefused sends bytes that must close the connection with no answer.
func (c rawConn) wantRefused(data []byte) error {
	_, _ = c.Write(data) // The broker may close before it has all.
	n, err := c.awaitClose()
	if n > 0 {
		return errors.New("the request was answered")
	}
	return err
}

func (c rawConn) wantAnswered(key kmsg.Key, frame []byte) error {
	_, err := c.Write(frame)
	if err == nil {
		_, err = c.reply()
	}
	if err != nil {
		return fmt.Errorf("%s of %d bytes: %w", key.Name(), len(frame), err)
	}
	return nil
}

func answerTo[Resp kmsg.Response](c rawConn, req kmsg.Request) (none Resp, _ error) {
	frame, err := c.reply()
	if err != nil {
		return none, err
	}
	resp, body := req.ResponseKind(), frame[4:]
	if resp.IsFlexible() && req.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:]
	}
	return resp.(Resp), resp.ReadFrom(body)
}

func exchange[Resp kmsg.Response](c rawConn, req kmsg.Request) (none Resp, _ error) {
	if _, err := c.Write(frameOf(req)); err != nil {
		return none, err
	}
	return answerTo[Resp](c, req)
}

func rawProduce(topic string, batches ...[]byte) *kmsg.ProduceRequest {
	t := kmsg.ProduceRequestTopic{Topic: topic}
	for _, batch := range batches {
		t.Partitions = append(t.Partitions, kmsg.ProduceRequestTopicPartition{Records: batch})
	}
	return &kmsg.ProduceRequest{Version: 9, Acks: 1, TimeoutMillis: 600_000, Topics: []kmsg.ProduceRequestTopic{t}}
}

// rawFetch reads partition 0 from its start, and waits a day for records.
func rawFetch(topic string) *kmsg.FetchRequest {
	partition, req := kmsg.NewFetchRequestTopicPartition(), kmsg.NewPtrFetchRequest()
	partition.PartitionMaxBytes = 1 << 20
	req.Version, req.MinBytes, req.MaxWaitMillis = 12, 1, 86_400_000
	req.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	return req
}
