package engine

import "slices"

// A Match is the record that a search by time has found.
type Match struct {
	Offset, Timestamp int64
	LeaderEpoch       int32
}

// NoMatch is the result of a search that found nothing.
var NoMatch = Match{-1, noTimestamp, NoEpoch}

// FindTime returns the first record below limit whose timestamp is at least the given one.
func (l *Log) FindTime(timestamp, limit int64) (Match, error) {
	for from := int64(0); ; {
		l.mu.Lock()
		from = max(from, l.start)
		first := max(l.segmentAt(from), 0)
		i := slices.IndexFunc(l.segments[first:], func(s *segment) bool { return s.MaxTimestamp >= timestamp })
		if err := l.unreadable(); err != nil || i < 0 || from >= min(limit, l.end) {
			l.mu.Unlock()
			return NoMatch, err
		}
		v := l.viewAt(first + i)
		l.mu.Unlock()

		switch match, err := v.findTime(timestamp, from); {
		case err != nil:
			if err = v.recover(err); err != nil {
				return NoMatch, err
			}
		case match.Offset >= limit:
			return NoMatch, nil
		case match != NoMatch:
			return match, nil
		default: // the late records of this segment lie before the log's start
			from = v.end
		}
	}
}

// FindMaxTime returns the first record that has the log's highest timestamp, if it is below
// limit. As in Kafka, the highest is taken over whole segments.
func (l *Log) FindMaxTime(limit int64) (Match, error) {
	highest := int64(noTimestamp)
	l.mu.Lock()
	for _, s := range l.segments {
		highest = max(highest, s.MaxTimestamp)
	}
	l.mu.Unlock()
	return l.FindTime(max(highest, 0), limit)
}

func (v *view) findTime(timestamp, from int64) (Match, error) {
	if err := v.acquire(); err != nil {
		return NoMatch, err
	}
	defer v.open.Release()

	// Each offset index entry comes with a time entry for the highest timestamp so far. So
	// all is too early up to the last offset entry before the first time entry that is not.
	bound := v.end
	search := func(entries []byte) {
		n := split(entries, timeIndex, func(e indexEntry) bool { return e.timestamp() < timestamp })
		if n < len(entries) {
			bound = v.Base + indexEntry(entries[n:]).timeRelativeOffset()
		}
	}
	search(v.indexes[timeIndex].tail)
	if err := v.log.readStored(&v.segment, timeIndex, search); err != nil {
		return NoMatch, err
	}
	position, _, err := v.floor(func(e indexEntry) bool { return v.Base+e.relativeOffset() < max(bound, from) })
	if err != nil {
		return NoMatch, err
	}

	scan := v.scan(v.open.value, position)
	scan.skip = v.flawFrom(from) == nil
	for header := range scan.headers() {
		if header.MaxTimestamp() < timestamp || header.LastOffset() < from {
			continue
		}
		batch := scan.whole(header)
		if batch == nil {
			break
		}
		for r, err := range batch.Records() {
			if !scan.sound(err) {
				return NoMatch, scan.err
			}
			if r.Timestamp >= timestamp && r.Offset >= from {
				return Match{r.Offset, r.Timestamp, batch.LeaderEpoch()}, nil
			}
		}
	}
	return NoMatch, scan.err
}
