package replication

import (
	"time"

	"github.com/weir-mq/weir/engine"
)

// A Fetch asks a partition's leader for records.
type Fetch struct {
	// Enough is as in an engine.Query.
	Offset, Enough int64
	// KnownEpoch is the leader epoch that the reader believes in, and LastEpoch that of the
	// last batch that it has. Either may be engine.NoEpoch.
	KnownEpoch, LastEpoch int32
	MaxBytes              int64
	AtLeastOne, MayBlock  bool
	// Stable stops at the last stable offset, and asks for the aborted transactions.
	Stable bool
}

// Fetched is the answer to a Fetch. Its holder must release the Slice.
type Fetched struct {
	engine.Slice
	HighWatermark, LastStable, LogStart int64
	LeaderEpoch                         int32
	// Aborted is those that reach into the Slice, by first offset.
	Aborted []engine.AbortedTxn
	// Diverging, if set, says that the reader's log parts from the leader's.
	Diverging *EpochEnd
}

// EpochEnd is a leader epoch, and the offset where it ends.
type EpochEnd struct {
	Epoch int32
	End   int64
}

// Fetch reads committed records, and arms the watch for when there are more. The last stable
// offset moves only when a marker commits or the log's start rises, and both fire the watch.
func (p *Partition) Fetch(f Fetch, w *Watch) (Fetched, error) {
	fetched, limit, err := p.startFetch(f, w)
	if err == nil && fetched.Diverging == nil {
		fetched.Slice, err = p.log.Read(engine.Query{
			Offset: f.Offset, Limit: limit, Enough: f.Enough, MaxBytes: f.MaxBytes, AtLeastOne: f.AtLeastOne, MayBlock: f.MayBlock,
		})
	}
	if err == nil && f.Stable && fetched.Length > 0 {
		if fetched.Aborted, err = p.log.Aborted(f.Offset, fetched.End, f.MayBlock); err != nil {
			fetched.Release()
			fetched.Slice = engine.Slice{}
		}
	}
	return fetched, p.readRefusal(err)
}

func (p *Partition) startFetch(f Fetch, w *Watch) (fetched Fetched, limit int64, err error) {
	w.leave(p)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkLeader(f.KnownEpoch); err != nil {
		return fetched, 0, err
	}
	offsets, err := p.log.Offsets()
	if err != nil {
		return fetched, 0, err
	}
	if (f.Offset > offsets.End || f.LastEpoch > p.state.LeaderEpoch) && p.mayBeReplaced(time.Now()) {
		return fetched, 0, errOutOfTouch
	}
	fetched.LastStable, fetched.HighWatermark, fetched.LogStart = p.log.LastStable(), p.log.Committed(), offsets.Start
	if fetched.LeaderEpoch = p.state.LeaderEpoch; f.LastEpoch != engine.NoEpoch {
		switch end := p.epochEnd(f.LastEpoch, offsets.End); {
		case end.Epoch == engine.NoEpoch, f.Offset < offsets.Start:
			return fetched, 0, engine.ErrOutOfRange
		case end.Epoch < f.LastEpoch, end.End < f.Offset:
			fetched.Diverging = new(end)
		}
	}
	p.watches[markCommitted].add(w)
	if f.Stable {
		return fetched, fetched.LastStable, nil
	}
	return fetched, fetched.HighWatermark, nil
}

// epochEnd answers as Kafka does: the current epoch counts though it may have no record
// yet, and an epoch from before the log ends where the log's first begins.
func (p *Partition) epochEnd(epoch int32, logEnd int64) EpochEnd {
	switch {
	case epoch == p.state.LeaderEpoch:
		return EpochEnd{epoch, logEnd}
	case epoch < 0, epoch > p.state.LeaderEpoch:
		return EpochEnd{engine.NoEpoch, -1}
	}
	found, end := p.log.EpochEnd(epoch)
	if found == engine.NoEpoch {
		found = epoch
	}
	return EpochEnd{found, end}
}
