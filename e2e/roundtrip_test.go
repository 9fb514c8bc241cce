//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-mq/weir/bench/launch"
	"github.com/weir-mq/weir/wire/record"
)

var codecs = []record.Codec{record.None, record.Gzip, record.Snappy, record.LZ4, record.Zstd}

func TestEveryClientReadsWhatEveryClientWroteWithEveryCodec(t *testing.T) {
	b := startWeir(t, raced)
	want := make(map[string][]message)
	for _, writer := range clients {
		topics := make(map[string]record.Codec)
		for _, codec := range codecs {
			topic := writer.name + "-" + codec.String()
			createTopic(t, b, topic, 1)
			topics[topic] = codec
		}
		isKcat := writer.name == "kcat"
		messages := sampleMessages(!isKcat)
		before := time.Now().UnixMilli()
		writer.write(t, b, topics, messages)
		for topic, codec := range topics {
			checkStoredCodec(t, b, topic, codec)
			want[topic] = messages
			if isKcat {
				want[topic] = withStoredTimes(t, b, topic, messages, before)
			}
		}
	}
	checkAllReaders(t, b, want)
}

func TestEveryClientReadsWhatCompressionTypeReencoded(t *testing.T) {
	b := startWeir(t, raced)
	messages := sampleMessages(true)
	want := make(map[string][]message)
	for i, stored := range codecs {
		sent := codecs[(i+1)%len(codecs)]
		topic := fmt.Sprintf("%v-to-%v", sent, stored)
		createTopic(t, b, topic, 1, "compression.type", strings.Replace(stored.String(), "none", "uncompressed", 1))
		franzWrite(t, b, map[string]record.Codec{topic: sent}, messages)
		checkStoredCodec(t, b, topic, stored)
		want[topic] = messages
	}
	checkAllReaders(t, b, want)
}

// sampleMessages has null keys, values and header values, text beyond ASCII, times out of order,
// and a value larger than a block of any codec.
func sampleMessages(withEmpty bool) []message {
	// Clients send a batch uncompressed if it does not shrink, so even a lone null has to.
	headers := []*string{new("padding"), new(strings.Repeat("weir ", 100)), new("null"), nil, new("padding"), new("again")}
	base := time.Now().Add(-time.Minute).UnixMilli()
	messages := make([]message, 100)
	for i := range messages {
		messages[i] = message{
			Timestamp: base + int64(i*37%100), Headers: headers,
			Key: new(fmt.Sprint("clé-", i)), Value: new("堰 " + string(numbered(i, 10*i))),
		}
	}
	messages[1].Key = nil
	messages[2].Value = nil
	messages[3].Value = new(string(numbered(3, 200<<10)))
	if withEmpty {
		messages[4].Key, messages[4].Value = new(""), new("")
		messages[5].Key, messages[5].Value = nil, nil
	}
	return messages
}

// withStoredTimes gives messages the times in the topic's files, which must be from since or later.
func withStoredTimes(t *testing.T, b *launch.Broker, topic string, messages []message, since int64) []message {
	t.Helper()
	messages = slices.Clone(messages)
	for _, batch := range storedBatches(t, b, topic) {
		for r, err := range batch.Records() {
			check(t, err)
			if r.Offset >= int64(len(messages)) || r.Timestamp < since || r.Timestamp > time.Now().UnixMilli() {
				t.Fatalf("%s has offset %d at time %d; want %d records since %d", topic, r.Offset, r.Timestamp, len(messages), since)
			}
			messages[r.Offset].Timestamp = r.Timestamp
		}
	}
	return messages
}

func checkStoredCodec(t *testing.T, b *launch.Broker, topic string, want record.Codec) {
	t.Helper()
	for _, batch := range storedBatches(t, b, topic) {
		if batch.Codec() != want {
			t.Errorf("%s has offset %d on disk as %v, want %v", topic, batch.BaseOffset(), batch.Codec(), want)
		}
	}
}

func checkAllReaders(t *testing.T, b *launch.Broker, want map[string][]message) {
	for _, reader := range clients {
		t.Run("read by "+reader.name, func(t *testing.T) {
			got := make(map[string][]message)
			for _, m := range reader.read(t, b, slices.Collect(maps.Keys(want))) {
				topic := m.Topic
				m.Topic = ""
				got[topic] = append(got[topic], m)
			}
			for topic, messages := range want {
				if len(got[topic]) != len(messages) {
					t.Fatalf("%s: got %d messages, want %d", topic, len(got[topic]), len(messages))
				}
				for i, m := range messages {
					if !reflect.DeepEqual(got[topic][i], m) {
						t.Fatalf("%s, offset %d:\n got %.1500s\nwant %.1500s", topic, i, asJSON(t, got[topic][i]), asJSON(t, m))
					}
				}
			}
		})
	}
}

func asJSON(t *testing.T, v any) []byte {
	text, err := json.Marshal(v)
	check(t, err)
	return text
}
