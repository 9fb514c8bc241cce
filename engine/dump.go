package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/weir-mq/weir/engine/disk"
)

// DumpOptions say what Dump prints, and how.
type DumpOptions struct {
	// Records adds each batch's records.
	Records bool
	// JSON prints an object a line, with the bytes of records in base64.
	JSON bool
}

// Dump prints and checks a stored file, or each stored file in a folder. It takes no lock and
// changes nothing, so a broker may be running. Damage is returned as *DamageError, after
// whatever precedes it has been printed.
func Dump(w io.Writer, path string, opts DumpOptions) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	d := newDumper(w, opts)
	if info.IsDir() {
		err = d.folder(path)
	} else {
		err = d.file(path)
	}
	return errors.Join(err, d.err)
}

// readOnlyFS opens files without asking for the right to write them.
type readOnlyFS struct{ disk.OS }

func (f readOnlyFS) Open(path string) (disk.File, error) { return f.OpenReadOnly(path) }

// A dumper prints one line for each thing in a file. It leaves the quoting to slog.
type dumper struct {
	DumpOptions
	fs  readOnlyFS
	out slog.Handler
	err error // the first failure to print
}

func newDumper(w io.Writer, opts DumpOptions) *dumper {
	format := &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		switch a.Key {
		case slog.LevelKey:
			return slog.Attr{}
		case slog.MessageKey:
			a.Key = "type"
		}
		return a
	}}
	if opts.JSON {
		return &dumper{DumpOptions: opts, out: slog.NewJSONHandler(w, format)}
	}
	return &dumper{DumpOptions: opts, out: slog.NewTextHandler(w, format)}
}

func (d *dumper) print(kind string, fields ...any) {
	if d.err == nil {
		line := slog.NewRecord(time.Time{}, slog.LevelInfo, kind, 0)
		line.Add(fields...)
		d.err = d.out.Handle(context.Background(), line)
	}
}

// printer returns the function for the kind of file that has this name, or nil.
func (d *dumper) printer(name string) func(path string) error {
	switch name {
	case identityFile:
		return d.identity
	case catalogFile:
		return d.catalog
	case partitionFile:
		return d.partition
	case checkpointFile:
		return d.checkpoint
	}
	for parity := range int64(2) {
		if name == journalPath("", parity) {
			return func(path string) error { return d.journal(path, parity) }
		}
	}
	base, suffix, named := parseSegmentName(name)
	for kind, format := range indexFormats {
		if named && suffix == format.suffix {
			return func(path string) error { return d.index(path, kind, base) }
		}
	}
	if suffix == keySuffix {
		return d.keys
	}
	if suffix == logSuffix {
		return d.segment
	}
	return nil
}

func (d *dumper) file(path string) error {
	printer := d.printer(filepath.Base(path))
	if printer == nil {
		return fmt.Errorf("%q does not have the name of a stored file", path)
	}
	d.print("file", "path", path)
	return printer(path)
}

func (d *dumper) folder(dir string) error {
	names, err := d.fs.List(dir)
	if err != nil {
		return err
	}
	var results []error
	for _, name := range names {
		if d.printer(name) == nil {
			continue
		}
		// Retention may have taken the file since it was listed.
		if err = d.file(filepath.Join(dir, name)); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		results = append(results, err)
	}
	if len(results) == 0 {
		return fmt.Errorf("%q holds no stored file", dir)
	}
	return errors.Join(results...)
}

func (d *dumper) identity(path string) error {
	data, err := disk.ReadFile(d.fs, path)
	if err != nil {
		return err
	}
	var id Identity
	if err := json.Unmarshal(data, &id); err != nil {
		return &DamageError{path, 0, err}
	}
	d.print("identity", "format", id.Format, "broker_id", id.BrokerID, "folder_id", id.FolderID, "cluster_id", id.ClusterID)
	return nil
}

func (d *dumper) catalog(path string) error {
	data, err := readSealed(d.fs, path)
	if err == nil {
		d.print("catalog", "bytes", len(data))
	}
	return err
}

func (d *dumper) partition(path string) error {
	id, err := readTopicID(d.fs, filepath.Dir(path))
	if errors.Is(err, errNoTopicID) {
		return &DamageError{path, 0, err}
	} else if err == nil {
		d.print("partition", "topic_id", id)
	}
	return err
}

func (d *dumper) checkpoint(path string) error {
	p, err := readCheckpoint(d.fs, path)
	if err != nil {
		return err
	}
	d.print("checkpoint", "generation", p.Generation, "clean", p.Clean, "logs", len(p.States))
	for _, state := range p.States {
		if err := d.state(state); err != nil {
			return &DamageError{path, 0, err}
		}
	}
	return nil
}

// journal prints what a recovery would read. The checkpoint beside the file says what that is.
func (d *dumper) journal(path string, parity int64) error {
	checkpointPath := filepath.Join(filepath.Dir(path), checkpointFile)
	p, err := readCheckpoint(d.fs, checkpointPath)
	if err != nil {
		return fmt.Errorf("a journal cannot be read without its checkpoint: %w", err)
	}
	file, err := d.fs.Open(path)
	if err != nil {
		return err
	}
	defer disk.Drop(file)
	generation := p.Generation + (p.Generation+parity)%2
	d.print("journal", "generation", generation)
	r, err := newJournalReader(file, path, generation, p.Salt)
	if err == nil {
		err = r.read(d.journalEntry)
	}
	if torn, ok := errors.AsType[*DamageError](err); ok && errors.Is(err, errTornBlock) {
		d.print("torn", "position", torn.Position) // by a crash, or still being written
		return nil
	}
	if now, _ := readCheckpoint(d.fs, checkpointPath); now != nil && now.Generation > generation {
		return nil // a running broker has freed the file meanwhile, and may be overwriting it
	}
	return err
}

func (d *dumper) journalEntry(e journalEntry) error {
	switch {
	case e.Stream == 0:
		return d.state(e.Data)
	case len(e.Data) == 0:
		d.print("mark", "stream", e.Stream, "synced", e.Synced)
		return nil
	}
	d.print("append", "stream", e.Stream, "segment", e.Segment, "position", e.Position, "end", e.End, "synced", e.Synced)
	return d.journaledBatches(e.Position, e.Data)
}

func (d *dumper) state(data []byte) error {
	s, err := decodeState(data)
	if err != nil {
		return err
	}
	d.print("log", "topic", s.Topic, "partition", s.Partition, "topic_id", s.TopicID, "revision", s.Revision,
		"stream", s.Stream, "removed", s.Removed, "start", s.Start, "end", s.End, "synced", s.Synced, "committed", s.Committed,
		"clean_end", s.Compaction.CleanEnd, "purged", s.Compaction.Purged)
	for _, seg := range s.Segments {
		d.print("segment", "base", seg.Base, "bytes", seg.Size, "max_timestamp", seg.MaxTimestamp,
			"index_bytes", seg.Indexes[offsetIndex].Bytes, "time_index_bytes", seg.Indexes[timeIndex].Bytes)
		for _, f := range seg.Flaws {
			d.print("flaw", "first_offset", f.From, "last_offset", f.To-1, "position", f.Position, "bytes", f.Limit-f.Position)
		}
	}
	for _, e := range s.Epochs {
		d.print("epoch", "leader_epoch", e.Epoch, "offset", e.Offset)
	}
	for _, p := range s.Producers {
		d.print("producer", "id", p.ID, "epoch", p.Epoch, "next_sequence", p.NextSequence, "last_write_ms", p.LastWriteMs)
	}
	for _, t := range s.Open {
		d.print("transaction", "producer_id", t.ProducerID, "epoch", t.Epoch, "first_offset", t.FirstOffset)
	}
	return nil
}
