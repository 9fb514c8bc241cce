package wire

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

const (
	// MaxProduceVersion is the newest version that ProduceRequest handles.
	MaxProduceVersion = 13
	// MaxProducePartitions bounds the partitions of one Produce request, and its topics. Six
	// bytes in a frame name a partition, which takes twenty times that once decoded.
	MaxProducePartitions = 100_000
)

// ProduceRequest is a Produce request and the makings of its response. It is meant for reuse.
type ProduceRequest struct {
	// TransactionalID is a copy, and is nil if null.
	TransactionalID []byte
	Acks            int16
	TimeoutMs       int32
	Topics          []ProduceTopic
	// Partitions holds those of all the Topics, in order.
	Partitions []ProducePartition
	// ThrottleMs is for the response.
	ThrottleMs int32

	names []byte // backs TransactionalID and each Name
}

// ProduceTopic is a topic of a request, known by Name up to v12 and by ID after.
type ProduceTopic struct {
	// Name is a copy, so that the response can be made after the frame is gone.
	Name []byte
	ID   [16]byte
	// Partitions is how many of the request's Partitions are this topic's.
	Partitions int
}

// ProducePartition is one partition's record set, and what became of it.
type ProducePartition struct {
	Index int32
	// Records aliases the frame, and is nil if null.
	Records []byte
	Result  ProduceResult
}

// ProduceResult is the answer for one partition. Numbers that do not apply are -1.
type ProduceResult struct {
	ErrorCode                                 int16
	BaseOffset, LogAppendTime, LogStartOffset int64
	// Message is sent as null if empty.
	Message      string
	RecordErrors []record.RecordError
	// LeaderID and LeaderEpoch tell a client that asked the wrong broker where to go.
	LeaderID, LeaderEpoch int32
}

// Decode reads what ParseHeader left, in place of r's last request. It allocates only to
// outgrow earlier requests. Each Result starts with no error and every number at -1.
func (r *ProduceRequest) Decode(version int16, rest []byte) error {
	clear(r.Partitions) // lets go of the last frame
	*r = ProduceRequest{Topics: r.Topics[:0], Partitions: r.Partitions[:0], names: r.names[:0]}
	if version < 0 || version > MaxProduceVersion {
		return malformed(kmsg.Produce.Int16(), version, "no such version")
	}
	d := decoder{kbin.Reader{Src: rest}, version >= 9}
	d.skipTags()
	if version >= 3 {
		r.TransactionalID = r.keep(d.nullableString())
	}
	r.Acks, r.TimeoutMs = d.Int16(), d.Int32()
	for topics := d.count(); topics > 0 && d.Ok(); topics-- {
		var t ProduceTopic
		if version >= 13 {
			t.ID = d.Uuid()
		} else {
			t.Name = r.keep(d.string())
		}
		t.Partitions = d.count()
		if topics > MaxProducePartitions || len(r.Partitions)+t.Partitions > MaxProducePartitions {
			return malformed(kmsg.Produce.Int16(), version, fmt.Sprintf("more than %d topics or partitions", MaxProducePartitions))
		}
		for i := 0; i < t.Partitions && d.Ok(); i++ {
			r.Partitions = append(r.Partitions, ProducePartition{
				Index:   d.Int32(),
				Records: d.nullableBytes(),
				Result:  ProduceResult{BaseOffset: -1, LogAppendTime: -1, LogStartOffset: -1, LeaderID: -1, LeaderEpoch: -1},
			})
			d.skipTags()
		}
		d.skipTags()
		r.Topics = append(r.Topics, t)
	}
	if d.skipTags(); !d.Ok() {
		return malformed(kmsg.Produce.Int16(), version, badField)
	}
	return nil
}

// keep copies a name out of the frame. Null stays nil, and empty stays not nil.
func (r *ProduceRequest) keep(name []byte) []byte {
	if name == nil {
		return nil
	}
	if len(name) == 0 {
		return []byte{}
	}
	start := len(r.names)
	r.names = append(r.names, name...)
	return r.names[start:len(r.names):len(r.names)]
}

// AppendResponse appends the Results as a whole frame. Fields that version lacks are left out,
// such as leader hints and their endpoints before v10.
func (r *ProduceRequest) AppendResponse(dst []byte, correlationID int32, version int16, endpoints []Endpoint) []byte {
	e := encoder{dst, version >= 9}
	e.header(correlationID)
	e.length(len(r.Topics))
	partitions := r.Partitions
	for i := range r.Topics {
		t := &r.Topics[i]
		if version >= 13 {
			e.buf = append(e.buf, t.ID[:]...)
		} else {
			e.stringLength(len(t.Name))
			e.buf = append(e.buf, t.Name...)
		}
		e.length(t.Partitions)
		for j := range t.Partitions {
			partitions[j].encodeResult(&e, version)
		}
		partitions = partitions[t.Partitions:]
		e.noTags()
	}
	if version >= 1 {
		e.int32(r.ThrottleMs)
	}
	if version < 10 {
		endpoints = nil
	}
	e.endpointTags(endpoints)
	setLength(e.buf[len(dst):])
	return e.buf
}

func (p *ProducePartition) encodeResult(e *encoder, version int16) {
	r := &p.Result
	e.int32(p.Index)
	e.int16(r.ErrorCode)
	e.int64(r.BaseOffset)
	if version >= 2 {
		e.int64(r.LogAppendTime)
	}
	if version >= 5 {
		e.int64(r.LogStartOffset)
	}
	if version >= 8 {
		e.length(len(r.RecordErrors))
		for _, bad := range r.RecordErrors {
			e.int32(bad.Index)
			e.message(bad.Message)
			e.noTags()
		}
		e.message(r.Message)
	}
	if version >= 10 && (r.LeaderID != -1 || r.LeaderEpoch != -1) {
		e.uvarint(1)
		e.leaderTag(0, r.LeaderID, r.LeaderEpoch)
	} else {
		e.noTags()
	}
}
