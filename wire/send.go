package wire

import (
	"encoding/binary"

	"github.com/weir-mq/weir/internal/filerange"
)

// Sink is an ordered queue of bytes and file ranges on their way to a client.
type Sink interface {
	// Buffer returns a slice to append to and give to Commit.
	Buffer() []byte
	// Commit queues what was appended.
	Commit([]byte)
	// SendFile queues a range and takes over its reference.
	SendFile(filerange.Range)
}

// A pass writes the body of a response that has records. One with no Sink leaves the records
// out, but not their lengths.
type pass struct {
	encoder
	out          Sink
	leftOut      bool
	leftOutBytes int64
}

// send queues a whole frame. Its length is committed before its first range, so a pass without
// records measures it. The pass goes by value, since a pointer given to encode would be allocated.
func send(out Sink, correlationID int32, flexible bool, encode func(pass) pass) {
	e := pass{encoder: encoder{out.Buffer(), flexible}}
	start := len(e.buf)
	e.header(correlationID)
	body := len(e.buf)
	e = encode(e)
	binary.BigEndian.PutUint32(e.buf[start:], uint32(int64(len(e.buf)-start-lengthPrefixSize)+e.leftOutBytes))
	if e.leftOut {
		e.buf, e.out = e.buf[:body], out
		e = encode(e)
	}
	out.Commit(e.buf)
}

// records writes batches that are in memory, and hands out those that are in a file.
func (e *pass) records(bytes []byte, r filerange.Range) {
	if e.out == nil {
		e.leftOut = e.leftOut || len(bytes) > 0 || r.File != nil
		e.leftOutBytes += int64(len(bytes)) + r.Length
		return
	}
	e.buf = append(e.buf, bytes...)
	if r.File != nil {
		e.out.Commit(e.buf)
		e.out.SendFile(r)
		e.buf = e.out.Buffer()
	}
}
