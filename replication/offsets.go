package replication

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/engine"
)

// Timestamps that name an offset instead of a time.
const (
	Latest   = -1
	Earliest = -2
	MaxTime  = -3
)

// FindOffset returns the first committed record at or after a time, or the offset that
// Latest, Earliest or MaxTime stands for. With stable, the log ends at the last stable offset.
// It may wait for the disk.
func (p *Partition) FindOffset(timestamp int64, knownEpoch int32, stable bool) (engine.Match, error) {
	p.mu.Lock()
	err, epoch, committed := p.checkLeader(knownEpoch), p.state.LeaderEpoch, p.log.Committed()
	if stable {
		committed = p.log.LastStable()
	}
	established := err == nil && p.leader.Established()
	p.mu.Unlock()
	if err != nil {
		return engine.NoMatch, err
	}

	match := engine.NoMatch
	offsets, err := p.log.Offsets()
	switch {
	case err != nil:
	case timestamp == Latest:
		match.Offset, match.LeaderEpoch = committed, epoch
	case timestamp == Earliest:
		match.Offset, match.LeaderEpoch = offsets.Start, epoch
		if offsets.Start < offsets.End {
			match.LeaderEpoch = p.log.EpochAt(offsets.Start)
		}
	case timestamp == MaxTime:
		match, err = p.log.FindMaxTime(committed)
	default:
		match, err = p.log.FindTime(timestamp, committed)
	}
	// An earlier leader may have shown clients more, and the end must never seem to go back.
	if err == nil && !established && (timestamp == Latest || timestamp == MaxTime || match == engine.NoMatch) {
		return engine.NoMatch, kerr.OffsetNotAvailable
	}
	return match, p.storageRefusal(err)
}

// EpochEnd returns the highest leader epoch that is not above the given one, and its end.
func (p *Partition) EpochEnd(epoch, knownEpoch int32) (EpochEnd, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	offsets, err := p.log.Offsets()
	if err == nil {
		err = p.checkLeader(knownEpoch)
	}
	if err == nil && epoch > p.state.LeaderEpoch && p.mayBeReplaced(time.Now()) {
		err = errOutOfTouch
	}
	if err != nil {
		return EpochEnd{engine.NoEpoch, -1}, p.storageRefusal(err)
	}
	return p.epochEnd(epoch, offsets.End), nil
}

// DeleteBefore durably raises the start of the log to offset, or to the high watermark for
// Latest, and returns the start. The followers do so later: see AwaitStart.
func (p *Partition) DeleteBefore(offset int64) (int64, error) {
	p.mu.Lock()
	err, committed := p.checkLeader(engine.NoEpoch), p.log.Committed()
	p.mu.Unlock()
	switch {
	case err != nil:
		return -1, err
	case !p.Settings().Delete:
		return -1, kerr.PolicyViolation
	case offset == Latest:
		offset = committed
	case offset < 0, offset > committed:
		return -1, engine.ErrOutOfRange
	}
	if err := p.log.DeleteBefore(offset); err != nil {
		return -1, p.storageRefusal(err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.step(time.Now())
	p.watches[markCommitted].fire() // fetch sessions report the start too
	p.watches[markEnd].fire()
	offsets, err := p.log.Offsets()
	return offsets.Start, p.storageRefusal(err)
}

// AwaitStart waits until every replica in sync has deleted what lies before offset, so that no
// change of leader can bring it back.
func (p *Partition) AwaitStart(ctx context.Context, offset int64) error {
	moved := make(chan struct{}, 1)
	w := Watch{Notify: func() { signal(moved) }}
	defer w.Cancel()
	for {
		p.mu.Lock()
		err := p.checkLeader(engine.NoEpoch)
		done := err != nil || p.leader.LowWatermark() >= offset
		p.watches[markLow].add(&w)
		p.mu.Unlock()
		if done {
			return err
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return kerr.RequestTimedOut
		}
	}
}
