//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/wire/record"
)

// message is a record as kcat -J and RoundTrip.java print it. A nil string is a null.
type message struct {
	Topic     string    `json:"topic"`
	Timestamp int64     `json:"ts"`
	Key       *string   `json:"key"`
	Value     *string   `json:"payload"`
	Headers   []*string `json:"headers"` // keys and values in turn
}

// client is an outside client, driven so as to write or read many topics in one go.
type client struct {
	name string
	// write sends the messages to each topic, compressed with that topic's codec.
	write func(t *testing.T, b *launch.Broker, topics map[string]record.Codec, messages []message)
	// read returns all messages of the topics, those of each topic in order.
	read func(t *testing.T, b *launch.Broker, topics []string) []message
}

var clients = []client{
	{"franz-go", franzWrite, franzRead},
	{"java", javaWrite, javaRead},
	{"kcat", kcatWrite, kcatRead},
}

var franzCodecs = map[record.Codec]kgo.CompressionCodec{
	record.None: kgo.NoCompression(), record.Gzip: kgo.GzipCompression(), record.Snappy: kgo.SnappyCompression(),
	record.LZ4: kgo.Lz4Compression(), record.Zstd: kgo.ZstdCompression(),
}

func franzWrite(t *testing.T, b *launch.Broker, topics map[string]record.Codec, messages []message) {
	for topic, codec := range topics {
		var records []*kgo.Record
		for _, m := range messages {
			r := &kgo.Record{Topic: topic, Timestamp: time.UnixMilli(m.Timestamp), Key: toBytes(m.Key), Value: toBytes(m.Value)}
			for i := 0; i < len(m.Headers); i += 2 {
				r.Headers = append(r.Headers, kgo.RecordHeader{Key: *m.Headers[i], Value: toBytes(m.Headers[i+1])})
			}
			records = append(records, r)
		}
		producer := connect(t, b, kgo.ProducerBatchCompression(franzCodecs[codec]))
		check(t, producer.ProduceSync(bounded(t), records...).FirstErr())
	}
}

func franzRead(t *testing.T, b *launch.Broker, topics []string) (messages []message) {
	for _, topic := range topics {
		readTopic(t, b, topic, func(r *kgo.Record) {
			m := message{Topic: r.Topic, Timestamp: r.Timestamp.UnixMilli(), Key: toString(r.Key), Value: toString(r.Value)}
			for _, h := range r.Headers {
				m.Headers = append(m.Headers, &h.Key, toString(h.Value))
			}
			messages = append(messages, m)
		})
	}
	return messages
}

func javaWrite(t *testing.T, b *launch.Broker, topics map[string]record.Codec, messages []message) {
	args := []string{"produce", b.Addr}
	for topic, codec := range topics {
		args = append(args, topic+"="+codec.String())
	}
	input, err := json.Marshal(messages)
	check(t, err)
	run(t, java(t, "testdata/RoundTrip.java", args...), input)
}

func javaRead(t *testing.T, b *launch.Broker, topics []string) []message {
	output, _ := run(t, java(t, "testdata/RoundTrip.java", append([]string{"consume", b.Addr}, topics...)...), nil)
	return parseMessages(t, output)
}

// kcatWrite is limited by kcat, which stamps messages with its own clock, gives all of them the
// same headers, and sends a null for whatever is empty.
func kcatWrite(t *testing.T, b *launch.Broker, topics map[string]record.Codec, messages []message) {
	args := []string{"-P", "-b", b.Addr, "-p", "0", "-Z", "-K", "\t"}
	for headers := messages[0].Headers; len(headers) > 0; headers = headers[2:] {
		header := *headers[0]
		if headers[1] != nil {
			header += "=" + *headers[1]
		}
		args = append(args, "-H", header)
	}
	var input []byte
	for _, m := range messages {
		input = fmt.Appendf(input, "%s\t%s\n", toBytes(m.Key), toBytes(m.Value))
	}
	for topic, codec := range topics {
		run(t, command(t, "kcat", append(args, "-t", topic, "-X", "compression.codec="+codec.String())...), input)
	}
}

func kcatRead(t *testing.T, b *launch.Broker, topics []string) (messages []message) {
	for _, topic := range topics {
		messages = append(messages, parseMessages(t, kcatConsume(t, b, topic, "-J"))...)
	}
	return messages
}

// parseMessages fails on anything else in the output, such as a warning that the client logged.
func parseMessages(t *testing.T, output []byte) (messages []message) {
	t.Helper()
	for line := range bytes.Lines(output) {
		var m message
		if err := json.Unmarshal(line, &m); err != nil {
			t.Fatalf("the client printed %.500q: %v", line, err)
		}
		messages = append(messages, m)
	}
	return messages
}

func toBytes(s *string) []byte {
	if s == nil {
		return nil
	}
	return []byte(*s)
}

func toString(b []byte) *string {
	if b == nil {
		return nil
	}
	return new(string(b))
}
