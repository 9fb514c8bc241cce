package wire

import "github.com/weir-mq/weir/internal/filerange"

// MaxShareFetchVersion is the newest version that ShareFetchResponse can be sent in.
const MaxShareFetchVersion = 2

// ShareFetchResponse is a ShareFetch response whose records may still be in files. An empty message is sent as null.
type ShareFetchResponse struct {
	ThrottleMs   int32
	ErrorCode    int16
	ErrorMessage string
	LockMs       int32
	// Partitions go out in order; neighbours of one topic share its entry.
	Partitions []ShareFetchPartition
	Endpoints  []Endpoint
}

// ShareFetchPartition is the answer for one partition.
type ShareFetchPartition struct {
	TopicID                          [16]byte
	Index                            int32
	ErrorCode, AcknowledgeCode       int16
	ErrorMessage, AcknowledgeMessage string
	LeaderID, LeaderEpoch            int32
	Records                          []Piece
	Acquired                         []Acquired
}

// A Piece is whole batches, in memory or else in a file.
type Piece struct {
	Bytes []byte
	Range filerange.Range
}

// Size returns the piece's bytes.
func (p Piece) Size() int64 { return int64(len(p.Bytes)) + p.Range.Length }

// Acquired is offsets that are locked for a member, and how often each has been delivered.
type Acquired struct {
	First, Last int64
	Deliveries  int16
}

// RecordBytes returns the size of all the records.
func (r *ShareFetchResponse) RecordBytes() (bytes int64) {
	for i := range r.Partitions {
		bytes += r.Partitions[i].recordBytes()
	}
	return bytes
}

func (p *ShareFetchPartition) recordBytes() (bytes int64) {
	for _, piece := range p.Records {
		bytes += piece.Size()
	}
	return bytes
}

// Send is like that of FetchResponse.
func (r *ShareFetchResponse) Send(out Sink, correlationID int32, version int16) {
	send(out, correlationID, true, func(e pass) pass {
		r.encode(&e, version)
		return e
	})
}

func (r *ShareFetchResponse) encode(e *pass, version int16) {
	e.int32(r.ThrottleMs)
	e.int16(r.ErrorCode)
	e.message(r.ErrorMessage)
	if version >= 1 {
		e.int32(r.LockMs)
	}
	topics := 0
	for rest := r.Partitions; len(rest) > 0; rest = rest[shareTopicRun(rest):] {
		topics++
	}
	e.length(topics)
	for rest := r.Partitions; len(rest) > 0; {
		e.buf = append(e.buf, rest[0].TopicID[:]...)
		run := shareTopicRun(rest)
		e.length(run)
		for i := range run {
			rest[i].encode(e)
		}
		e.noTags()
		rest = rest[run:]
	}
	e.endpoints(r.Endpoints)
	e.noTags()
}

func shareTopicRun(ps []ShareFetchPartition) int {
	n := 1
	for n < len(ps) && ps[n].TopicID == ps[0].TopicID {
		n++
	}
	return n
}

func (p *ShareFetchPartition) encode(e *pass) {
	e.int32(p.Index)
	e.int16(p.ErrorCode)
	e.message(p.ErrorMessage)
	e.int16(p.AcknowledgeCode)
	e.message(p.AcknowledgeMessage)
	e.int32(p.LeaderID)
	e.int32(p.LeaderEpoch)
	e.noTags()
	e.length(int(p.recordBytes()))
	for _, piece := range p.Records {
		e.records(piece.Bytes, piece.Range)
	}
	e.length(len(p.Acquired))
	for _, a := range p.Acquired {
		e.int64(a.First)
		e.int64(a.Last)
		e.int16(a.Deliveries)
		e.noTags()
	}
	e.noTags()
}
