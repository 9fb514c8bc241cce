package main

import (
	"bufio"
	"io"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/internal/jsonrecord"
)

// A recordPrinter is the sink that prints: values, JSON Lines, or records in a format.
type recordPrinter struct {
	out     *bufio.Writer
	asJSON  bool
	format  *kgo.RecordFormatter // may be nil
	text    []byte
	headers []jsonrecord.Header
}

func newRecordPrinter(w io.Writer, asJSON bool, format *kgo.RecordFormatter) *recordPrinter {
	return &recordPrinter{out: bufio.NewWriterSize(w, 256<<10), asJSON: asJSON, format: format}
}

func (p *recordPrinter) add(from *kgo.FetchPartition, r *kgo.Record) error {
	switch {
	case p.asJSON:
		p.headers = p.headers[:0]
		for _, h := range r.Headers {
			p.headers = append(p.headers, jsonrecord.Header(h))
		}
		p.text = append(jsonrecord.Record{
			Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(),
			Key: r.Key, Value: r.Value, Headers: p.headers,
		}.Append(p.text[:0]), '\n')
	case p.format != nil:
		p.text = p.format.AppendPartitionRecord(p.text[:0], from, r)
	default:
		if _, err := p.out.Write(r.Value); err != nil {
			return err
		}
		return p.out.WriteByte('\n')
	}
	_, err := p.out.Write(p.text)
	return err
}

func (p *recordPrinter) flush() error { return p.out.Flush() }
