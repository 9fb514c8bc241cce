package share

import (
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/wire"
)

// maxOvershoot is how many records a member may get beyond its limits, so as to have a whole batch.
const maxOvershoot = 10_000

// An appetite is what one request still wants of one window.
type appetite struct {
	ticket  uint64 // the request's
	records int64
	// strict forbids the overshoot.
	strict bool
	// from is where the request has got to in the log, since a reply's batches are in order.
	from int64
	got  []wire.Acquired
}

// allowance says how many of a ready span's records may go to a request.
//
// A record that kills its worker takes all that came with it along. So from half of the attempts on,
// records go apart from all others and in ever smaller lots, and for the last attempt one by one.
func (a *appetite) allowance(s *span, d *config.Delivery) (records int64, apart bool) {
	switch count := int(s.count); {
	case count < max(2, (d.CountLimit+1)/2):
		return s.size(), false
	case len(a.got) > 0:
		return 0, true
	case count >= d.CountLimit-1:
		return 1, true
	}
	return max(s.size()/2, 1), true
}

// room says how many records may be offered, and whether untouched ones may be among them.
func (w *window) room(a *appetite, d *config.Delivery) (records int64, untouched bool) {
	locks := int64(d.MaxRecordLocks) - w.held()
	untouched = w.records[waiting]+w.dying() < MaxWaiting
	w.stalled = w.stalled || locks <= 0 || !untouched
	return min(a.records, locks), untouched
}

// next returns the offsets to read for a request. It may be that the log does not have them yet.
func (w *window) next(a *appetite, d *config.Delivery) (_ extent, found bool) {
	room, untouched := w.room(a, d)
	if room <= 0 || a.from == never {
		return extent{}, false
	}
	if w.records[waiting] > 0 {
		for _, s := range w.from(a.from) {
			if s.first = max(s.first, a.from); s.ready() {
				allowed, _ := a.allowance(&s, d)
				return extent{s.first, s.first + min(allowed, room)}, allowed > 0
			}
		}
	}
	return extent{w.end, w.end + min(room, never-w.end)}, untouched && a.from <= w.end && w.end < never
}

// offer gives a request what it may have of the offsets that have been read for it, and counts the delivery.
func (w *window) offer(a *appetite, read extent, d *config.Delivery) {
	room, untouched := w.room(a, d)
	if room > 0 && !a.strict {
		room += maxOvershoot
	}
	var cuts []extent
	take := func(s span) {
		s.first, s.end = max(s.first, read.first), min(s.end, read.end)
		allowed, apart := a.allowance(&s, d)
		if allowed = min(allowed, room); allowed > 0 {
			cuts = append(cuts, extent{s.first, s.first + allowed})
			a.add(cuts[len(cuts)-1], s.count+1)
			room -= allowed
		}
		if apart {
			room, a.from = 0, never
		}
	}
	a.from = read.end
	for _, s := range w.from(read.first) {
		if s.first >= read.end || room <= 0 {
			break
		}
		if s.ready() {
			take(s)
		}
	}
	if untouched {
		take(span{extent: extent{w.end, read.end}})
	}
	if len(cuts) > 0 {
		w.extend(cuts[len(cuts)-1].end)
	}
	w.rewrite(cuts, func(s *span, _ int) { s.standing = standing{phase: offered, holder: a.ticket, count: s.count + 1} })
}

func (a *appetite) add(e extent, count int16) {
	a.records -= e.size()
	if last := len(a.got) - 1; last >= 0 && a.got[last].Last+1 == e.first && a.got[last].Deliveries == count {
		a.got[last].Last = e.end - 1
		return
	}
	a.got = append(a.got, wire.Acquired{First: e.first, Last: e.end - 1, Deliveries: count})
}

// skip finishes offsets that have no record for the group, unless a member has them or they are dying.
func (w *window) skip(cuts ...extent) {
	if len(cuts) > 0 {
		w.extend(cuts[len(cuts)-1].end)
	}
	w.rewrite(cuts, func(s *span, _ int) {
		if s.phase == waiting {
			s.phase = finished
		}
	})
}

// settleOffer is rewrite for what has been offered to a request.
func (w *window) settleOffer(a *appetite, change func(*span)) {
	w.rewrite([]extent{{a.got[0].First, a.got[len(a.got)-1].Last + 1}}, func(s *span, _ int) {
		if s.phase == offered && s.holder == a.ticket {
			change(s)
		}
	})
}

// deliver turns an offer into a session's lock. The time runs only from now, so a store that is slow
// costs no record an attempt.
func (w *window) deliver(a *appetite, holder uint64, d *config.Delivery, nowMs int64) {
	w.settleOffer(a, func(s *span) { s.phase, s.holder, s.dueMs = locked, holder, dueAfter(nowMs, d.LockDuration) })
}

// withdraw takes back an offer that has not been sent, and so does not count.
func (w *window) withdraw(a *appetite) {
	w.settleOffer(a, func(s *span) { s.standing = standing{phase: waiting, count: s.count - 1} })
}
