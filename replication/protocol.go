package replication

import (
	"encoding/binary"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/weir-mq/weir/replication/rules"
)

// The bodies of peer.Replicate, version 0: fixed-size big-endian records, as declared here.
// They are coded field by field, since reflection would cost more than the rest of a small reply.
//
// The connection is the session. A request is a requestHead, and a reportEntry for each
// partition that is new or has changed. Only a request with Want set is answered, and a
// follower has one of those outstanding at a time; the others bring news of syncs meanwhile.
// A reply is a replyEntry, followed by its records, for each partition that has news.

type requestHead struct {
	From rules.Peer
	Want bool
}

type reportEntry struct {
	ID       rules.ID
	Standing standing
	Report   rules.Report
}

// A standing says whether a partition is in the session. Any that is not known takes it out.
type standing int8

const (
	wanted standing = iota
	forgotten
	// doubted is forgotten for a while, because the records after the report's end came damaged.
	doubted
)

type replyEntry struct {
	ID rules.ID
	// With records, Reply.Order has the leader epoch of them all and an offset that is above them all,
	// or else zeros. Their CRCs cover neither.
	Reply rules.Reply
	// Appended counts the bytes that the leader has taken from producers.
	Appended    int64
	RecordBytes int32
}

var replyEntryBytes = binary.Size(replyEntry{})

// heartbeat is the longest that a leader leaves a request unanswered.
const heartbeat = 500 * time.Millisecond

func (h *requestHead) code(c *coder) {
	c.int32(&h.From.ID)
	c.int64(&h.From.Epoch)
	c.bool(&h.Want)
}

func (e *reportEntry) code(c *coder) {
	r := &e.Report
	c.id(&e.ID)
	c.int8((*int8)(&e.Standing))
	c.int32(&r.LeaderEpoch)
	c.int64(&r.Start, &r.Durable, &r.End)
	c.int32(&r.LastEpoch, &r.RecordedEpoch)
	c.int64(&r.Purged)
}

func (e *replyEntry) code(c *coder) {
	r := &e.Reply
	c.id(&e.ID)
	c.int32(&r.LeaderEpoch)
	c.int64(&r.End)
	c.int8((*int8)(&r.Order.Kind))
	c.int32(&r.Order.Epoch)
	c.int64(&r.Order.Offset, &r.EpochStart, &r.Start, &r.Committed, &r.Purged, &e.Appended)
	c.int32(&e.RecordBytes)
}

// A coder either reads fields from in or appends them to out, so that a record's layout is written once.
type coder struct {
	reading bool
	in      kbin.Reader
	out     []byte
}

func reader(data []byte) coder { return coder{reading: true, in: kbin.Reader{Src: data}} }

// more says whether there is input left. There is none after a short read.
func (c *coder) more() bool { return len(c.in.Src) > 0 }

func (c *coder) err() error {
	if !c.in.Ok() {
		return io.ErrUnexpectedEOF
	}
	return nil
}

func (c *coder) id(id *rules.ID) {
	if c.reading {
		id.Topic = c.in.Uuid()
	} else {
		c.out = kbin.AppendUuid(c.out, id.Topic)
	}
	c.int32(&id.Partition)
}

func (c *coder) bool(field *bool) {
	if c.reading {
		*field = c.in.Bool()
	} else {
		c.out = kbin.AppendBool(c.out, *field)
	}
}

func (c *coder) int8(field *int8) {
	if c.reading {
		*field = c.in.Int8()
	} else {
		c.out = kbin.AppendInt8(c.out, *field)
	}
}

func (c *coder) int32(fields ...*int32) {
	for _, field := range fields {
		if c.reading {
			*field = c.in.Int32()
		} else {
			c.out = kbin.AppendInt32(c.out, *field)
		}
	}
}

func (c *coder) int64(fields ...*int64) {
	for _, field := range fields {
		if c.reading {
			*field = c.in.Int64()
		} else {
			c.out = kbin.AppendInt64(c.out, *field)
		}
	}
}
