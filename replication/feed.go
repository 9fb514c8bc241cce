package replication

import (
	"fmt"
	"slices"
	"time"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/coder"
	"github.com/weir-mq/weir/internal/filerange"
	"github.com/weir-mq/weir/internal/peer"
	"github.com/weir-mq/weir/replication/rules"
	"github.com/weir-mq/weir/wire"
)

const (
	// The most records in one reply, and of one partition, unless a single batch is larger.
	maxReplyBytes     = 8 << 20
	maxPartitionBytes = 2 << 20
	// loopPartitions is how many partitions one reply may read on an event loop.
	loopPartitions = 512
)

// A Feed is the leader's end of one follower's stream. One goroutine at a time may use it.
type Feed struct {
	manager *Manager
	wake    func()
	contact contact

	from    rules.Peer
	entries map[rules.ID]*feedEntry
	// active may have something to send. parked wait for this broker to lead them under the
	// epoch that the follower names, which it may have learnt of first.
	active, parked []*feedEntry
	assignments    int64 // the manager's count when parked was last tried
	news           News[*feedEntry]

	wanted        bool
	correlationID int32
	answerBy      time.Time
	parts         []feedPart
}

type feedEntry struct {
	id                        rules.ID
	report                    rules.Report
	told                      rules.Reply
	agreed                    bool // the follower has been told, in this epoch, that its log is a prefix
	watch                     Watch
	active, parked, forgotten bool
	tie                       tie
}

// A feedPart is one partition's share of a reply.
type feedPart struct {
	entry   *feedEntry
	head    replyEntry
	records filerange.Range
	stuck   bool // there are records, but they could not be read
}

// NewFeed returns a feed that calls wake, from any goroutine, when Serve should be called.
func (m *Manager) NewFeed(wake func()) *Feed {
	f := &Feed{manager: m, wake: wake, entries: map[rules.ID]*feedEntry{}}
	f.contact.since = time.Now()
	m.feeds.set(f, true)
	return f
}

// Close releases the feed's watches.
func (f *Feed) Close() {
	f.manager.feeds.set(f, false)
	for _, e := range f.entries {
		e.tie.set(false)
		e.watch.Cancel()
	}
}

// Receive takes in the body of a request.
func (f *Feed) Receive(correlationID int32, body []byte, now time.Time) error {
	var head requestHead
	r := coder.Reader(body)
	head.code(&r)
	err := r.Err()
	f.contact.note(now)
	if f.from = head.From; head.Want {
		f.wanted, f.correlationID, f.answerBy = true, correlationID, now.Add(heartbeat)
	}
	for err == nil && r.More() {
		var in reportEntry
		in.code(&r)
		if err = r.Err(); err == nil {
			err = f.take(in, now)
		}
	}
	return err
}

func (f *Feed) take(in reportEntry, now time.Time) error {
	e := f.entries[in.ID]
	if in.Standing == doubted {
		if p := f.manager.replica(in.ID); p != nil {
			p.log.Suspect(in.Report.End)
		}
	}
	if in.Standing != wanted {
		if e != nil {
			e.forgotten = true
			e.tie.set(false)
			e.watch.Cancel()
			delete(f.entries, in.ID)
		}
		return nil
	}
	if e == nil {
		if len(f.entries) >= f.manager.settings.MaxPartitions {
			return fmt.Errorf("a follower asks for more than %d partitions", len(f.entries))
		}
		e = &feedEntry{id: in.ID, tie: tie{follower: f.from.ID, contact: &f.contact}}
		e.watch.Notify = func() { f.news.Add(e) }
		f.entries[in.ID] = e
	}
	e.agreed = e.agreed && in.Report.LeaderEpoch == e.report.LeaderEpoch
	e.report = in.Report
	f.hear(e, now)
	return nil
}

// hear gives an entry's report to the partition's leader, or parks it.
func (f *Feed) hear(e *feedEntry, now time.Time) {
	p := f.manager.replica(e.id)
	heard := p != nil && p.hear(f.from, e.report, &e.tie, now)
	if e.tie.set(heard); !heard {
		f.park(e)
		return
	}
	f.activate(e)
}

func (f *Feed) activate(e *feedEntry) {
	if !e.active {
		e.active, f.active = true, append(f.active, e)
	}
}

func (f *Feed) park(e *feedEntry) {
	if !e.parked {
		e.parked, f.parked = true, append(f.parked, e)
	}
}

// Serve answers the follower's request if there is something to say, or its time is up.
// It returns when it must be called again at the latest, which is zero if no answer is owed.
// Without mayBlock it can return engine.ErrWouldBlock.
func (f *Feed) Serve(out wire.Sink, mayBlock bool, now time.Time) (time.Time, error) {
	if assignments := f.manager.assignments.Load(); assignments != f.assignments {
		parked := f.parked
		f.assignments, f.parked = assignments, nil
		for _, e := range parked {
			if e.parked = false; !e.forgotten {
				f.hear(e, now)
			}
		}
	}
	if !f.wanted {
		return time.Time{}, nil
	}
	f.news.Drain(f.activate, f.wake)
	if !mayBlock && len(f.active) > loopPartitions {
		return f.answerBy, engine.ErrWouldBlock
	}

	defer func() {
		for _, part := range f.parts {
			part.records.Release()
		}
		clear(f.parts)
		f.parts = f.parts[:0]
	}()
	urgent, err := f.gather(mayBlock, now)
	if err != nil || !urgent && now.Before(f.answerBy) {
		return f.answerBy, err
	}
	f.wanted = false
	f.news.Mute() // until the follower asks again, there is nothing to do about an append
	return time.Time{}, f.send(out)
}

// gather reads the active entries into parts, and says whether any should not wait. A high
// watermark that has moved is not urgent: it goes with the next reply.
func (f *Feed) gather(mayBlock bool, now time.Time) (urgent bool, err error) {
	room := int64(maxReplyBytes)
	f.active = slices.DeleteFunc(f.active, func(e *feedEntry) bool {
		// When descriptors run short, a reply holds on to one at most.
		if err != nil || room <= 0 || room < maxReplyBytes && f.manager.store.FilesScarce() {
			return false
		}
		part, ok := feedPart{entry: e}, false
		if p := f.manager.replica(e.id); p != nil && !e.forgotten {
			ok, err = p.feed(&part, f.from, min(room, maxPartitionBytes), mayBlock, now)
		}
		if !ok {
			if e.active = err != nil; !e.active && !e.forgotten {
				f.park(e)
			}
			return !e.active
		}
		reply := part.head.Reply
		pressing := part.records.Length > 0 || !e.agreed || reply.Order.Kind != rules.Copy || reply.Start != e.told.Start
		urgent, room = urgent || pressing, room-part.records.Length
		changed := pressing || reply.Committed != e.told.Committed
		if changed {
			f.parts = append(f.parts, part)
		}
		e.active = changed || part.stuck || reply.Committed < reply.End
		return !e.active
	})
	return urgent, err
}

func (f *Feed) send(out wire.Sink) error {
	size := len(f.parts) * replyEntryBytes
	for _, part := range f.parts {
		size += int(part.records.Length)
	}
	w := coder.Coder{Out: peer.AppendReplyHeader(out.Buffer(), f.correlationID, 0, size)}
	for i := range f.parts {
		part := &f.parts[i]
		records := part.records
		part.records, part.head.RecordBytes = filerange.Range{}, int32(records.Length)
		part.head.code(&w)
		if records.Length > filerange.CopyBytes {
			out.Commit(w.Out)
			out.SendFile(records)
			w.Out = out.Buffer()
		} else {
			var err error
			if w.Out, err = records.AppendTo(w.Out); err != nil {
				return err
			}
		}
		// An entry that was sent records comes back with its report, behind those that were not.
		e := part.entry
		e.told, e.agreed, e.active = part.head.Reply, part.head.Reply.Order.Kind == rules.Copy, records.Length == 0
	}
	out.Commit(w.Out)
	f.active = slices.DeleteFunc(f.active, func(e *feedEntry) bool { return !e.active })
	return nil
}
