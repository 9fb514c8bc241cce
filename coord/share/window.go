package share

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/weir-mq/weir/internal/config"
)

// MaxWaiting is how many of a partition's records may wait for another delivery, or for their dead
// letter, before a group gets no new ones from it.
const MaxWaiting = 30_000

const never = math.MaxInt64

// A phase is where a record stands. Those that are stored keep their numbers.
type phase uint8

const (
	waiting   phase = iota // for a member, and until then for its back-off if it has a due time
	locked                 // by a member, until its due time
	rejected               // and its dead letter has yet to commit
	exhausted              // likewise
	offered                // to a request, which waits for that to be stored; it is stored as locked
	finished               // and so in no span
)

// An extent is the offsets from first up to end.
type extent struct{ first, end int64 }

var everything = extent{0, never}

func (e extent) size() int64 { return e.end - e.first }

// A span is records that are alike.
type span struct {
	extent
	standing
}

type standing struct {
	dueMs  int64
	holder uint64 // the session that has locked it, or the request to which it is offered
	count  int16  // of its deliveries
	phase  phase
}

func (s *standing) ready() bool { return s.phase == waiting && s.dueMs == 0 }
func (s *standing) dying() bool { return s.phase == rejected || s.phase == exhausted }

// A window is how far a group has got in a partition. Offsets from end on have not been touched,
// and those below are finished unless a span has them.
type window struct {
	end int64
	// logEpoch is a leader epoch in which the log had all that lies below end, or -1.
	logEpoch  int32
	dead      int64
	spans     []span // in order
	bookmarks Bookmarks

	records [finished]int64 // by phase
	// changes rises whenever there is something to store.
	changes uint64
	// wakeMs is no later than any due time.
	wakeMs int64
	// stalled says that a limit has held records back, and stirred that some may be had again.
	stalled, stirred bool

	scratch []span
}

func newWindow(start int64) *window { return &window{end: start, logEpoch: -1, wakeMs: never} }

func (w *window) start() int64 {
	if len(w.spans) > 0 {
		return w.spans[0].first
	}
	return w.end
}

func (w *window) held() int64  { return w.records[locked] + w.records[offered] }
func (w *window) dying() int64 { return w.records[rejected] + w.records[exhausted] }

func (w *window) sort() {
	slices.SortFunc(w.spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
}

// from returns the spans that reach an offset or lie beyond it.
func (w *window) from(offset int64) []span {
	return w.spans[sort.Search(len(w.spans), func(i int) bool { return w.spans[i].end > offset }):]
}

// rewrite is how spans change. It gives change each part of a span that lies in one of the cuts, which
// are in order, with the place of that cut. It takes one pass, however many cuts there are.
func (w *window) rewrite(cuts []extent, change func(s *span, cut int)) {
	if len(cuts) == 0 {
		return
	}
	// A neighbour on each side is taken in, since it may now be alike.
	low := len(w.spans) - len(w.from(cuts[0].first-1))
	high, cut := low, 0
	w.scratch = w.scratch[:0]
	for ; high < len(w.spans) && w.spans[high].first <= cuts[len(cuts)-1].end; high++ {
		for rest := w.spans[high]; rest.size() > 0; {
			for cut < len(cuts) && cuts[cut].end <= rest.first {
				cut++
			}
			part := rest
			switch {
			case cut == len(cuts):
			case cuts[cut].first > rest.first:
				part.end = min(part.end, cuts[cut].first)
			default:
				part.end = min(part.end, cuts[cut].end)
				change(&part, cut)
				w.note(&part, rest.standing)
			}
			rest.first = part.end
			w.push(part)
		}
	}
	w.spans = slices.Replace(w.spans, low, high, w.scratch...)
}

// each is rewrite for all spans.
func (w *window) each(change func(*span)) {
	w.rewrite([]extent{everything}, func(s *span, _ int) { change(s) })
}

// note does the bookkeeping for a span that may have changed.
func (w *window) note(s *span, was standing) {
	if s.dueMs != 0 {
		w.wakeMs = min(w.wakeMs, s.dueMs)
	}
	if s.standing == was {
		return
	}
	if w.records[was.phase] -= s.size(); s.phase != finished {
		w.records[s.phase] += s.size()
	}
	if s.phase == was.phase || was.phase == offered && s.phase == locked { // nothing that the store needs
		w.stirred = w.stirred || s.ready()
		return
	}
	w.changes++
	if s.phase != offered {
		w.stirred, w.stalled = w.stirred || w.stalled || s.ready(), false
	}
}

func (w *window) push(s span) {
	switch last := len(w.scratch) - 1; {
	case s.phase == finished:
	case last >= 0 && w.scratch[last].end == s.first && w.scratch[last].standing == s.standing:
		w.scratch[last].end = s.end
	default:
		w.scratch = append(w.scratch, s)
	}
}

// extend takes in the untouched offsets below end, as ready ones.
func (w *window) extend(end int64) {
	if end > w.end {
		w.spans = append(w.spans, span{extent: extent{w.end, end}})
		w.records[waiting] += end - w.end
		w.end = end
	}
}

// dueAfter rounds up, so that nothing happens early.
func dueAfter(nowMs int64, wait time.Duration) int64 {
	if wait <= 0 {
		return 0
	}
	return nowMs + wait.Milliseconds() + 1
}

// fail ends a delivery that has come to nothing.
func (w *window) fail(s *span, d *config.Delivery, nowMs int64) {
	if int(s.count) >= d.CountLimit {
		w.giveUp(s, exhausted, d)
		return
	}
	s.standing = standing{phase: waiting, count: s.count, dueMs: dueAfter(nowMs, d.Backoff(int(s.count)))}
}

func (w *window) giveUp(s *span, why phase, d *config.Delivery) {
	if s.standing = (standing{phase: why, count: s.count}); d.DeadLetters.Topic == "" {
		w.bury(s)
	}
}

func (w *window) bury(s *span) {
	s.phase = finished
	w.dead += s.size()
}

// tick ends the locks and back-offs that are due.
func (w *window) tick(d *config.Delivery, nowMs int64) {
	w.wakeMs = never
	w.each(func(s *span) {
		switch {
		case s.dueMs == 0 || s.dueMs > nowMs:
		case s.phase == locked:
			w.fail(s, d, nowMs)
		default:
			s.dueMs = 0
		}
	})
}

// takeOver adapts a stored window to its new leader, whose log agrees with the last one's below logEnd.
// Clients forget their records when a leader changes, so each lock is a failed delivery.
func (w *window) takeOver(logEnd int64, d *config.Delivery, nowMs int64) {
	if logEnd < w.end { // records were lost, and new ones get their offsets
		w.rewrite([]extent{{logEnd, never}}, func(s *span, _ int) { s.phase = finished })
		w.end = logEnd
		w.changes++
	}
	w.each(func(s *span) {
		if s.phase == locked {
			w.fail(s, d, nowMs)
		} else if s.dueMs != 0 { // another broker's clock may have been ahead
			s.dueMs = min(s.dueMs, dueAfter(nowMs, d.Backoff(int(s.count))))
		}
	})
}

// letters returns the first of the records that wait for their dead letter, up to a number.
func (w *window) letters(limit int64) (spans []span) {
	limit = min(limit, w.dying())
	for _, s := range w.spans {
		if limit == 0 {
			break
		}
		if s.dying() {
			s.end = min(s.end, s.first+limit)
			spans, limit = append(spans, s), limit-s.size()
		}
	}
	return spans
}

// posted finishes the dying records in the cuts, which are dead unless they turned out to be no records.
func (w *window) posted(cuts []extent, letters int64) {
	w.dead += letters
	w.rewrite(cuts, func(s *span, _ int) {
		if s.dying() {
			s.phase = finished
		}
	})
}
