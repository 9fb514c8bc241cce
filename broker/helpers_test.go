package broker_test

import (
	"encoding/binary"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/weir-mq/weir/broker"
)

// patience bounds every wait, so that a hang fails its own test.
const patience = time.Minute

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// start runs a broker with the given key=value settings, on a new folder unless they name one.
func start(t testing.TB, settings ...string) *broker.Broker {
	t.Helper()
	return startLogging(t, t.Output(), settings...)
}

func startLogging(t testing.TB, log io.Writer, settings ...string) *broker.Broker {
	t.Helper()
	values := map[string]string{"listeners": "127.0.0.1:0", "log.dirs": t.TempDir(), "log.journal.bytes": "1048576"}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		values[key] = value
	}
	b, err := broker.Start(broker.Config{Settings: values, Logger: slog.New(slog.NewTextHandler(log, nil))})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := b.Close(); err != nil {
			t.Error(err)
		}
	})
	return b
}

// A client speaks the protocol by hand, at exactly the versions that it is given.
type client struct {
	t testing.TB
	net.Conn
	sent, received int32
}

func dial(t testing.TB, b *broker.Broker) *client {
	t.Helper()
	return dialAddr(t, b.Addr())
}

func dialAddr(t testing.TB, addr string) *client {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return &client{t: t, Conn: conn}
}

// send writes the requests in one piece.
func (c *client) send(requests ...kmsg.Request) {
	c.t.Helper()
	var data []byte
	for _, req := range requests {
		c.sent++
		data = append(data, kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, req, c.sent)...)
	}
	if _, err := c.Write(data); err != nil {
		c.t.Fatal(err)
	}
}

// frame reads the next reply, without its length.
func (c *client) frame() ([]byte, error) {
	var size int32
	if err := c.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return nil, err
	}
	if err := binary.Read(c, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(c, frame)
	return frame, err
}

// receive reads the next reply as the answer to req. Replies must come in order.
func receive[Resp kmsg.Response](c *client, req kmsg.Request) Resp {
	c.t.Helper()
	frame, err := c.frame()
	if err != nil {
		c.t.Fatalf("no answer to %s: %v", kmsg.NameForKey(req.Key()), err)
	}
	return answerIn[Resp](c, req, frame)
}

func answerIn[Resp kmsg.Response](c *client, req kmsg.Request, frame []byte) Resp {
	c.t.Helper()
	id, body := int32(binary.BigEndian.Uint32(frame)), frame[4:]
	if id <= c.received {
		c.t.Fatalf("answer %d came after answer %d", id, c.received)
	}
	c.received = id
	resp := req.ResponseKind()
	if resp.IsFlexible() && req.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:]
	}
	if err := resp.ReadFrom(body); err != nil {
		c.t.Fatal(err)
	}
	return resp.(Resp)
}

func call[Resp kmsg.Response](c *client, req kmsg.Request) Resp {
	c.t.Helper()
	c.send(req)
	return receive[Resp](c, req)
}

// createTopic makes a topic with the given key=value settings, and returns its id.
func createTopic(c *client, name string, partitions int32, settings ...string) [16]byte {
	c.t.Helper()
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: -1}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	req := &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 30000, Topics: []kmsg.CreateTopicsRequestTopic{topic}}
	created := call[*kmsg.CreateTopicsResponse](c, req).Topics[0]
	if created.ErrorCode != 0 {
		c.t.Fatalf("cannot create %s: error %d: %s", name, created.ErrorCode, *created.ErrorMessage)
	}
	return created.TopicID
}
