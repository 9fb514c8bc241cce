package replication

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/engine"
)

// A Receipt says how far an append got.
type Receipt struct {
	// Settled is how many of the entries have their offsets or their own error.
	Settled     int
	LeaderEpoch int32
	LogStart    int64
}

// Append stores checked batches as the leader. An error is that of all the entries that are
// not settled; without mayBlock it can be engine.ErrWouldBlock. Nothing may be acknowledged
// before Await says so.
func (p *Partition) Append(entries []engine.Entry, nowMs int64, mayBlock bool) (Receipt, error) {
	var receipt Receipt
	for first := true; ; first = false {
		err := p.appendSome(entries, nowMs, &receipt, first)
		if mayBlock && errors.Is(err, engine.ErrWouldBlock) {
			if err = p.log.Prepare(); err == nil {
				continue
			}
		}
		return receipt, p.storageRefusal(err)
	}
}

func (p *Partition) appendSome(entries []engine.Entry, nowMs int64, receipt *Receipt, first bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.leading || !first && receipt.LeaderEpoch != p.state.LeaderEpoch {
		return ErrNotLeader
	}
	settled, err := p.log.Append(entries[receipt.Settled:], p.state.LeaderEpoch, nowMs)
	offsets, _ := p.log.Offsets()
	*receipt = Receipt{receipt.Settled + settled, p.state.LeaderEpoch, offsets.Start}
	if settled > 0 {
		p.watches[markEnd].fire()
		p.advance()
	}
	return err
}

// A Commit is an append that waits for its acknowledgement.
type Commit struct {
	End         int64
	LeaderEpoch int32
	// All asks for the high watermark, and not only the leader's disk.
	All bool
}

// Await says whether an append can be answered, and with which error. If not, it arms the
// watch. Once late, it stops waiting for followers, but never for the leader's own sync.
func (p *Partition) Await(c Commit, late bool, w *Watch) (done bool, err error) {
	w.leave(p)
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.leading || p.state.LeaderEpoch != c.LeaderEpoch {
		return true, ErrNotLeader
	}
	if p.log.Committed() >= c.End {
		return true, nil
	}
	offsets, err := p.log.Offsets()
	durable := offsets.Durable >= c.End
	if durable {
		// The sync's own call may still be on its way, and a client that has its answer
		// expects to read the record.
		p.advance()
	}
	switch {
	case err != nil:
		return true, p.storageRefusal(err)
	case durable && !c.All, p.log.Committed() >= c.End:
		return true, nil
	case durable && late:
		return true, kerr.RequestTimedOut
	case !c.All, late:
		p.watches[markDurable].add(w)
	default:
		p.watches[markCommitted].add(w)
	}
	return false, nil
}
