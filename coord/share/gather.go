package share

import (
	"errors"
	"slices"
	"time"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/wire"
)

const (
	// maxReads bounds the reads that find batches in one turn, and so the files that a reply keeps open.
	maxReads = 64
	// loopEntries is how many partitions one turn may look at on an event loop.
	loopEntries = 512
)

// gathering is a call's search for records.
type gathering struct {
	listening bool
	// called are the entries for which the call may owe their line a nudge.
	called         []*entry
	records, bytes int64 // that it has
	reads          int
	// failed says that a partition has an error, and loading that one waits for the store.
	failed, loading bool
	// inTheWay says that a partition is at its limit, and that the member holds some of its locks.
	inTheWay, hurried bool
}

// hush ends the search of the request that is fetching, if any, and passes on the news that it has not used up.
func (se *session) hush() {
	c := se.fetching
	if c == nil {
		return
	}
	for _, e := range se.listen(nil, c.called) {
		if e.queue != nil && (e.active || !e.wanted) {
			e.queue.line.nudge()
		}
	}
	if se.fetching, c.called = nil, nil; !c.gathered {
		c.client.Wake()
	}
}

// gather looks at the session's active entries. It returns when to look again, or zero if the search is over.
func (c *Call) gather(t Turn) (wakeBy time.Time, err error) {
	se := c.session
	if se.closed || t.HungUp || c.listening && se.fetching != c {
		return c.stopGathering(), nil
	}
	if !c.listening {
		se.hush()
		c.listening, se.fetching = true, c
	}
	c.called = se.listen(c.client.Wake, c.called)
	c.reads, c.loading = 0, false
	// An entry that stays active goes to the back, so that no partition starves the others.
	for looks := range len(se.active) {
		if c.records >= c.req.MaxRecords || c.bytes >= c.req.MaxBytes || c.reads >= maxReads {
			break
		}
		e, active := se.active[0], false
		if looks == loopEntries && !t.MayBlock {
			err = engine.ErrWouldBlock
		} else if e.wanted {
			active, err = c.look(e, t.MayBlock)
		}
		if err != nil {
			break
		}
		if se.active[0], se.active, e.active = nil, se.active[1:], false; active {
			se.activate(e)
		}
	}
	if c.inTheWay && !c.hurried && c.records == 0 {
		c.hurry(t.Now)
	}
	skipping := c.reads >= maxReads // all that it read was to be skipped
	switch {
	case c.records > 0 || c.failed || len(se.entries) == 0:
	case err != nil:
		return wakeBy, err
	case (skipping || c.loading) && t.Now.Before(c.patience):
		wakeBy = c.patience
	case t.Now.Before(c.req.Deadline) && !c.refused():
		wakeBy = c.req.Deadline
	}
	if wakeBy.IsZero() {
		return c.stopGathering(), nil
	}
	if skipping {
		c.client.Wake()
	}
	// The news of an entry that is still active has not been used up.
	c.called = slices.DeleteFunc(c.called, func(e *entry) bool { return !e.active })
	return wakeBy, nil
}

// hurry cuts the wait short. Clients fetch ahead and have one request out at a time, so the acknowledgements that would
// make room are most likely queued behind this one. In case they are not, each such wait is twice as long as the last.
func (c *Call) hurry(now time.Time) {
	se := c.session
	if soon := now.Add(se.shortWait); soon.Before(c.req.Deadline) {
		c.req.Deadline, se.shortWait = soon, max(2*se.shortWait, time.Millisecond)
	}
	c.hurried = true
}

func (c *Call) stopGathering() (noWait time.Time) {
	if c.gathered = true; c.session.fetching == c {
		c.session.hush()
	}
	return noWait
}

func (c *Call) refused() bool {
	for _, r := range c.reply.Partitions {
		if r.AcknowledgeErr != nil {
			return true
		}
	}
	return false
}

// look takes what one partition has for the call, and says whether it has to be looked at again.
func (c *Call) look(e *entry, mayBlock bool) (active bool, _ error) {
	partition, err := c.client.Find(e.name)
	if err == nil {
		err = c.session.attach(e, partition)
	}
	loaded := false
	if err == nil {
		loaded, err = e.queue.loaded(c.client, true)
	}
	if c.loading = c.loading || !loaded && err == nil; loaded {
		active, err = c.take(e, mayBlock)
	}
	if errors.Is(err, engine.ErrWouldBlock) {
		return true, err
	}
	if err != nil {
		c.resultOf(e.name).Err, c.failed = err, true
	}
	return active || !loaded || err != nil, nil
}

// take has records offered to the call, in as many pieces of the log as it takes. An error counts only if there are none.
func (c *Call) take(e *entry, mayBlock bool) (more bool, err error) {
	q := e.queue
	if mayBlock {
		q.reading.Lock()
	} else if !q.reading.TryLock() {
		return true, engine.ErrWouldBlock
	}
	defer q.reading.Unlock()
	q.line.join(e)
	a := appetite{ticket: c.service.tickets.Add(1), records: c.req.MaxRecords - c.records, strict: c.req.Strict}
	var pieces []wire.Piece
	var changes uint64
	for more = true; more && err == nil && a.records > 0 && c.reads < maxReads; {
		var wanted extent
		loaded := q.edit(func(w *window) {
			wanted, more = w.next(&a, q.delivery())
			c.inTheWay = c.inTheWay || !more && w.stalled && w.holds(c.session.holder)
		})
		if !loaded {
			for _, piece := range pieces {
				piece.Range.Release()
			}
			return true, q.dropped // which has ended any offer too
		}
		if !more {
			break
		}
		var r reading
		if r, err = c.read(q, wanted, mayBlock); r.nothing() {
			if more = r.more; more {
				break
			}
			continue
		}
		c.reads++
		had := a.records
		q.edit(func(w *window) {
			w.skip(r.skipped...)
			if w.logEpoch = r.epoch; r.size() > 0 {
				w.offer(&a, r.extent, q.delivery())
			}
			changes = w.changes
		})
		if a.records == had {
			r.piece.Range.Release()
			continue
		}
		pieces, c.records, c.bytes = append(pieces, r.piece), c.records+had-a.records, c.bytes+r.piece.Size()
	}
	if len(pieces) == 0 {
		return more, err
	}
	r := c.resultOf(e.name)
	if r.acked && r.queue != q { // the acknowledgements went to a queue that has been dropped since
		r.queue.mu.Lock()
		if r.acked = false; r.queue.saved < r.changes {
			r.AcknowledgeErr = r.queue.dropped
		}
		r.queue.mu.Unlock()
	}
	r.Records, r.offer, r.queue, r.changes = pieces, a, q, changes
	c.called = append(c.called, e)
	q.line.leave(e) // it has had its turn, and stays active
	return true, nil
}
