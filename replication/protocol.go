package replication

import (
	"encoding/binary"
	"time"

	"github.com/weir-mq/weir/replication/rules"
)

// The bodies of peer.Replicate, version 0: fixed-size big-endian records, as declared here.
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
	ID rules.ID
	// Forget takes the partition out of the session.
	Forget bool
	Report rules.Report
}

type replyEntry struct {
	ID    rules.ID
	Reply rules.Reply
	// Appended counts the bytes that the leader has taken from producers.
	Appended    int64
	RecordBytes int32
}

var replyEntryBytes = binary.Size(replyEntry{})

// heartbeat is the longest that a leader leaves a request unanswered.
const heartbeat = 500 * time.Millisecond

func appendRecord(dst []byte, record any) []byte {
	dst, err := binary.Append(dst, binary.BigEndian, record)
	if err != nil {
		panic(err) // the records have a fixed size
	}
	return dst
}

func readRecord(data []byte, record any) (rest []byte, err error) {
	n, err := binary.Decode(data, binary.BigEndian, record)
	return data[n:], err
}
