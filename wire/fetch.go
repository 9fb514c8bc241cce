package wire

import "github.com/weir-mq/weir/internal/filerange"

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

// Send queues r as a whole frame, which the caller keeps under 2 GiB. It copies Records and
// hands every Range to out, so r can be sent only once. Fields that version lacks are left out.
func (r *FetchResponse) Send(out Sink, correlationID int32, version int16) {
	send(out, correlationID, version >= 12, func(e pass) pass {
		r.encode(&e, version)
		return e
	})
}

func (r *FetchResponse) encode(e *pass, version int16) {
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
			rest[i].encode(e, version)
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

func (p *FetchPartition) encode(e *pass, version int16) {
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
	e.length(len(p.Records) + int(p.Range.Length))
	e.records(p.Records, p.Range)
	if e.flexible {
		p.encodeTags(e)
	}
}

func (p *FetchPartition) encodeAborted(e *pass) {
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

func (p *FetchPartition) encodeTags(e *pass) {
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
