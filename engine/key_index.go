package engine

import (
	"errors"
	"io"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/weir-mq/weir/engine/disk"
)

const keySuffix = ".keyindex"

// A keyIndex says which batches of a segment may have a key. It covers a prefix of the segment,
// and a search reads the rest. So whatever is in doubt is simply dropped: its file is never synced,
// no state names it, and a run is believed only if it fits the segment and passes its checksums.
type keyIndex struct {
	covered atomic.Int64 // the last run's Limit

	mu              sync.RWMutex // held for writing while the file changes
	loaded, retired bool
	runs            []keyRun
	mapped          *slot[disk.Mapping] // of exactly the runs
}

func (s *segment) keyPath() string { return segmentPath(s.dir, s.Base, keySuffix) }

// set replaces the runs. The caller holds the lock.
func (k *keyIndex) set(s *Store, runs []keyRun) {
	if k.mapped != nil {
		s.maps.retire(k.mapped)
	}
	k.loaded, k.runs, k.mapped = true, slices.Clip(runs), nil
	var covered int64
	if len(runs) > 0 {
		covered, k.mapped = runs[len(runs)-1].Limit, new(slot[disk.Mapping])
	}
	k.covered.Store(covered)
}

// retire lets go of the file, which is about to be deleted or to serve another segment.
func (k *keyIndex) retire(s *Store) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.set(s, nil)
	k.retired = true
}

// withKeyFile calls use with a segment's key index file, if there is one.
func (s *Store) withKeyFile(seg *segment, use func(file disk.File, size int64) error) error {
	file, err := s.fs.Open(seg.keyPath())
	if err != nil {
		return unlessMissing(err)
	}
	defer disk.Drop(file)
	size, err := file.Size()
	if err != nil {
		return err
	}
	return use(file, size)
}

// keyRuns returns the segment's runs, which it takes from the file at first use. The view is open.
func (v *view) keyRuns() ([]keyRun, error) {
	k, s := v.keys, v.log.store
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.loaded {
		return k.runs, nil
	}
	var runs []keyRun
	err := s.withKeyFile(&v.segment, func(file disk.File, size int64) error {
		runs = readRuns(file, size)
		return nil
	})
	if stale := slices.IndexFunc(runs, func(r keyRun) bool { return !r.fits(&v.segment, v.open.value) }); stale >= 0 {
		runs = runs[:stale]
	}
	if err == nil {
		k.set(s, runs)
	}
	return runs, err
}

// fits says that the run was made from this segment.
func (r *keyRun) fits(s *segment, file io.ReaderAt) bool {
	if r.Revision != s.Revision || r.Limit > s.Size || r.LastPosition < r.From {
		return false
	}
	var last [len(r.LastBatch)]byte
	_, err := file.ReadAt(last[:], r.LastPosition)
	return err == nil && last == r.LastBatch
}

// withRun calls use with the run that covers a position and the bytes of its file, and says whether
// that went well. A run that turns out to be damaged is dropped with those after it, to be built again.
func (v *view) withRun(position int64, use func(r *keyRun, file []byte) error) bool {
	k, s := v.keys, v.log.store
	k.mu.RLock()
	runs, mapped := k.runs, k.mapped
	i := sort.Search(len(runs), func(i int) bool { return runs[i].Limit > position })
	if i == len(runs) {
		k.mu.RUnlock()
		return false
	}
	sound := 0 // unless the file can be mapped
	open := func() (disk.Mapping, error) { return mapIndex(s.fs, v.keyPath(), runsEnd(runs)) }
	err := s.withMap(mapped, open, func(file []byte) error {
		sound = i
		return use(&runs[i], file)
	})
	k.mu.RUnlock()

	if errors.Is(err, errBadIndex) {
		k.mu.Lock()
		defer k.mu.Unlock()
		if k.mapped == mapped {
			s.log.Warn("rebuilding a key index: it is missing or wrong", "file", v.keyPath())
			k.set(s, runs[:sound])
		}
	}
	return err == nil
}

// putRun writes a run, which takes the place of all that do not lie before it, unless the
// segment or its index has changed meanwhile.
func (v *view) putRun(r keyRun, data []byte) error {
	k, s := v.keys, v.log.store
	return v.log.maintain(func() error {
		if err := v.current(); err != nil {
			return err
		}
		k.mu.Lock()
		defer k.mu.Unlock()
		kept := slices.DeleteFunc(slices.Clone(k.runs), func(old keyRun) bool { return old.From >= r.From })
		if k.retired || runsEnd(kept) != r.at {
			return errRetired
		}
		k.set(s, kept)
		file, err := s.fs.Create(v.keyPath())
		if err != nil {
			return err
		}
		defer disk.Drop(file)
		if size, err := file.Size(); err != nil || size < r.at { // it was lost, and is begun again
			k.set(s, nil)
			return err
		}
		if err := file.WriteAt(r.at, data); err != nil {
			return errors.Join(err, file.Truncate(r.at))
		}
		k.set(s, append(kept, r))
		return file.Truncate(r.after())
	})
}

// cutKeys takes from a segment's file the runs that reach past its end, before other batches can
// come to stand there. With sync, that also holds for what the file had earlier.
func (s *Store) cutKeys(seg *segment, sync bool) error {
	return s.withKeyFile(seg, func(file disk.File, size int64) error {
		end := runsEnd(slices.DeleteFunc(readRuns(file, size), func(r keyRun) bool { return r.Limit > seg.Size }))
		if end == size && !sync {
			return nil
		}
		return errors.Join(file.Truncate(end), file.Sync())
	})
}

// recoverKeys follows a recovery, which may have left the last segment shorter than its index knew it.
func (l *Log) recoverKeys(names []string) error {
	l.keyed = len(segmentBases(names, keySuffix)) > 0
	if active := l.active(); active != nil && holds(names, active.keyPath()) {
		return l.store.cutKeys(active, false)
	}
	return nil
}

// dropKeys deletes the key indexes of a log that no longer wants them.
func (l *Log) dropKeys() error {
	return l.maintain(func() error {
		views := l.views()
		for _, v := range views {
			v.keys.mu.Lock()
			v.keys.set(l.store, nil)
			v.keys.mu.Unlock()
			if err := l.store.fs.RemoveAll(v.keyPath()); err != nil {
				return err
			}
		}
		if len(views) == 0 {
			return nil
		}
		return l.store.fs.SyncDir(l.dir)
	})
}
