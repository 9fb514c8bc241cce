package wire

import (
	"encoding/binary"

	"github.com/weir-mq/weir/internal/filerange"
)

// MaxFetchVersion is the newest version that FetchResponse can be sent in.
const MaxFetchVersion = 18

// FetchResponse is a Fetch response whose records may still be in files.
type FetchResponse struct {
	ErrorCode  int16
	SessionID  int32
	ThrottleMs int32
	// Partitions go out in order; neighbours of one topic share its entry.
	Partitions []FetchPartition
	// Endpoints are those of the leaders that Partitions hint at.
	Endpoints []Endpoint
}

// FetchPartition is the answer for one partition. Up to v12 it is known by Topic, and after
// by TopicID.
type FetchPartition struct {
	Topic                                           string
	TopicID                                         [16]byte
	Index                                           int32
	ErrorCode                                       int16
	HighWatermark, LastStableOffset, LogStartOffset int64
	// DivergingEpoch and DivergingEnd say where the reader's log parts from the leader's.
	// Both are -1 if it does not.
	DivergingEpoch int32
	DivergingEnd   int64
	// LeaderID and LeaderEpoch are a hint of where to go instead, or both -1.
	LeaderID, LeaderEpoch int32
	// Aborted is sent as null if nil.
	Aborted []AbortedTxn
	// At most one of Records and Range is set. With neither, the record set is empty: some
	// clients cannot read a null one.
	Records []byte
	Range   filerange.Range
}

// AbortedTxn is a transaction whose records a read-committed consumer must drop.
type AbortedTxn struct{ ProducerID, FirstOffset int64 }

// Sink is an ordered queue of bytes and file ranges on their way to a client.
type Sink interface {
	// Buffer returns a slice to append to and give to Commit.
	Buffer() []byte
	// Commit queues what was appended.
	Commit([]byte)
	// SendFile queues a range and takes over its reference.
	SendFile(filerange.Range)
}

// Send queues r as a whole frame, which the caller keeps under 2 GiB. It copies Records and
// hands every Range to out, so r can be sent only once. Fields that version lacks are left out.
func (r *FetchResponse) Send(out Sink, correlationID int32, version int16) {
	// The length is committed before the first range, so a pass without records measures it.
	e := encoder{out.Buffer(), version >= 12}
	start := len(e.buf)
	e.header(correlationID)
	body := len(e.buf)
	r.encode(&e, version, nil)
	length := len(e.buf) - start - lengthPrefixSize
	records := false
	for i := range r.Partitions {
		p := &r.Partitions[i]
		length += p.recordBytes()
		records = records || len(p.Records) > 0 || p.Range.File != nil
	}
	binary.BigEndian.PutUint32(e.buf[start:], uint32(length))
	if records {
		e.buf = e.buf[:body]
		r.encode(&e, version, out)
	}
	out.Commit(e.buf)
}

// encode writes the body. With a nil out it leaves out the records, but not their lengths.
func (r *FetchResponse) encode(e *encoder, version int16, out Sink) {
	if version >= 1 {
		e.int32(r.ThrottleMs)
	}
	if version >= 7 {
		e.int16(r.ErrorCode)
		e.int32(r.SessionID)
	}
	topics := 0
	for rest := r.Partitions; len(rest) > 0; rest = rest[topicRun(rest):] {
		topics++
	}
	e.length(topics)
	for rest := r.Partitions; len(rest) > 0; {
		if version >= 13 {
			e.buf = append(e.buf, rest[0].TopicID[:]...)
		} else {
			e.string(rest[0].Topic)
		}
		run := topicRun(rest)
		e.length(run)
		for i := range run {
			rest[i].encode(e, version, out)
		}
		e.noTags()
		rest = rest[run:]
	}
	if version >= 16 {
		e.endpointTags(r.Endpoints)
	} else {
		e.noTags()
	}
}

// topicRun counts the leading partitions that are of the first one's topic.
func topicRun(ps []FetchPartition) int {
	n := 1
	for n < len(ps) && ps[n].TopicID == ps[0].TopicID && ps[n].Topic == ps[0].Topic {
		n++
	}
	return n
}

func (p *FetchPartition) recordBytes() int { return len(p.Records) + int(p.Range.Length) }

func (p *FetchPartition) encode(e *encoder, version int16, out Sink) {
	e.int32(p.Index)
	e.int16(p.ErrorCode)
	e.int64(p.HighWatermark)
	if version >= 4 {
		e.int64(p.LastStableOffset)
		if version >= 5 {
			e.int64(p.LogStartOffset)
		}
		p.encodeAborted(e)
	}
	if version >= 11 {
		e.int32(-1) // no preferred read replica
	}
	e.length(p.recordBytes())
	if out != nil {
		e.records(p.Records, p.Range, out)
	}
	if e.flexible {
		p.encodeTags(e)
	}
}

// records writes batches that are in memory, and hands out those that are in a file.
func (e *encoder) records(bytes []byte, r filerange.Range, out Sink) {
	e.buf = append(e.buf, bytes...)
	if r.File != nil {
		out.Commit(e.buf)
		out.SendFile(r)
		e.buf = out.Buffer()
	}
}

func (p *FetchPartition) encodeAborted(e *encoder) {
	if p.Aborted == nil {
		e.length(-1)
		return
	}
	e.length(len(p.Aborted))
	for _, txn := range p.Aborted {
		e.int64(txn.ProducerID)
		e.int64(txn.FirstOffset)
		e.noTags()
	}
}

func (p *FetchPartition) encodeTags(e *encoder) {
	countAt := len(e.buf)
	e.noTags()
	if p.DivergingEpoch != -1 || p.DivergingEnd != -1 {
		e.buf[countAt]++
		e.uvarint(0) // the tag
		e.uvarint(4 + 8 + 1)
		e.int32(p.DivergingEpoch)
		e.int64(p.DivergingEnd)
		e.noTags()
	}
	if p.LeaderID != -1 || p.LeaderEpoch != -1 {
		e.buf[countAt]++
		e.leaderTag(1, p.LeaderID, p.LeaderEpoch)
	}
}
