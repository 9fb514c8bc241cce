package engine

import (
	"fmt"
	"slices"

	"github.com/weir-mq/weir/internal/coder"
)

// maxFlaws bounds what a segment's state says of its damage. The last one grows to cover the rest.
const maxFlaws = 64

// A Flaw is a damaged stretch of a segment: the bytes from Position up to Limit, which held the
// offsets from From up to To. The batches on either side are sound. It is the Cause of the
// DamageError that a read of those offsets gets.
type Flaw struct{ From, To, Position, Limit int64 }

func (f Flaw) Error() string {
	return fmt.Sprintf("offsets %d to %d cannot be read", f.From, f.To-1)
}

func (f *Flaw) code(c *coder.Coder) { coder.Numbers(c, &f.From, &f.To, &f.Position, &f.Limit) }

func (f Flaw) in(path string) *DamageError { return &DamageError{path, f.Position, f} }

// withFlaw returns flaws and one that follows them. Views share the list, so it is never changed.
func withFlaw(flaws []Flaw, f Flaw) []Flaw {
	if n := len(flaws); n == maxFlaws || n > 0 && flaws[n-1].Limit == f.Position {
		f.From, f.Position, flaws = flaws[n-1].From, flaws[n-1].Position, flaws[:n-1]
	}
	return append(slices.Clip(flaws), f)
}

// flawFrom returns the first flaw that reaches offset, or nil.
func (s *segment) flawFrom(offset int64) *Flaw {
	for i := range s.Flaws {
		if s.Flaws[i].To > offset {
			return &s.Flaws[i]
		}
	}
	return nil
}

// isLost says that nothing of the segment can be read, as when its file is gone.
func (s *segment) isLost() bool {
	return len(s.Flaws) == 1 && s.Flaws[0].Position == 0 && s.Flaws[0].Limit == s.Size
}

// Flawed says that some of the log's records cannot be read, or that it is Damaged. It costs a
// log that never had a flaw no lock.
func (l *Log) Flawed() bool {
	if !l.hadFlaws.Load() {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.broken || slices.ContainsFunc(l.segments, func(s *segment) bool { return s.flawFrom(l.start) != nil })
}

// flaws returns the known damage in the log's segments. The caller holds the lock.
func (l *Log) flaws() (all []*DamageError) {
	for _, s := range l.segments {
		for _, f := range s.Flaws {
			all = append(all, f.in(s.path()))
		}
	}
	return all
}

func (l *Log) reportFlaws(s *segment) {
	for _, f := range s.Flaws {
		l.store.log.Error("records are damaged, and are not served", "partition", l.name,
			"first_offset", f.From, "last_offset", f.To-1, "file", s.path(), "byte", f.Position, "bytes", f.Limit-f.Position)
	}
}

// setFlaws takes in what a check of a view has found, unless the log has moved on, and says
// whether that is news.
func (v *view) setFlaws(flaws []Flaw) bool {
	l := v.log
	l.mu.Lock()
	s, observer := v.source(), l.observer
	if s == nil || l.store.Err() != nil || slices.Equal(s.Flaws, flaws) {
		l.mu.Unlock()
		return false
	}
	s.Flaws, v.Flaws, l.dirty = flaws, flaws, true
	l.hadFlaws.Store(true)
	l.mu.Unlock()

	l.reportFlaws(&v.segment)
	l.store.requestCheckpoint()
	if observer != nil {
		observer()
	}
	return true
}

// Damaged says that recovery has found damage. The log then takes no writes, and is offline
// altogether until ReadAround.
func (l *Log) Damaged() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.broken
}

// ReadAround lets a Damaged log be read up to its flaws and after them. That is for one that has
// no other copy: in an election, a log that can be read passes for a whole one.
func (l *Log) ReadAround() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.readAround = l.broken && !l.foreign
}

// unreadable is unusable for a caller that only reads.
func (l *Log) unreadable() error {
	if l.readAround {
		return l.store.Err()
	}
	return l.unusable()
}
