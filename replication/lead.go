package replication

import (
	"errors"
	"math"
	"time"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/replication/rules"
)

// hear takes in a follower's report, and says whether it is for this leader.
func (p *Partition) hear(from rules.Peer, report rules.Report, t *tie, now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, ok := p.judge(from, report, now)
	if ok {
		p.noteTie(t)
		p.step(now)
		p.watches[markLow].fire()
	}
	return ok
}

func (p *Partition) judge(from rules.Peer, report rules.Report, now time.Time) (rules.Reply, bool) {
	marks, err := p.marks()
	if p.leader == nil || err != nil {
		return rules.Reply{}, false
	}
	return p.leader.Report(from, report, marks, p.log, now)
}

// feed fills in what a follower is to get, which is everything up to the log's end, synced
// or not, and arms its watch. It returns false if this replica cannot serve that follower.
func (p *Partition) feed(part *feedPart, from rules.Peer, maxBytes int64, mayBlock bool, now time.Time) (bool, error) {
	e := part.entry
	e.watch.leave(p)
	p.mu.Lock()
	reply, ok := p.judge(from, e.report, now)
	if ok {
		p.watches[markEnd].add(&e.watch)
	}
	part.head = replyEntry{ID: p.id, Reply: reply, Appended: p.appended}
	p.mu.Unlock()
	if !ok || reply.Order.Kind != rules.Copy {
		return ok, nil
	}

	slice, err := p.log.Read(engine.Query{
		Offset: reply.End, Limit: math.MaxInt64, MaxBytes: maxBytes, AtLeastOne: true, MayBlock: mayBlock,
		ForCopy: true, Wary: !e.agreed || e.report.Start == e.report.End,
	})
	switch {
	case errors.Is(err, engine.ErrWouldBlock):
		return false, err
	case err != nil:
		// Retention may have overtaken the follower, which the next look will tell it.
		if !errors.Is(err, engine.ErrOutOfRange) {
			p.complain("cannot read records for a follower", err)
		}
		part.stuck = true
	}
	// Records read after a purge must not go with a judgement from before it.
	if marks, _ := p.marks(); marks.Purged != reply.Purged {
		slice.Release()
		return p.feed(part, from, maxBytes, mayBlock, now)
	}
	if reply.End < reply.Committed {
		p.log.NoteCopy(reply.End, now.UnixMilli())
	}
	if part.records = slice.Range; slice.Length > 0 {
		part.head.Reply.Order.Epoch, part.head.Reply.Order.Offset = slice.Epoch, slice.End
	}
	return true, nil
}
