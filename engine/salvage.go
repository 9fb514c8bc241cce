package engine

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"slices"
	"time"

	"github.com/weir-mq/weir/engine/disk"
	"github.com/weir-mq/weir/wire/record"
)

// salvage loads a log that may be damaged: its state, then all the sound batches that follow, with
// flaws for the rest of what was synced. It changes no file, and notes in the state the flaws of the
// segments that it names. Of those it reads only the ones that show harm, unless it is to be thorough.
func (l *Log) salvage(state *logState, thorough bool) error {
	l.store.retire(l.segments)
	l.segments, l.producers = nil, nil
	l.load(state)
	src := source{fs: l.store.fs, direct: true}
	for i, s := range l.segments {
		harmed := thorough || len(s.Flaws) > 0 || s == l.active()
		err := src.with(s.openFile, func(_ io.ReaderAt, size int64) (err error) {
			if v := l.viewAt(i); harmed || size < s.Size {
				s.Flaws, err = v.survey(src, ignoreBatch)
			}
			return err
		})
		if state.Segments[i].Flaws = s.Flaws; err != nil {
			return err
		}
	}

	names, err := l.store.fs.List(l.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	later := segmentBases(names, logSuffix)
	for torn := false; ; l.addSegment(newSegment(l.dir, l.end)) {
		if active := l.active(); active != nil {
			later = slices.DeleteFunc(later, func(base int64) bool { return base <= active.Base })
			if torn, err = l.salvageTail(src, state, later); err != nil {
				return err
			}
		}
		later = slices.DeleteFunc(later, func(base int64) bool { return base < l.end })
		if torn || len(later) == 0 || later[0] > max(l.end, state.Synced) && !state.unsure {
			break
		}
		l.loseUpTo(later[0])
	}
	if l.loseUpTo(state.Synced); state.unsure {
		state.Synced, state.SyncedEpoch = l.end, NoEpoch
	}
	l.recent = nil
	l.resetDurability()
	return nil
}

// tailTerms are those for the batch after the log's end.
func (l *Log) tailTerms(state *logState) terms {
	return terms{next: l.end, epoch: l.epochs.last(), end: math.MaxInt64, synced: state.Synced, syncedEpoch: state.SyncedEpoch}
}

// salvageTail takes in what the last segment's file has beyond its size, and says whether that ends
// in a torn tail.
func (l *Log) salvageTail(src source, state *logState, later []int64) (torn bool, err error) {
	active, t, nowMs := l.active(), l.tailTerms(state), time.Now().UnixMilli()
	if len(later) > 0 && later[0] >= l.end {
		t.end = later[0]
	}
	err = src.with(active.openFile, func(file io.ReaderAt, size int64) error {
		s := survey{scanner: scanner{file: file, path: active.path(), position: active.Size, limit: size}, terms: t}
		return s.run(func(b record.Batch) { l.note(active, b, nowMs) }, func(f Flaw) bool {
			if torn = f.From >= state.Synced && !state.unsure; !torn {
				if f.To == math.MaxInt64 {
					f.To = max(state.Synced, f.From+1)
				}
				l.lose(f)
			}
			return !torn
		})
	})
	return torn, err
}

// loseUpTo notes that no file has the offsets from the log's end up to the given one. The flaw is
// given a byte, so that a survey finds it again even if batches come to follow.
func (l *Log) loseUpTo(offset int64) {
	if offset <= l.end {
		return
	}
	if l.active() == nil {
		l.addSegment(newSegment(l.dir, l.end))
	}
	l.lose(Flaw{l.end, offset, l.active().Size, l.active().Size + 1})
}

// lose adds a flaw at the log's end. It may have held the marker of any transaction that is open,
// which must not come to share the fate of its producer's next, and so never becomes stable.
func (l *Log) lose(f Flaw) {
	active, g := l.active(), &l.ledger
	active.Flaws, active.Size, l.end = withFlaw(active.Flaws, f), f.Limit, f.To
	for _, t := range g.open {
		g.holds = append(g.holds, hold{t.FirstOffset, math.MaxInt64})
	}
}

// quarantine takes a log in which recovery has met damage out of use, with nothing cut.
func (l *Log) quarantine(state *logState, cause error) error {
	l.store.log.Error("a partition is damaged, and takes no writes until it is copied afresh or repaired", "partition", l.name, "error", cause)
	if err := l.salvage(state, false); err != nil {
		return err
	}
	for _, s := range l.segments {
		l.reportFlaws(s)
	}
	// This stays its state, so that no later recovery can take the damage for a torn tail.
	l.err, l.broken, l.dirty, l.saved = cause, true, false, state.encode()
	l.hadFlaws.Store(true)

	// The journal is about to be dropped, and readers must see nothing that a power cut could take.
	var err error
	for _, s := range l.segments {
		file, openErr := s.openFile(l.store.fs)
		if openErr == nil {
			openErr = file.Sync()
			disk.Drop(file)
		}
		err = errors.Join(err, unlessMissing(openErr))
	}
	return errors.Join(err, unlessMissing(l.store.fs.SyncDir(l.dir)))
}

// recheckFlaws looks again at the damage that the state names. Its file may have been restored.
func (l *Log) recheckFlaws() error {
	for i, s := range l.segments {
		if v := l.viewAt(i); len(s.Flaws) > 0 {
			flaws, err := v.survey(source{fs: l.store.fs, direct: true}, ignoreBatch)
			if err != nil {
				return err
			}
			s.Flaws, l.dirty = flaws, l.dirty || !slices.Equal(flaws, s.Flaws)
			l.hadFlaws.Store(true)
			l.reportFlaws(s)
		}
	}
	return nil
}
