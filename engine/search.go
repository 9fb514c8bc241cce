package engine

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/wire/record"
)

const (
	// maxCandidates is how many positions are taken from a key index at once.
	maxCandidates = 256
	// searchAbortSpan is how many offsets a search asks the aborted index about at a time.
	searchAbortSpan = 4096
)

var errTruncated = refusal.New(kerr.NotLeaderForPartition, "the partition was truncated during the search")

// A Search asks for the batches that may have certain records.
type Search struct {
	// From and To bound their offsets. To must not be above the last stable offset.
	From, To int64
	// SinceMs, if it is positive, is their least timestamp.
	SinceMs int64
	// Key, unless it is nil, is their key.
	Key []byte
}

// Search visits such batches in order, apart from markers and those of aborted transactions, until
// visit returns false or the turn is over. A batch is valid only during its visit. Search returns
// the offset after all that it has visited or ruled out. After an error the visits count for nothing,
// unless that is damage.
func (l *Log) Search(turn *SearchTurn, q Search, visit func(record.Batch) bool) (next int64, err error) {
	s := searching{Search: q, turn: turn, visit: visit}
	for stream := int64(0); ; {
		l.mu.Lock()
		if err = l.unreadable(); err == nil && stream != 0 && stream != l.stream {
			err = errTruncated
		}
		if stream, s.From = l.stream, max(s.From, l.start); s.From >= l.end {
			s.From = s.To
		}
		if err != nil || s.done() {
			l.mu.Unlock()
			return min(s.From, s.To), err
		}
		s.view = l.viewAt(max(l.segmentAt(s.From), 0))
		indexed := q.Key != nil && l.settings != nil && l.settings.KeyIndex && len(s.view.Flaws) == 0
		atStart := s.From <= max(s.view.Base, l.start)
		l.mu.Unlock()

		// Retention may have overtaken the search, which then goes on from the new start.
		if err = s.segment(indexed, atStart); err != nil && !errors.Is(err, ErrOutOfRange) {
			if err = s.view.recover(err); err != nil {
				return s.From, err
			}
		}
	}
}

// A searching is a search under way. Its From rises.
type searching struct {
	Search
	turn    *SearchTurn
	visit   func(record.Batch) bool
	stopped bool

	view   view
	aborts abortWindow
}

func (s *searching) done() bool { return s.stopped || s.turn.over || s.From >= s.To }

// pass rules out all that lies before offset.
func (s *searching) pass(offset int64) {
	s.From = max(s.From, min(offset, s.view.end))
	s.turn.look()
}

// segment searches the view, up to its first flaw.
func (s *searching) segment(indexed, atStart bool) (err error) {
	v := &s.view
	// Compaction forgets an abort once its batches are gone, and the view would still have them.
	s.aborts = abortWindow{log: v.log, span: searchAbortSpan, confirm: v.current}
	if s.SinceMs > 0 && v.MaxTimestamp < s.SinceMs && len(v.Flaws) == 0 {
		s.pass(v.end)
		return nil
	}
	if s.SinceMs > 0 && atStart {
		match, err := v.findTime(s.SinceMs, s.From)
		if err != nil {
			return err
		}
		s.From = max(s.From, match.Offset)
	}
	end, limit := v.end, v.Size
	if f := v.flawFrom(s.From); f != nil && f.From <= s.From {
		return f.in(v.path())
	} else if f != nil {
		end, limit = f.From, f.Position
	}

	if err := v.acquire(); err != nil {
		return err
	}
	defer v.open.Release()
	var position int64
	if s.From > v.Base || len(v.Flaws) > 0 {
		position, err = v.positionOf(s.From)
	}
	if err == nil && indexed {
		position, err = s.lookUp(position)
	}
	if err != nil || s.done() {
		return err
	}

	scan, reached := v.scan(v.open.value, position), v.Base
	scan.limit, scan.skip = limit, true
	for batch := range scan.sweep() {
		if !scan.follows(batch, reached) || !scan.precedes(batch, v.end) {
			break
		}
		reached = batch.LastOffset() + 1
		if err := s.offer(batch); err != nil || s.done() {
			return err
		}
	}
	if scan.err == nil {
		s.pass(end)
	}
	return scan.err
}

// lookUp offers the batches that the key index names, from a position on, and returns where the index ends.
func (s *searching) lookUp(position int64) (int64, error) {
	v, hash := &s.view, keyHash(s.Key)
	_, err := v.keyRuns()
	for usable := err == nil; usable && position < v.Size && !s.done(); {
		var run keyRun
		var candidates []int64
		usable = v.withRun(position, func(r *keyRun, file []byte) (err error) {
			run = *r
			candidates, err = r.positions(file, hash, position, maxCandidates)
			return err
		})
		for _, at := range candidates {
			if at >= v.Size || s.done() {
				return v.Size, nil
			}
			if position, err = s.offerAt(at, run.End); err != nil {
				return 0, err
			}
		}
		if usable && len(candidates) < maxCandidates && !s.done() {
			position = run.Limit
			s.pass(run.End)
		}
	}
	return position, nil
}

// offerAt offers the batch at a position, which lies below the offset end, and returns where the next starts.
func (s *searching) offerAt(position, end int64) (int64, error) {
	v := &s.view
	scan := v.scan(v.open.value, position)
	for header := range scan.headers() {
		if batch := scan.whole(header); batch != nil && scan.follows(batch, v.Base) && scan.precedes(batch, end) {
			s.turn.read(seekWindow)
			return position + int64(len(batch)), s.offer(batch)
		}
		break
	}
	return position, scan.err
}

func (s *searching) offer(b record.Batch) error {
	if b.BaseOffset() < s.To && !b.IsControl() && (s.SinceMs <= 0 || b.MaxTimestamp() >= s.SinceMs) {
		_, aborted, err := s.aborts.abortOf(b)
		if err != nil {
			return err
		}
		s.stopped = !aborted && !s.visit(b)
	}
	if s.From = max(s.From, b.LastOffset()+1); s.turn.readBatch(b) {
		s.turn.look()
	}
	return nil
}
