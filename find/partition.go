package find

import "math"

// A partition is one partition's part in a run.
//
// To find the last matches, its cursor counts them in ever wider windows, back from the end, and in ever
// narrower ones once a window has had too many. Then it goes forward from the offset that it has come to.
// So no record is held, they come in order, and none is missed because older ones have gone meanwhile.
type partition struct {
	Cursor
	done bool
	err  error // why it waits for the next round

	// The offsets from start up to end have count matches, and no later one has any.
	start, end, count int64
	// The window that is being counted reaches from window up to start.
	window, inWindow int64
	floor            int64 // no wanted match lies below it
	width            int64 // of the next window, or 0 once they narrow
}

func newPartition(index int32, q *Query) *partition {
	if q.Last == 0 {
		return &partition{Cursor: Cursor{index, q.From, q.To, false}}
	}
	// The first window is empty, and only learns the end.
	return &partition{Cursor: Cursor{index, q.To, q.To, true}, start: q.To, window: q.To, floor: q.From, width: q.Last}
}

// advance takes in a part that has no error, for a query with the given Last.
func (p *partition) advance(part *Part, last int64) {
	p.Cursor, p.inWindow = part.Cursor, p.inWindow+part.Count
	switch {
	case !p.Counts:
		p.done = p.From >= p.To
		return
	case p.count+p.inWindow > last:
		p.floor, p.width = p.window+1, 0
	case p.From < p.To:
		return
	default:
		p.start, p.count = min(p.window, p.To), p.count+p.inWindow
	}
	if p.count == 0 {
		p.end = p.start
	}

	switch p.floor = max(p.floor, part.LogStart); {
	case p.count == last || p.start <= p.floor:
		p.From, p.To, p.Counts, p.done = p.start, p.end, false, p.count == 0
		return
	case p.width == 0:
		p.window = p.floor + (p.start-p.floor)/2
	default:
		p.window, p.width = max(p.start-p.width, p.floor), 4*min(p.width, math.MaxInt32)
	}
	p.From, p.To, p.inWindow = p.window, p.start, 0
}
