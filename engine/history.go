package engine

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"path/filepath"
	"time"

	"github.com/weir-mq/weir/engine/disk"
)

// history is what the checkpoint and the journal say of the logs.
type history struct {
	last     *checkpoint
	states   map[Name]*logState
	entries  map[int64][]journalEntry // by stream
	revision int64
	bytes    int // of the states and the appends

	torn error // the journal's last block was
	// damage says that some of the history is lost, and that the rest is what could still be read.
	damage error
}

func (h *history) addState(data []byte) error {
	state, err := decodeState(data)
	if err != nil {
		return err
	}
	if known := h.states[state.Name]; known == nil || known.Revision < state.Revision {
		h.states[state.Name] = state
	}
	h.revision, h.bytes = max(h.revision, state.Revision, state.Stream), h.bytes+len(data)
	return nil
}

func (h *history) addEntry(entry journalEntry) error {
	if entry.Stream == 0 {
		return h.addState(entry.Data)
	}
	h.entries[entry.Stream] = append(h.entries[entry.Stream], entry)
	h.revision, h.bytes = max(h.revision, entry.Stream), h.bytes+len(entry.Data)
	return nil
}

// readHistory reads the checkpoint and the journal, and changes no file.
func (s *Store) readHistory() (h *history, err error) {
	h = &history{states: map[Name]*logState{}, entries: map[int64][]journalEntry{}}
	path := filepath.Join(s.dir, checkpointFile)
	if h.last, err = readCheckpoint(s.fs, path); err != nil {
		if h.damage = missingAsDamage(path, err); !isDamage(h.damage) {
			return nil, err
		}
		h.last = &checkpoint{Salt: mathrand.Uint32(), Clean: true}
	}
	for _, state := range h.last.States {
		if err := h.addState(state); err != nil {
			h.damage = &DamageError{path, 0, err}
		}
	}

	// A checkpoint may have begun, and moved the journal on, without finishing.
	for generation := h.last.Generation; generation <= h.last.Generation+1 && !h.last.Clean; generation++ {
		path := journalPath(s.dir, generation)
		if err := missingAsDamage(path, h.readGeneration(s.fs, path, generation)); isDamage(err) {
			h.damage = cmp.Or(h.damage, err)
		} else if err != nil {
			return nil, err
		}
	}
	s.revision.Store(h.revision)
	return h, nil
}

func (h *history) readGeneration(files disk.FS, path string, generation int64) error {
	file, err := files.Open(path)
	if err != nil {
		return err
	}
	defer disk.Drop(file)
	r, err := newJournalReader(file, path, generation, h.last.Salt)
	if err != nil {
		return err
	}
	err = r.read(func(e journalEntry) error {
		h.damage = cmp.Or(h.damage, h.torn) // something follows, so that block was synced
		return h.addEntry(e)
	})
	d, _ := errors.AsType[*DamageError](err)
	switch torn := errors.Is(err, errTornBlock); {
	case d != nil && !torn:
		return cmp.Or(r.readSound(d.Position+blockAlign, h.addEntry), err)
	case (err == nil || torn) && r.size < h.last.JournalBytes:
		return &DamageError{path, r.size, errShrunk}
	case torn:
		h.torn = err
		return nil
	}
	return err
}

// distrust prepares to rebuild every log from its files. No state that is left can be believed, since
// a later one may be what was lost. They still say where each log starts, and how far it must reach.
func (s *Store) distrust(h *history) error {
	for name, known := range h.states {
		if known.Removed {
			continue
		}
		state, err := s.folderState(name.String(), known.Start)
		switch {
		case err != nil:
			return err
		case state == nil: // the journal makes the folder again, or it is reported missing
			continue
		case state.Name != name:
			delete(h.states, name)
			continue
		}
		entries := h.entries[known.Stream]
		for i, e := range entries {
			fits := e.End > max(known.End, state.Synced)
			if fits {
				if fits, err = s.fillsIn(name, e); err != nil {
					return err
				}
			}
			if !fits && len(e.Data) > 0 {
				entries[i] = journalEntry{Synced: e.Synced}
			}
		}
		state.Stream, state.IndexInterval, state.Compaction.Purged = known.Stream, known.IndexInterval, known.Compaction.Purged
		state.Synced, state.unsure = max(state.Synced, known.Synced), true
		h.states[name] = state
	}
	return nil
}

// fillsIn says that an append would change no byte of its segment but those that a power cut has taken.
func (s *Store) fillsIn(name Name, e journalEntry) (bool, error) {
	file, err := s.fs.Open(segmentPath(filepath.Join(s.dir, name.String()), e.Segment, logSuffix))
	if err != nil {
		return true, unlessMissing(err)
	}
	defer disk.Drop(file)
	stored := bytes.Clone(e.Data)
	n, _ := file.ReadAt(stored, e.Position) // what cannot be read is no loss
	for i, b := range stored[:n] {
		if b != 0 && b != e.Data[i] {
			return false, nil
		}
	}
	return true, nil
}

// startAnew gives up a damaged history, once it is on record that any replica may be incomplete.
func (s *Store) startAnew(h *history) error {
	s.log.Error("the checkpoint or the journal is damaged, so every partition is being rebuilt from its files. "+
		"If power was lost, the last records before that may be missing", "error", h.damage)
	if err := s.changeIdentity(func(id *Identity) { id.Unsynced = TopicSet{All: true} }); err != nil {
		return err
	}
	if d, ok := errors.AsType[*DamageError](h.damage); ok {
		data, err := disk.ReadFile(s.fs, d.Path)
		if err == nil {
			err = s.keepStray(filepath.Base(d.Path), bytes.TrimRight(data, "\x00"))
		}
		s.report("cannot keep a copy of the damaged file", unlessMissing(err))
	}
	// Were the checkpoint lost, only this keeps the next generation apart from those in the files.
	h.last.Generation = max(h.last.Generation, time.Now().UnixMicro())
	return s.distrust(h)
}

// keepStray durably puts bytes that are being given up under stray/.
func (s *Store) keepStray(name string, data []byte) error {
	path := filepath.Join(s.dir, strayFolder, rand.Text(), name)
	err := s.fs.MkdirAll(filepath.Dir(path))
	if err == nil {
		err = s.writeFile(path, data)
	}
	for dir := path; err == nil && dir != s.dir; err = s.fs.SyncDir(dir) {
		dir = filepath.Dir(dir)
	}
	if err == nil {
		s.log.Warn("kept the damaged bytes", "file", path)
	}
	return s.check(err)
}

// reach raises a state's Synced to what its journal entries say. Without appends, that is as far as the
// log's own files were synced.
func (state *logState) reach(entries []journalEntry, appends bool) {
	for _, e := range entries {
		if isMark := len(e.Data) == 0; e.Synced > state.Synced && (appends || isMark) {
			if state.Synced, state.SyncedEpoch = e.Synced, NoEpoch; isMark {
				state.SyncedEpoch = int32(e.Position - 1)
			}
		}
	}
}
