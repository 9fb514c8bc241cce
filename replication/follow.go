package replication

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/replication/rules"
	"github.com/weir-mq/weir/wire/record"
)

// following is a replica's role as a follower, for one leader epoch.
type following struct {
	rules.Follower
	from            *fetcher
	leaderCommitted int64
	throttling
	// pausedUntil keeps the partition out of the stream after an error.
	pausedUntil time.Time
	// doubts says that the leader has yet to hear that it has sent damage.
	doubts bool
}

// reportFor returns what a fetcher is to tell its leader about the replica.
func (p *Partition) reportFor(f *fetcher, now time.Time) reportEntry {
	p.mu.Lock()
	defer p.mu.Unlock()
	marks, err := p.marks()
	if err == nil && p.follower != nil && p.follower.from == f && p.follower.doubts {
		p.follower.doubts = false
		return reportEntry{ID: p.id, Standing: doubted, Report: rules.Report{Marks: marks}}
	}
	if err != nil || p.follower == nil || p.follower.from != f || p.follower.heldBack || now.Before(p.follower.pausedUntil) {
		return reportEntry{ID: p.id, Standing: forgotten}
	}
	return reportEntry{ID: p.id, Report: rules.Report{LeaderEpoch: p.follower.LeaderEpoch, Marks: marks}}
}

// receive judges a leader's reply, and returns the role that it is for, or nil if it is stale.
func (p *Partition) receive(f *fetcher, reply rules.Reply) (*following, rules.Action) {
	p.mu.Lock()
	defer p.mu.Unlock()
	marks, err := p.marks()
	if err != nil || p.follower == nil || p.follower.from != f {
		return nil, rules.Action{Kind: rules.Ignore}
	}
	return p.follower, p.follower.Receive(reply, marks, p.log)
}

// copyRecords appends a reply's records as they are, once their checksums hold.
func (p *Partition) copyRecords(role *following, head *replyEntry, records []byte, scratch *[]engine.Entry) {
	marks, _ := p.marks()
	entries, err := checkCopies(role, head.Reply.Order, marks, records, (*scratch)[:0])
	damaged := err != nil
	*scratch = entries
	// A log's start can lie inside a batch. A copy that began there goes back to take the batch
	// whole, and a chore then raises its start again.
	if len(entries) > 0 && marks.Start == marks.End && entries[0].Batch.BaseOffset() < marks.End {
		p.cut(role, rules.Action{Kind: rules.Restart, Offset: entries[0].Batch.BaseOffset(), Purged: marks.Purged})
	}
	for err == nil {
		var settled int
		if settled, err = p.appendCopies(role, head, entries); !errors.Is(err, engine.ErrWouldBlock) {
			break
		}
		entries, err = entries[settled:], p.log.Prepare()
	}
	if err != nil {
		p.complain("cannot copy records from the leader", err)
		p.mu.Lock()
		defer p.mu.Unlock()
		role.doubts = damaged
		p.pause(role, time.Now().Add(retryDelay))
	}
}

// checkCopies takes all of the records or none, since only its neighbours show that a batch's offset is wrong.
func checkCopies(role *following, order rules.Order, log rules.Marks, records []byte, entries []engine.Entry) ([]engine.Entry, error) {
	next := log.End
	if log.Start == log.End {
		next = 0
	}
	for len(records) > 0 {
		batch, rest, err := record.Split(records)
		if err == nil {
			err = batch.CheckCRC()
		}
		if err != nil {
			return nil, fmt.Errorf("the leader sent a damaged batch: %w", err)
		}
		stray := order.Offset > 0 && (batch.LeaderEpoch() != order.Epoch || batch.BaseOffset() >= order.Offset || batch.LastOffset() >= order.Offset)
		if stray || !role.Accepts(batch.LeaderEpoch()) || batch.BaseOffset() < next {
			return nil, fmt.Errorf("the leader sent a batch at offset %d of epoch %d, which is out of place", batch.BaseOffset(), batch.LeaderEpoch())
		}
		entries, records, next = append(entries, engine.Entry{Batch: batch}), rest, batch.LastOffset()+1
	}
	return entries, nil
}

func (p *Partition) appendCopies(role *following, head *replyEntry, entries []engine.Entry) (settled int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.follower != role {
		return 0, nil
	}
	now := time.Now()
	if marks, _ := p.marks(); len(entries) > 0 {
		if first := entries[0].Batch.BaseOffset(); first < marks.End {
			return 0, fmt.Errorf("the leader sent offset %d, and %d is due", first, marks.End)
		}
		if settled, err = p.log.AppendCopies(entries, now.UnixMilli()); err != nil {
			return settled, err
		}
	}
	marks, _ := p.marks()
	role.leaderCommitted = head.Reply.Committed
	p.log.SetCommitted(max(p.log.Committed(), min(role.leaderCommitted, marks.End)))
	p.throttle(role, head, now)
	p.step(now)
	return settled, nil
}

// pause takes the partition out of its stream for a while. The caller holds the lock.
func (p *Partition) pause(role *following, until time.Time) {
	role.pausedUntil = until
	time.AfterFunc(time.Until(until), func() { role.from.report(p) })
}

// cut truncates or restarts the log, as the leader's reply demands.
func (p *Partition) cut(role *following, action rules.Action) {
	p.editMu.Lock()
	defer p.editMu.Unlock()
	p.roleMu.Lock()
	defer p.roleMu.Unlock()
	p.mu.Lock()
	current := p.follower == role
	before, _ := p.marks()
	p.mu.Unlock()
	if !current {
		return
	}

	edit, doing := p.log.Truncate, "truncating a replica where it parts from its leader"
	if action.Kind == rules.Restart {
		edit, doing = p.log.Restart, "emptying a replica that cannot go on from what it has"
	}
	level := slog.LevelDebug
	if action.Offset < p.log.Committed() { // after an unclean election, or a long absence from a compacted partition
		level = slog.LevelWarn
	}
	p.manager.log.Log(p.manager.ctx, level, doing, "partition", p.log.Name(), "from", before.End, "to", action.Offset)
	err := edit(action.Offset)
	if err == nil && action.Purged > 0 {
		err = p.log.AdoptPurged(action.Purged)
	}
	if err != nil {
		p.complain("cannot cut a replica's log", err)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.pause(role, time.Now().Add(retryDelay))
	}
}
