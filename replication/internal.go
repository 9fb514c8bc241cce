package replication

import (
	"context"
	"time"

	"github.com/weir-mq/weir/engine"
)

// What the broker's own coordinators need of a partition, beyond what clients do.

// Reign returns the leader epoch since which this replica has led without a break, or false
// if it does not lead. Nobody else has written to the log during a reign.
func (p *Partition) Reign() (firstEpoch int32, leading bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.reign.firstEpoch, p.leader != nil
}

// Replicated says that the partition has other replicas, one of which could have taken over.
func (p *Partition) Replicated() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.state.Replicas) > 1
}

// Write appends one batch that is to be committed. With a reign other than engine.NoEpoch, it
// does so only during that one.
func (p *Partition) Write(entry engine.Entry, reign int32) (Commit, error) {
	return p.WriteAt(entry, reign, time.Now(), true)
}

// WriteAt is Write for a caller that has the time. Without mayBlock it can return engine.ErrWouldBlock.
func (p *Partition) WriteAt(entry engine.Entry, reign int32, now time.Time, mayBlock bool) (Commit, error) {
	entries := []engine.Entry{entry}
	receipt, err := p.append(entries, true, now, mayBlock, reign)
	if err == nil {
		err = entries[0].Err
	}
	return Commit{End: entries[0].End, LeaderEpoch: receipt.LeaderEpoch, All: true}, err
}

// Tail returns the Commit for all that the log holds now.
func (p *Partition) Tail() (tail Commit, start int64, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	marks, err := p.marks()
	if err == nil {
		err = p.checkLeader(engine.NoEpoch)
	}
	return Commit{End: marks.End, LeaderEpoch: p.state.LeaderEpoch, All: true}, marks.Start, p.storageRefusal(err)
}

// Purged rises whenever compaction drops a tombstone or a marker.
func (p *Partition) Purged() int64 {
	marks, _ := p.marks() // a read of the log meets the same error
	return marks.Purged
}

// Suspect has the log check the records from offset on, so that damage there makes the replica give way.
func (p *Partition) Suspect(offset int64) { p.log.Suspect(offset) }

// Wait is Await for a goroutine. The end of ctx makes the commit late.
func (p *Partition) Wait(ctx context.Context, c Commit) error {
	moved := make(chan struct{}, 1)
	w := Watch{Notify: func() { signal(moved) }}
	defer w.Cancel()
	for expiry := ctx.Done(); ; {
		if done, err := p.Await(c, expiry == nil && ctx.Err() != nil, &w); done {
			return err
		}
		select {
		case <-moved:
		case <-expiry:
			expiry = nil
		}
	}
}

// Guard is the log's Guard, on the leader.
func (p *Partition) Guard(producerID int64, epoch int16) (guard engine.Guard, open bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkLeader(engine.NoEpoch); err != nil {
		return 0, false, err
	}
	return p.log.Guard(producerID, epoch)
}

// HasSeen says whether the log remembers a batch or marker of a producer under an epoch, or a later one.
func (p *Partition) HasSeen(producerID int64, epoch int16) bool {
	_, _, fenced := p.log.Guard(producerID, epoch-1)
	return fenced != nil
}

// Producers is the log's Producers, whatever the replica's role.
func (p *Partition) Producers() ([]engine.Producer, error) {
	p.mu.Lock()
	_, err := p.marks()
	err = p.storageRefusal(err)
	if p.mu.Unlock(); err != nil {
		return nil, err
	}
	return p.log.Producers(), nil
}

// Name returns the partition's name.
func (p *Partition) Name() engine.Name { return p.log.Name() }
