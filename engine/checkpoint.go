package engine

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"path/filepath"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/weir-mq/weir/engine/disk"
	"github.com/weir-mq/weir/internal/coder"
	"github.com/weir-mq/weir/internal/config"
)

const (
	checkpointFile  = "checkpoint"
	checkpointMagic = "weir checkpoint\n"
	// countStep keeps the store-wide count of appended bytes off the path of most appends.
	countStep = 64 << 10
	// neverDiscount spaces out the checkpoints that fsync=never causes. They are nearly all the syncs that
	// it has, and its user has chosen speed over a short recovery.
	neverDiscount = 8
)

// checkpoint is the content of the checkpoint file.
type checkpoint struct {
	// Generation is the first of the journal that recovery has to read.
	Generation int64
	Salt       uint32
	// Clean says that the store was closed, and nothing follows.
	Clean  bool
	States [][]byte
	// JournalBytes is a size that the journal's files have, so that a shorter one is known to be damaged.
	JournalBytes int64
}

func (p *checkpoint) code(c *coder.Coder) {
	coder.Numbers(c, &p.Generation)
	coder.Numbers(c, &p.Salt)
	c.Flag(&p.Clean)
	coder.List(c, &p.States, func(state *[]byte, c *coder.Coder) { c.Bytes(state) })
	if !ended(c) {
		coder.Numbers(c, &p.JournalBytes)
	}
}

func readCheckpoint(files disk.FS, path string) (*checkpoint, error) {
	data, err := readSealed(files, path)
	if err != nil {
		return nil, err
	}
	data, found := bytes.CutPrefix(data, []byte(checkpointMagic))
	if !found {
		return nil, damage(path, 0, "the file is no checkpoint")
	}
	p := new(checkpoint)
	if err := coder.Read(data, p.code); err != nil {
		return nil, &DamageError{path, 0, err}
	}
	return p, nil
}

func (s *Store) writeCheckpoint(p *checkpoint) error {
	data := coder.Append([]byte(checkpointMagic), p.code)
	err := s.replaceFile(checkpointFile, sealed(data))
	if err == nil && s.journal != nil { // a folder that is still being set up gets nothing else
		s.growReserve(int64(len(data)))
	}
	return err
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// sealed appends a checksum, which readSealed checks and takes off.
func sealed(data []byte) []byte {
	return binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

func readSealed(files disk.FS, path string) ([]byte, error) {
	data, err := disk.ReadFile(files, path)
	if err != nil {
		return nil, err
	}
	end := len(data) - crc32.Size
	if end < 0 || crc32.Checksum(data[:end], castagnoli) != binary.BigEndian.Uint32(data[end:]) {
		return nil, damage(path, 0, "the file fails its checksum")
	}
	return data[:end], nil
}

// replaceFile gives a file in the data folder new content, all at once and durably.
func (s *Store) replaceFile(name string, data []byte) error {
	path := filepath.Join(s.dir, name)
	draft := path + ".new"
	return s.check(s.WithReserve(func() error {
		err := s.fs.RemoveAll(draft)
		if err == nil {
			err = s.writeFile(draft, data)
		}
		if err == nil {
			err = s.fs.Rename(draft, path)
		}
		if err == nil {
			err = s.fs.SyncDir(s.dir)
		}
		return err
	}))
}

func (s *Store) writeFile(path string, data []byte) error {
	file, err := s.fs.Create(path)
	if err != nil {
		return err
	}
	defer disk.Drop(file)
	if err := file.WriteAt(0, data); err != nil {
		return err
	}
	return file.Sync()
}

// Checkpoint syncs every log and records its state, so that a restart reads only what
// follows and the journal's space can be used again. The store also does this by itself.
func (s *Store) Checkpoint() error {
	s.checkpointMu.Lock()
	defer s.checkpointMu.Unlock()
	if err := s.Err(); err != nil {
		return err
	}
	if !slices.ContainsFunc(s.Logs(), (*Log).isUnsettled) && s.revision.Load() == s.checkpointedRevision {
		return nil
	}
	return s.checkpoint(s.journal.advance(s.checkpointedGeneration), false)
}

// checkpoint records every log, for a journal that has just started the given generation.
// Each entry of an earlier one was queued before the logs are looked at here, so what they
// save covers it.
func (s *Store) checkpoint(generation int64, clean bool) error {
	s.uncheckpointedBytes.Store(0)
	logs := s.Logs()
	unsettled := slices.DeleteFunc(slices.Clone(logs), func(l *Log) bool { return !l.isUnsettled() })
	var alone []*Log
	for some := range slices.Chunk(unsettled, maxLogsTogether) {
		rest, err := s.flushTogether(some)
		if alone = append(alone, rest...); err != nil {
			return err
		}
	}
	err := s.eachLog(alone, func(l *Log) error {
		l.maintainMu.Lock()
		defer l.maintainMu.Unlock()
		return l.flush()
	})
	if err = errors.Join(err, s.failure()); err != nil {
		return err
	}
	return s.recordStates(logs, generation, clean)
}

// recordStates makes the logs' saved states the checkpoint.
func (s *Store) recordStates(logs []*Log, generation int64, clean bool) error {
	revision := s.revision.Load()
	p := checkpoint{Generation: generation, Salt: s.journal.salt, Clean: clean, JournalBytes: s.journal.bytes}
	for _, l := range logs {
		l.mu.Lock()
		if l.saved != nil {
			p.States = append(p.States, l.saved)
		}
		l.mu.Unlock()
	}
	if err := s.writeCheckpoint(&p); err != nil {
		return err
	}
	s.checkpointedGeneration, s.checkpointedRevision = generation, revision
	return nil
}

// isUnsettled says that the saved state is out of date, or that a flush may be under way.
func (l *Log) isUnsettled() bool {
	if !l.maintainMu.TryLock() {
		return true
	}
	defer l.maintainMu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stale()
}

// eachLog runs work on the logs, as many at a time as there are sync workers.
func (s *Store) eachLog(logs []*Log, work func(*Log) error) error {
	var group errgroup.Group
	var taken atomic.Int64
	for range min(s.settings.SyncWorkers, len(logs)) {
		group.Go(func() (err error) {
			for i := taken.Add(1); i <= int64(len(logs)); i = taken.Add(1) {
				err = cmp.Or(err, work(logs[i-1]))
			}
			return err
		})
	}
	return group.Wait()
}

// countAppend counts appended bytes toward the next checkpoint.
func (l *Log) countAppend(bytes int64) {
	if l.settings.Fsync == config.FsyncNever {
		bytes /= neverDiscount
	}
	l.countBytes(bytes)
}

// countBytes asks for a checkpoint when a restart would have too much to read.
func (l *Log) countBytes(bytes int64) {
	if l.uncountedBytes += bytes; l.uncountedBytes >= countStep {
		if l.store.uncheckpointedBytes.Add(l.uncountedBytes) >= l.store.settings.CheckpointBytes {
			l.store.requestCheckpoint()
		}
		l.uncountedBytes = 0
	}
}

// requestCheckpoint has a checkpoint made soon. It never blocks.
func (s *Store) requestCheckpoint() {
	select {
	case s.checkpointWanted <- struct{}{}:
	default:
	}
}
