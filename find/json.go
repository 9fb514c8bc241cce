package find

import (
	"io"

	"github.com/weir-mq/weir/internal/jsonrecord"
	"github.com/weir-mq/weir/wire/record"
)

// writeBytes is how much text is gathered for a write.
const writeBytes = 64 << 10

// WriteJSON writes a line of JSON for each record. It holds little of the text, however large they are.
func WriteJSON(w io.Writer, topic string, partition int32, records []record.Record) (err error) {
	write := func(text []byte) []byte {
		if err == nil {
			_, err = w.Write(text)
		}
		return text[:0]
	}
	drain := func(text []byte) []byte {
		if len(text) < writeBytes {
			return text
		}
		return write(text)
	}
	var text []byte
	j := jsonrecord.Record{Topic: topic, Partition: partition}
	for _, r := range records {
		j.Offset, j.Timestamp, j.Key, j.Value, j.Headers = r.Offset, r.Timestamp, r.Key, r.Value, j.Headers[:0]
		for _, h := range r.Headers {
			j.Headers = append(j.Headers, jsonrecord.Header(h))
		}
		text = append(j.Stream(text, drain), '\n')
	}
	write(text)
	return err
}
