package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"

	"github.com/weir-mq/weir/engine/disk"
)

// inspect locks a data folder and reads whose it is. It changes nothing, and its caller must release the store.
func inspect(options Options) (*Store, error) {
	s, err := newStore(options)
	if err != nil {
		return nil, err
	}
	if names, err := s.fs.List(s.dir); err != nil || !slices.Contains(names, identityFile) {
		return nil, cmp.Or(err, s.notADataFolder())
	}
	if s.lock, err = s.fs.Lock(s.dir); errors.Is(err, disk.ErrLocked) {
		return nil, fmt.Errorf("data folder %s is in use: stop its broker first", s.dir)
	} else if err == nil {
		err = s.readIdentity(AnyBroker)
	}
	if err != nil {
		return nil, errors.Join(err, s.release())
	}
	return s, nil
}

// Verify is the scrub for a stopped broker. It checks a data folder, or one partition's folder in it,
// against the checkpoint and the journal, and prints each flaw with its offsets. It changes nothing, and
// returns an error if anything is damaged.
func Verify(w io.Writer, path string, opts DumpOptions) error {
	return verify(readOnlyFS{}, w, path, opts)
}

func verify(files disk.FS, w io.Writer, path string, opts DumpOptions) error {
	dir, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	only := ""
	if names, _ := files.List(dir); !slices.Contains(names, identityFile) { // inspect reports what cannot be listed
		if _, _, ok := parseFolderName(filepath.Base(dir)); ok {
			dir, only = filepath.Split(dir)
		}
	}
	options := Options{Dir: dir, FS: files, Logger: slog.New(slog.DiscardHandler)}
	options.Settings.MaxProducersPerPartition = 1 << 10 // they are of no use here
	s, err := inspect(options)
	if err != nil {
		return err
	}
	v := verifier{dumper: newDumper(w, opts)}
	err = v.store(s, only)
	if err == nil && v.damaged > 0 {
		err = fmt.Errorf("%s is damaged in %d places", path, v.damaged)
		if v.damaged == 1 {
			err = fmt.Errorf("%s is damaged in one place", path)
		}
	}
	return errors.Join(err, v.err, s.release())
}

type verifier struct {
	*dumper
	damaged int
	clean   bool // the broker was stopped, and did not crash
}

func (v *verifier) store(s *Store, only string) error {
	h, err := s.readHistory()
	if err == nil && h.damage != nil {
		v.found(h.damage)
		err = s.distrust(h)
	}
	if err == nil {
		_, err = s.listLogs(h)
	}
	if err != nil {
		return err
	}
	if only != "" && s.folders[only] == nil {
		return fmt.Errorf("data folder %s has no partition %q", s.dir, only)
	}
	v.clean = h.last.Clean
	var partitions, bytes int64
	for _, folder := range slices.Sorted(maps.Keys(s.folders)) {
		if l := s.folders[folder]; only == "" || only == folder {
			state := h.states[l.name]
			// Appends that only the journal has are not missing: recovery writes them back.
			state.reach(h.entries[state.Stream], false)
			if err := v.log(l, state); err != nil {
				return err
			}
			partitions, bytes = partitions+1, bytes+l.Size()
		}
	}
	v.print("verified", "partitions", partitions, "bytes", bytes, "damaged", v.damaged)
	return nil
}

func (v *verifier) log(l *Log, state *logState) error {
	if len(state.Segments) > 0 {
		if err := l.checkFolder(); isDamage(err) {
			v.found(err)
		} else if err != nil {
			return err
		}
	}
	if err := l.salvage(state, true); err != nil {
		return err
	}
	for _, view := range l.views() {
		for _, f := range view.Flaws {
			v.found(f.in(view.path()))
		}
		paths, err := view.badIndexes(source{fs: l.store.fs, direct: true})
		if err != nil {
			return err
		}
		for _, path := range paths {
			if v.clean {
				v.found(&DamageError{path, 0, errBadIndex})
			} else { // a crash can leave one half rewritten
				v.print("stale", "path", path)
			}
		}
	}
	return nil
}

func (v *verifier) found(err error) {
	d, _ := errors.AsType[*DamageError](err)
	v.damaged++
	if f, ok := errors.AsType[Flaw](err); ok {
		v.print("damage", "path", d.Path, "position", d.Position, "bytes", f.Limit-f.Position, "first_offset", f.From, "last_offset", f.To-1)
	} else {
		v.print("damage", "path", d.Path, "position", d.Position, "cause", d.Cause.Error())
	}
}
