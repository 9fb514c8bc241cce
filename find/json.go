package find

import (
	"github.com/weir-mq/weir/internal/jsonrecord"
	"github.com/weir-mq/weir/wire/record"
)

// AppendJSON adds a line of JSON to dst for each record.
func AppendJSON(dst []byte, topic string, partition int32, records []record.Record) []byte {
	j := jsonrecord.Record{Topic: topic, Partition: partition}
	for _, r := range records {
		j.Offset, j.Timestamp, j.Key, j.Value, j.Headers = r.Offset, r.Timestamp, r.Key, r.Value, j.Headers[:0]
		for _, h := range r.Headers {
			j.Headers = append(j.Headers, jsonrecord.Header(h))
		}
		dst = append(j.Append(dst), '\n')
	}
	return dst
}
