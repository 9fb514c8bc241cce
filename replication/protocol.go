package replication

import (
	"encoding/binary"
	"time"

	"github.com/weir-mq/weir/internal/coder"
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

func (h *requestHead) code(c *coder.Coder) {
	c.Int32(&h.From.ID)
	c.Int64(&h.From.Epoch)
	c.Bool(&h.Want)
}

func (e *reportEntry) code(c *coder.Coder) {
	r := &e.Report
	codeID(&e.ID, c)
	c.Int8((*int8)(&e.Standing))
	c.Int32(&r.LeaderEpoch)
	c.Int64(&r.Start, &r.Durable, &r.End)
	c.Int32(&r.LastEpoch, &r.RecordedEpoch)
	c.Int64(&r.Purged)
}

func (e *replyEntry) code(c *coder.Coder) {
	r := &e.Reply
	codeID(&e.ID, c)
	c.Int32(&r.LeaderEpoch)
	c.Int64(&r.End)
	c.Int8((*int8)(&r.Order.Kind))
	c.Int32(&r.Order.Epoch)
	c.Int64(&r.Order.Offset, &r.EpochStart, &r.Start, &r.Committed, &r.Purged, &e.Appended)
	c.Int32(&e.RecordBytes)
}

func codeID(id *rules.ID, c *coder.Coder) {
	c.UUID(&id.Topic)
	c.Int32(&id.Partition)
}
