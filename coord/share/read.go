package share

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/filerange"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/replication"
	"github.com/weir-mq/weir/wire"
	"github.com/weir-mq/weir/wire/record"
)

// scarceBytes bounds a reply that may keep no file open.
const scarceBytes = 1 << 20

var errUnreadable = refusal.New(kerr.KafkaStorageError, "the records cannot be read; the broker's log has the cause")

// A reading is whole batches from the log.
type reading struct {
	extent // the offsets in them that were wanted, and those that follow
	piece  wire.Piece
	epoch  int32
	// skipped are offsets that have no record for the group.
	skipped []extent
	// more says that there are batches for which the reply has no room.
	more bool
}

func (r *reading) nothing() bool { return r.size() == 0 && len(r.skipped) == 0 }

func (c *Call) read(q *queue, wanted extent, mayBlock bool) (r reading, _ error) {
	scarce, room := c.service.cluster.FilesScarce(), c.req.MaxBytes
	if scarce {
		room = min(room, scarceBytes)
	}
	fetched, err := q.partition.Fetch(replication.Fetch{
		Offset: wanted.first, Enough: wanted.end, KnownEpoch: engine.NoEpoch, LastEpoch: engine.NoEpoch,
		MaxBytes: max(room-c.bytes, 0), AtLeastOne: c.bytes == 0, MayBlock: mayBlock, Stable: q.delivery().ReadCommitted,
	}, &q.watch)
	r.epoch, r.more = fetched.LeaderEpoch, fetched.More
	switch {
	case errors.Is(err, engine.ErrOutOfRange): // if it is past the end, the log has yet to get there
		if wanted.first < fetched.LogStart {
			r.skipped = []extent{{wanted.first, fetched.LogStart}}
		}
		return r, nil
	case err != nil || fetched.Length == 0:
		return r, err
	case len(fetched.Aborted) > 0 && !mayBlock:
		fetched.Release()
		return r, engine.ErrWouldBlock
	}
	if r.piece.Range = fetched.Range; scarce || fetched.Length <= filerange.CopyBytes {
		r.piece.Range = filerange.Range{}
		r.piece.Bytes, err = fetched.AppendTo(nil)
	}
	if r.extent = (extent{wanted.first, fetched.End}); err == nil {
		err = r.survey(fetched.Aborted)
	}
	if err != nil {
		r.piece.Range.Release()
		q.partition.Suspect(wanted.first)
		c.service.complaints.Do(func() { c.service.log.Error("cannot read records", "partition", q.partition.Name(), "error", err) })
		return reading{}, errUnreadable
	}
	return r, nil
}

// survey finds what is to be skipped: a gap before the first batch, which compaction can make of any size, and
// the batches of aborted transactions. Smaller gaps and other markers are left to the member, as in Kafka.
func (r *reading) survey(aborted []engine.AbortedTxn) error {
	aborting := map[int64]bool{}
	header := make(record.Batch, record.HeaderSize)
	for at := int64(0); at == 0 || at < r.piece.Size() && len(aborted)+len(aborting) > 0; at += int64(header.Size()) {
		if r.piece.Range.File == nil {
			header = r.piece.Bytes[at:]
		} else if _, err := r.piece.Range.File.ReadAt(header, r.piece.Range.Offset+at); err != nil {
			return err
		}
		if err := header.CheckHeader(); err != nil {
			return err
		}
		batch := extent{max(header.BaseOffset(), r.first), header.LastOffset() + 1}
		if batch.size() <= 0 || batch.end > r.end {
			return errors.New("a batch's offsets are not where the log has them")
		}
		if at == 0 && batch.first > r.first {
			r.skipped = append(r.skipped, extent{r.first, batch.first})
		}
		for ; len(aborted) > 0 && aborted[0].FirstOffset < batch.end; aborted = aborted[1:] {
			aborting[aborted[0].ProducerID] = true
		}
		if header.IsTransactional() && aborting[header.ProducerID()] {
			if r.skipped = append(r.skipped, batch); header.IsControl() {
				delete(aborting, header.ProducerID())
			}
		}
	}
	return nil
}
