package engine

import (
	"errors"
	"hash/crc32"
	"hash/maphash"
	"io"
	"path/filepath"
	"time"

	"github.com/weir-mq/weir/engine/disk"
)

const (
	// scrubSteps is how many times in its interval the scrub looks for what is due.
	scrubSteps = 1000
	// leastScrubStep keeps a short interval from spinning.
	leastScrubStep = 10 * time.Millisecond
	// maxSuspects is how many checks may wait. Whoever has met damage meets it again.
	maxSuspects = 64
	// suspectRest follows a check on request, on top of the time that it took. Any reader can
	// ask for one, and they are not paced.
	suspectRest = 100 * time.Millisecond
)

// startScrub has everything that is stored checked once in each interval. Each file has its own
// moment in the interval, by a hash that differs from run to run. So the work is spread evenly, and
// there is no place to remember: a broker that is often restarted favours no file.
func (s *Store) startScrub() {
	interval, seed, last := s.settings.Disk.ScrubInterval, maphash.MakeSeed(), time.Duration(0)
	began := time.Now()
	s.every(max(interval/scrubSteps, leastScrubStep), nil, "cannot scrub", func() error {
		from, to := last, time.Since(began)
		last = to
		return s.scrub(func(dir string, base int64) bool {
			shift := time.Duration((maphash.String(seed, dir) ^ maphash.Comparable(seed, base)) % uint64(interval))
			return (from+shift)/interval != (to+shift)/interval
		})
	})
}

// scrub checks the files that are due against the disk itself. It notes damage in records, and
// mends whatever can be made again from memory or from the records.
func (s *Store) scrub(due func(dir string, base int64) bool) (err error) {
	src := source{s.fs, true, &pacer{store: s, next: time.Now(), rate: float64(s.settings.Disk.ScrubBytesPerSecond)}}
	if due(s.dir, 0) {
		err = s.scrubCheckpoint()
	}
	for _, l := range s.Logs() {
		var bases []int64
		l.mu.Lock()
		for _, seg := range l.segments {
			if due(l.dir, seg.Base) {
				bases = append(bases, seg.Base)
			}
		}
		l.mu.Unlock()
		for _, base := range bases {
			if v, ok := l.viewOf(base); ok {
				err = errors.Join(err, v.scrub(src))
			}
		}
	}
	return err
}

func (v *view) scrub(src source) error {
	flaws, err := v.survey(src, ignoreBatch)
	if err != nil {
		return err
	}
	v.setFlaws(flaws)
	return v.scrubFiles(src)
}

// scrubFiles mends the files that go with a segment.
func (v *view) scrubFiles(src source) error {
	l := v.log
	if bad, err := v.badIndexes(src); err != nil {
		return err
	} else if len(bad) > 0 {
		return l.mendIndexes(&v.segment)
	}
	if len(v.Flaws) == 0 && isDamage(l.checkFolder()) {
		return l.maintain(l.rewriteFolder)
	}
	return nil
}

// badIndexes returns the paths of the index files that are not what was written.
func (v *view) badIndexes(src source) (paths []string, err error) {
	for kind, x := range v.indexes {
		if x.stored.Bytes == 0 {
			continue
		}
		path, sum := v.indexPath(kind), crc32.New(castagnoli)
		open := func(files disk.FS) (disk.File, error) { return files.Open(path) }
		err := src.with(open, func(file io.ReaderAt, _ int64) error {
			_, err := io.CopyBuffer(sum, io.NewSectionReader(file, 0, x.stored.Bytes), make([]byte, min(x.stored.Bytes, bulkWindow)))
			return err
		})
		if err != nil {
			return nil, err
		}
		if sum.Sum32() != x.stored.CRC {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// scrubCheckpoint replaces a checkpoint that has gone bad. An idle store would keep it until a crash.
func (s *Store) scrubCheckpoint() error {
	s.checkpointMu.Lock()
	defer s.checkpointMu.Unlock()
	path := filepath.Join(s.dir, checkpointFile)
	_, err := readCheckpoint(s.fs, path)
	if err = missingAsDamage(path, err); !isDamage(err) {
		return err
	}
	s.log.Warn("replacing a damaged checkpoint", "error", err)
	return s.checkpoint(s.journal.advance(s.checkpointedGeneration), false)
}

// A suspect is a place in a log where a reader has met something wrong.
type suspect struct {
	log    *Log
	offset int64
}

// Suspect has the segment that holds offset checked soon, as readers see it. It never blocks.
func (l *Log) Suspect(offset int64) {
	if l.suspected.CompareAndSwap(false, true) {
		select {
		case l.store.suspects <- suspect{l, offset}:
		default:
			l.suspected.Store(false)
		}
	}
}

// suspectFile is Suspect for the segment that an error names, unless the damage is known.
func (l *Log) suspectFile(err error) {
	if d, ok := errors.AsType[*DamageError](err); ok {
		_, known := errors.AsType[Flaw](err)
		if base, _, named := parseSegmentName(filepath.Base(d.Path)); named && !known {
			l.Suspect(base)
		}
	}
}

func (s *Store) checkSuspects() {
	for {
		select {
		case <-s.stop:
			return
		case at := <-s.suspects:
			began := time.Now()
			at.log.suspected.Store(false)
			if !at.check() {
				s.pause(suspectRest + time.Since(began))
			}
		}
	}
}

// check says whether it has found new damage. It clears none: the cache can be sound over a bad disk.
func (at suspect) check() bool {
	s := at.log.store
	v, ok := at.log.viewOf(at.offset)
	if !ok {
		return false
	}
	flaws, err := v.survey(source{fs: s.fs, pacer: &pacer{store: s, rate: unpaced}}, ignoreBatch)
	s.report("cannot check a segment", err, "file", v.path())
	return err == nil && len(flaws) > 0 && v.setFlaws(flaws)
}
