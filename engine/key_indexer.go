package engine

import (
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// keyInterval is how often the indexer looks for new batches.
	keyInterval = 250 * time.Millisecond
	// leastRunBytes is how much of a log's end is left for searches to read.
	leastRunBytes = 64 << 10
	// maxRunEntries bounds the indexer's memory, at 24 bytes an entry.
	maxRunEntries = 1 << 20
	// maxStepBytes is how much of one segment is read before the other logs get their turn.
	maxStepBytes = 256 << 20
	// keyBackoff is how long a log is left alone after an error.
	keyBackoff = time.Minute
)

// An indexer builds a store's key indexes, on one goroutine that starts with the first log that wants them.
type indexer struct {
	store *Store
	share *rate.Limiter
	// The constants of the like names, which tests lower.
	runEntries, leastBytes int64

	started sync.Once
	logs    sync.Map // from *Log to the time.Time until which it is left alone
}

// add makes a log the indexer's business. The caller holds the log's lock.
func (x *indexer) add(l *Log) {
	x.logs.Store(l, time.Time{})
	x.started.Do(func() { x.store.every(keyInterval, nil, "", x.catchUp) })
}

// catchUp gives each log a step in turn, until none is far behind.
func (x *indexer) catchUp() error {
	b := runBuilders.Get().(*runBuilder)
	defer runBuilders.Put(b)
	b.indexer, b.stint = x, stint{store: x.store, share: x.share, began: time.Now()}
	for behind := true; behind && b.rest() == nil; {
		behind = false
		for key, after := range x.logs.Range {
			if l := key.(*Log); !b.began.Before(after.(time.Time)) {
				more, err := b.step(l)
				if behind = behind || more; err != nil {
					x.store.report("cannot build a key index; searches read the records instead", err, "partition", l.name)
					x.logs.CompareAndSwap(l, after, time.Now().Add(keyBackoff))
				}
			}
		}
	}
	b.charge()
	b.indexer, b.stint = nil, stint{}
	return nil
}

// A runBuilder is the indexer's memory, which the collector takes back when there is no work.
type runBuilder struct {
	*indexer
	stint
	entries, spare []keyEntry
	encoded        []byte
}

var runBuilders = sync.Pool{New: func() any { return new(runBuilder) }}

// step adds a run to the log's last segment, and one to the latest other that lacks any.
func (b *runBuilder) step(l *Log) (behind bool, err error) {
	var due []view
	l.mu.Lock()
	wanted := l.settings.KeyIndex && !errors.Is(l.err, ErrRemoved)
	if !wanted {
		b.logs.Delete(l)
	}
	// On a full disk, what space there is belongs to the reserve.
	builds := wanted && l.err == nil && !l.store.reserve.short.Load()
	for i := len(l.segments) - 1; i >= 0 && builds && !behind; i-- {
		s := l.segments[i]
		if left := s.Size - s.keys.covered.Load(); len(s.Flaws) == 0 && left > 0 && (s != l.active() || left >= b.leastBytes) {
			due, behind = append(due, l.viewAt(i)), s != l.active()
		}
	}
	l.mu.Unlock()
	if !wanted {
		return false, l.dropKeys()
	}
	for i := range due {
		v := &due[i]
		if err := b.extend(v, behind && i == len(due)-1); err != nil {
			return false, v.recover(err)
		}
		behind = behind || v.keys.covered.Load() < v.Size
	}
	return behind, nil
}

// extend indexes more of a segment. The new run takes in those before it that cover no more than it
// would, so a growing segment has few, and each entry is written again only a few times.
func (b *runBuilder) extend(v *view, sealed bool) error {
	if err := v.acquire(); err != nil {
		return err
	}
	defer v.open.Release()
	runs, err := v.keyRuns()
	r := keyRun{runHeader: runHeader{Revision: v.Revision, End: v.Base}}
	if n := len(runs); n > 0 {
		r.From, r.Limit, r.End = runs[n-1].Limit, runs[n-1].Limit, runs[n-1].End
	}
	if err != nil || r.Limit >= v.Size {
		return errors.Join(err, b.rest())
	}

	kept := len(runs)
	for held := int64(0); kept > 0; kept-- {
		last := &runs[kept-1]
		if held += last.Entries; held > b.runEntries*3/4 || !sealed && last.Limit-last.From > v.Size-r.From {
			break
		}
		r.From = last.From
	}
	r.at, b.entries = runsEnd(runs[:kept]), b.entries[:0]
	for _, old := range runs[kept:] {
		if !v.withRun(old.From, b.takeIn) {
			return errRetired
		}
	}
	if err := errors.Join(b.gather(v, &r), b.sort()); err != nil {
		return err
	}
	b.encoded = r.encode(b.encoded[:0], b.entries)
	if err := b.rest(); err != nil {
		return err
	}
	return errors.Join(v.putRun(r, b.encoded), b.rest())
}

func (b *runBuilder) takeIn(r *keyRun, file []byte) error {
	return r.each(file, 0, func(e keyEntry) bool {
		b.entries = append(b.entries, e)
		return true
	})
}

// gather takes the keys of the batches that follow the run, until it is full.
func (b *runBuilder) gather(v *view, r *keyRun) error {
	scan, most := v.scan(v.open.value, r.Limit), r.Limit+maxStepBytes
	for batch := range scan.sweep() {
		count := int64(batch.Count())
		listed := count <= b.runEntries/4
		if listed && int64(len(b.entries))+count > b.runEntries || !scan.follows(batch, r.End) || !scan.precedes(batch, v.end) {
			break
		}
		if !listed {
			b.entries = append(b.entries, newKeyEntry(anyKey, scan.position))
		} else if !batch.IsControl() && !scan.sound(batch.EachKey(func(key []byte) {
			b.entries = append(b.entries, newKeyEntry(keyHash(key), scan.position))
		})) {
			break
		}
		r.LastPosition, r.Limit, r.End = scan.position, scan.position+int64(len(batch)), batch.LastOffset()+1
		copy(r.LastBatch[:], batch)
		if b.readBatch(batch) && b.rest() != nil || r.Limit >= most || int64(len(b.entries)) >= b.runEntries {
			break
		}
	}
	return scan.err
}

// sort orders the entries and drops repeats. It is a radix sort by hash, which is stable, and the
// entries of each hash came by position.
func (b *runBuilder) sort() error {
	const digitBits, digitMask = 11, 1<<11 - 1
	var starts [3][1 << digitBits]int32
	for _, e := range b.entries {
		starts[0][e>>32&digitMask]++
		starts[1][e>>(32+digitBits)&digitMask]++
		starts[2][e>>(32+2*digitBits)]++
	}
	b.spare = slices.Grow(b.spare[:0], len(b.entries))[:len(b.entries)]
	for digit := range starts {
		next, shift, total, sorted := &starts[digit], 32+digit*digitBits, int32(0), b.spare
		for i, count := range next {
			next[i], total = total, total+count
		}
		for _, e := range b.entries {
			at := &next[e>>(shift&63)&digitMask]
			sorted[*at] = e
			*at++
		}
		b.entries, b.spare = sorted, b.entries
		if err := b.rest(); err != nil {
			return err
		}
	}
	b.entries = slices.Compact(b.entries)
	return nil
}
