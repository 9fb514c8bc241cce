package engine

import (
	"errors"
	"math"
	"time"

	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/wire/record"
)

// cleanerAbortSpan is how many offsets a pass asks the aborted index about at a time.
const cleanerAbortSpan = 1 << 16

// errOvertaken ends a pass whose segments have been deleted or truncated under it.
var errOvertaken = errors.New("the log has changed")

// A cleaning is one pass over a log. It maps the keys of the dirty segments, and then rewrites
// the log from its start, a group of segments at a time. It holds a lock only to swap one in.
// Since groups go in order, a tombstone or a marker never goes before what it stands against.
type cleaning struct {
	log      *Log
	settings *config.Topic
	nowMs    int64
	pacer    pacer

	start int64 // the log's
	keys  *keyMap
	end   int64 // the keys are mapped up to here, and all from here on is kept

	aborts        abortWindow
	before, after ledger // of the batches that were read, and of those that were written
	epoch         int32  // of the last batch that was read
	horizonMs     int64  // the latest that something kept waits for
	keyless       int
}

// compact makes a pass over the log if it is still due, and says whether it finished one.
func (l *Log) compact() (bool, error) {
	began := time.Now()
	p := &cleaning{log: l, nowMs: began.UnixMilli(), pacer: pacer{store: l.store, next: began}, epoch: NoEpoch}
	p.aborts = abortWindow{log: l, span: cleanerAbortSpan}
	l.mu.Lock()
	count, _, due := l.cleanable(p.nowMs)
	views := make([]view, count)
	for i := range views {
		views[i] = l.viewAt(i)
	}
	p.settings, p.start, p.end = l.settings, l.start, max(l.compaction.CleanEnd, l.start)
	l.mu.Unlock()
	if !due {
		return false, nil
	}

	err := p.mapKeys(views)
	for rest := views; len(rest) > 0 && rest[0].Base < p.end && err == nil; {
		n := p.groupSize(rest)
		err = p.rewrite(rest[:n], n == len(rest) || rest[n].Base >= p.end)
		rest = rest[n:]
	}
	if p.keyless > 0 {
		l.store.log.Warn("compaction drops records without a key", "partition", l.name, "records", p.keyless)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err == nil:
		l.store.log.Debug("compacted", "partition", l.name, "to", p.end, "bytes", l.size(), "took", time.Since(began))
		return true, nil
	case l.stream != views[0].stream, l.err != nil, errors.Is(err, errOvertaken), errors.Is(err, errRetired), errors.Is(err, ErrOutOfRange):
		return false, nil
	case isDamage(err):
		l.cleanAfterMs = p.nowMs + damageBackoff.Milliseconds()
	}
	return false, err
}

// each visits a segment's batches, checked. The visitor reports a flaw in one to the scanner.
func (p *cleaning) each(v *view, visit func(*scanner, record.Batch) (more bool, err error)) error {
	if err := v.acquire(); err != nil {
		return missingAsDamage(v.path(), err)
	}
	defer v.open.Release()
	scan, end := v.scan(v.open.value, 0), v.Base
	for b := range scan.batches() {
		if !scan.follows(b, end) || !scan.precedes(b, v.end) {
			break
		}
		end = b.LastOffset() + 1
		if err := p.pacer.spend(len(b)); err != nil {
			return err
		}
		if more, err := visit(&scan, b); err != nil || !more {
			return errors.Join(err, scan.err)
		}
	}
	return scan.err
}

// mapKeys fills the map from p.end on, and moves p.end as far as the keys fit.
func (p *cleaning) mapKeys(views []view) (err error) {
	last := views[len(views)-1].end
	p.end = min(p.end, last)
	if p.keys, err = newKeyMap(p.end, last, p.log.store.settings.Cleaner.DedupeBytes); err != nil {
		return err
	}
	full := false
	for i := 0; i < len(views) && !full; i++ {
		if views[i].end <= p.end {
			continue
		}
		err := p.each(&views[i], func(scan *scanner, b record.Batch) (bool, error) {
			if b.IsControl() || b.LastOffset() < p.end {
				return true, nil
			}
			if _, aborted, err := p.abortOf(b); aborted || err != nil {
				return true, err
			}
			for r, err := range b.Records() {
				if !scan.sound(err) {
					return false, nil
				}
				if full = r.Key != nil && r.Offset >= p.end && !p.keys.put(r.Key, r.Offset); full {
					p.end = r.Offset
					break
				}
			}
			return !full, nil
		})
		if err != nil {
			return err
		}
		if !full {
			p.end = views[i].end
		}
	}
	return nil
}

// abortOf counts no batch as aborted that lies below the log's start, where the index cannot be asked.
func (p *cleaning) abortOf(b record.Batch) (abort, bool, error) {
	if b.LastOffset() < p.start {
		return abort{}, false, nil
	}
	return p.aborts.abortOf(b)
}

// groupSize returns how many of the segments can become one, even if nothing in them goes.
func (p *cleaning) groupSize(views []view) int {
	var bytes, indexBytes int64
	for n, v := range views {
		bytes += v.Size
		indexBytes += max(v.indexes[offsetIndex].size(), v.indexes[timeIndex].size())
		if n > 0 && (v.Base >= p.end || bytes > p.settings.SegmentBytes || indexBytes > p.settings.SegmentIndexBytes || v.end-views[0].Base > math.MaxInt32) {
			return n
		}
	}
	return len(views)
}

// rewrite replaces a group of segments with one that has what is left of them.
func (p *cleaning) rewrite(group []view, isLast bool) error {
	d, err := p.newDraft(group)
	if err != nil {
		return err
	}
	defer d.close()
	for i := range group {
		v := &group[i]
		err := p.each(v, func(scan *scanner, b record.Batch) (bool, error) {
			a, aborted, err := p.abortOf(b)
			if err != nil {
				return false, err
			}
			kept, err := p.clean(d, b, aborted)
			if !scan.sound(err) {
				return false, nil
			}
			// Readers and followers find their way to the segment's end, and to each epoch's start.
			if kept == nil && (b.LeaderEpoch() != p.epoch || i == len(group)-1 && scan.position+int64(len(b)) == v.Size) {
				kept = b.Placeholder()
			}
			p.epoch = b.LeaderEpoch()
			if p.before.skim(b); kept == nil {
				return true, nil
			}
			// The entry stays as long as the marker, for readers that still hold the old batches.
			if p.after.skim(kept); aborted && kept.IsControl() && kept.Count() > 0 {
				d.noteAbort(a)
			}
			return true, errors.Join(d.add(kept), p.pacer.spend(len(kept)))
		})
		if err != nil {
			return err
		}
	}
	return d.swap(group, func(s *compactionState) {
		if s.HorizonMs = max(s.HorizonMs, p.horizonMs); isLast {
			s.CleanEnd, s.HorizonMs = max(s.CleanEnd, p.end), p.horizonMs
		}
	})
}
