package replication

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/refusal"
)

var (
	errTooFewAfterAppend = refusal.New(kerr.NotEnoughReplicasAfterAppend, "the batch is stored, but too few replicas are in sync to commit it")
	errCommitTimedOut    = refusal.New(kerr.RequestTimedOut, "the batch is stored, but the followers did not confirm it in time")
)

// A Receipt says how far an append got.
type Receipt struct {
	// Settled is how many of the entries have their offsets or their own error.
	Settled     int
	LeaderEpoch int32
	LogStart    int64
}

// Append stores checked batches as the leader; all says that they are to wait for a commit.
// An error is that of every entry that is not settled, and without mayBlock it can be
// engine.ErrWouldBlock. Nothing may be acknowledged before Await says so.
func (p *Partition) Append(entries []engine.Entry, all bool, now time.Time, mayBlock bool) (Receipt, error) {
	return p.append(entries, all, now, mayBlock, engine.NoEpoch)
}

func (p *Partition) append(entries []engine.Entry, all bool, now time.Time, mayBlock bool, reign int32) (Receipt, error) {
	receipt := Receipt{LeaderEpoch: reign}
	for {
		err := p.appendSome(entries, all, now, &receipt)
		if mayBlock && errors.Is(err, engine.ErrWouldBlock) {
			if err = p.log.Prepare(); err == nil {
				continue
			}
		}
		return receipt, p.storageRefusal(err)
	}
}

func (p *Partition) appendSome(entries []engine.Entry, all bool, now time.Time, receipt *Receipt) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.leader == nil || receipt.LeaderEpoch != engine.NoEpoch && !p.reign.covers(receipt.LeaderEpoch) {
		return ErrNotLeader
	}
	if err := p.leader.Admit(all, now); err != nil {
		return err
	}
	entries = entries[receipt.Settled:]
	settled, err := p.log.Append(entries, p.state.LeaderEpoch, now.UnixMilli())
	if settled > 0 {
		marks, _ := p.marks()
		*receipt = Receipt{receipt.Settled + settled, p.state.LeaderEpoch, marks.Start}
		for _, e := range entries[:settled] {
			p.appended += int64(len(e.Batch))
		}
		p.watches[markEnd].fire()
		p.step(now)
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
	switch ours := p.reign.covers(c.LeaderEpoch); {
	case ours && p.reign.committed >= c.End:
		return true, nil
	case !ours || p.leader == nil:
		return true, ErrNotLeader
	}
	marks, err := p.marks()
	durable := marks.Durable >= c.End
	if durable && (late || len(p.state.ISR) == 1) {
		// The sync's own call may still be on its way, and a client that has its answer
		// expects to read the record.
		p.step(time.Now())
	}
	switch {
	case err != nil:
		return true, p.storageRefusal(err)
	case durable && !c.All, p.reign.committed >= c.End:
		return true, nil
	case c.All && p.leader.Starved():
		return true, errTooFewAfterAppend
	case durable && late:
		return true, errCommitTimedOut
	case !c.All, late:
		p.watches[markDurable].add(w)
	default:
		p.watches[markCommitted].add(w)
	}
	return false, nil
}
