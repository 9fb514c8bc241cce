package share

import (
	"time"

	"github.com/weir-mq/weir/wire"
)

// A Request is a ShareFetch or a ShareAcknowledge.
type Request struct {
	Group, Member string
	Epoch         int32
	// Partitions has those that the request names, with what it says of their records.
	Partitions map[Partition][]Acknowledgement
	Renews     bool
	Redrive    *Redrive // of a RedriveRequest

	// The rest is for a ShareFetch.
	Fetch      bool
	Forget     []Partition
	Deadline   time.Time
	MaxBytes   int64
	MaxRecords int64
	// Strict is the record-limit mode, in which a batch is not completed past MaxRecords.
	Strict bool
}

// A Turn is one chance for a call to get on.
type Turn struct {
	Now              time.Time
	MayBlock, HungUp bool
}

// A Reply is what a call has come to. Its holder must send or release the records.
type Reply struct {
	Err          error // if set, nothing has been done
	LockDuration time.Duration
	Partitions   []*Result // by topic and index
}

// A Result is one partition's part of a reply.
type Result struct {
	Partition
	Err, AcknowledgeErr error
	Records             []wire.Piece
	Acquired            []wire.Acquired

	acks []Acknowledgement // yet to be carried out
	// The reply waits until the store has this many changes of the queue.
	queue   *queue
	changes uint64
	acked   bool
	offer   appetite
}

// withdraw takes the records out of the result.
func (r *Result) withdraw() {
	if len(r.offer.got) > 0 {
		r.queue.edit(func(w *window) { w.withdraw(&r.offer) })
	}
	for _, piece := range r.Records {
		piece.Range.Release()
	}
	r.Records, r.offer.got = nil, nil
}
