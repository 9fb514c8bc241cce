package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/weir-mq/weir/engine/disk"
	"github.com/weir-mq/weir/wire/record"
)

// A Loss is records that a repair has given up.
type Loss struct {
	Partition   string `json:"partition"`
	FirstOffset int64  `json:"first_offset"`
	LastOffset  int64  `json:"last_offset"`
}

// Repair makes a stopped broker's folder whole at the price of its damaged records, whose offsets stay
// unused and whose bytes are kept under stray/. It covers the partitions that are named by their
// folders, or else all. If it is interrupted, it can be run again.
func Repair(options Options, partitions []string) (losses []Loss, err error) {
	options.BrokerID, options.repair = AnyBroker, true
	options.Settings.Disk.ScrubInterval = 0
	if err := refuseBlindRepair(options, partitions); err != nil {
		return nil, err
	}
	s, err := Open(options)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if len(partitions) == 0 {
		partitions = slices.Sorted(maps.Keys(s.folders))
	}
	for _, name := range partitions {
		if s.folders[name] == nil {
			return nil, fmt.Errorf("data folder %s has no partition %q: name one as its folder is named, such as orders-0", s.dir, name)
		}
	}
	for _, name := range partitions {
		lost, err := s.folders[name].repair()
		if losses = append(losses, lost...); err != nil {
			return losses, fmt.Errorf("cannot repair %s: %w", name, err)
		}
	}
	return losses, nil
}

// refuseBlindRepair keeps a repair from giving up records that another broker has. The replica would
// pass for a whole one, and never be copied afresh.
func refuseBlindRepair(options Options, partitions []string) error {
	s, err := inspect(options)
	if err != nil {
		return err
	}
	if s.identity.Shared && len(partitions) == 0 {
		err = fmt.Errorf("data folder %s belongs to a cluster, which heals a partition that has a good copy: start the broker, or name the partitions that have none", s.dir)
	}
	return errors.Join(err, s.release())
}

func (l *Log) repair() (losses []Loss, err error) {
	src := source{fs: l.store.fs, direct: true}
	if err := l.reopen(); err != nil {
		return nil, err
	}
	for _, v := range l.views() {
		flaws, err := v.survey(src, ignoreBatch)
		if err != nil {
			return losses, err
		}
		if v.setFlaws(flaws); len(flaws) == 0 {
			if err := v.scrubFiles(src); err != nil {
				return losses, err
			}
			continue
		}
		if err := v.excise(src); err != nil {
			return losses, err
		}
		for _, f := range flaws {
			if f.From < f.To {
				losses = append(losses, Loss{l.name.String(), f.From, f.To - 1})
			}
		}
	}
	return losses, nil
}

// reopen makes what was salvaged of a Damaged log its state, flaws and all.
func (l *Log) reopen() error {
	if !l.Damaged() {
		return nil
	}
	if l.foreign {
		if err := l.rewriteFolder(); err != nil {
			return err
		}
	}
	l.mu.Lock()
	l.ledger.holds = slices.DeleteFunc(l.ledger.holds, func(h hold) bool {
		if h.MarkerEnd == math.MaxInt64 {
			l.store.log.Warn("a transaction may have lost its marker, and would then end as its producer's next one does", "partition", l.name, "first_offset", h.FirstOffset)
		}
		return h.MarkerEnd == math.MaxInt64
	})
	l.err, l.broken, l.foreign, l.dirty, l.folderDirty = nil, false, false, true, true
	// The journal's entries for the old state may reach further than this one.
	l.stream = l.store.nextRevision()
	active := l.active()
	l.mu.Unlock()
	return l.maintain(func() error {
		if active != nil {
			// This cuts a torn tail, or stands zeros in for what is missing.
			file, err := l.store.fs.Create(active.path())
			if err != nil {
				return err
			}
			defer disk.Drop(file)
			if err := errors.Join(file.Truncate(active.Size), file.Sync()); err != nil {
				return err
			}
		}
		return l.save(l.lacks)
	})
}

// excise replaces a segment with one that lacks its flaws, the way that compaction would.
func (v *view) excise(src source) (err error) {
	l := v.log
	l.mu.Lock()
	l.wantRoll = l.active().Base == v.Base
	d := &draft{segment: v.blank(), log: l, indexInterval: l.indexInterval, nowMs: time.Now().UnixMilli()}
	epochs := l.epochs
	l.mu.Unlock()
	if err := errors.Join(v.keepFlaws(src), l.rollIfWanted()); err != nil {
		return err
	}
	*v, _ = l.viewOf(v.Base) // the roll has changed its indexes
	aborts, err := v.entries(abortIndex)
	if errors.Is(err, errBadIndex) {
		l.store.log.Warn("the list of aborted transactions is lost too, so one whose marker is damaged counts as committed", "file", v.path())
	} else if err != nil {
		return err
	}

	d.file, d.Flaws, d.Revision = new(slot[disk.File]), nil, l.store.nextRevision()
	if d.out, err = l.store.fs.Create(d.draftPath()); err != nil {
		return err
	}
	defer d.close()
	g, flaws, err := newLedger(v.Open), v.Flaws, nil
	add := func(b record.Batch) {
		if a, ok := g.skim(b); ok {
			d.noteAbort(a)
		}
		err = cmp.Or(err, d.add(b))
	}
	fillUpTo := func(offset int64) {
		for ; len(flaws) > 0 && flaws[0].To <= offset; flaws = flaws[1:] {
			for _, b := range standIns(flaws[0], epochs, aborts, g.open) {
				add(b)
			}
		}
	}
	_, surveyErr := v.survey(src, func(b record.Batch) {
		if fillUpTo(b.BaseOffset()); len(flaws) == 0 || b.BaseOffset() < flaws[0].From {
			add(b)
		}
	})
	if fillUpTo(v.end); err != nil || surveyErr != nil {
		return cmp.Or(err, surveyErr)
	}
	if len(aborts) > 0 { // it also has the transactions that began in a flaw
		d.indexes[abortIndex].tail, d.AbortEnd = aborts, v.AbortEnd
	}
	return d.swap([]view{*v}, func(*compactionState) {})
}

func (l *Log) rollIfWanted() error {
	l.mu.Lock()
	wanted := l.wantRoll
	l.mu.Unlock()
	if !wanted {
		return nil
	}
	if err := l.Prepare(); err != nil {
		return err
	}
	return l.maintain(l.flush)
}

// standIns returns the batches that take a flaw's place: each abort marker that the index knows of,
// and an empty batch wherever a leader epoch starts and at the end, so that readers cross the gap.
func standIns(f Flaw, epochs epochs, aborts []byte, open []openTransaction) (batches []record.Batch) {
	byOffset := map[int64]record.Batch{f.To - 1: nil}
	for _, e := range epochs {
		byOffset[e.Offset] = nil
	}
	for e := range slices.Chunk(aborts, indexFormats[abortIndex].entryBytes) {
		a := indexEntry(e).abort()
		marker := record.Marker{ProducerID: a.ProducerID}
		if i := slices.IndexFunc(open, func(t openTransaction) bool { return t.ProducerID == a.ProducerID }); i >= 0 {
			marker.ProducerEpoch = open[i].Epoch
		}
		if f.From <= a.marker && a.marker < f.To {
			byOffset[a.marker] = marker.Batch(noTimestamp)
		}
	}
	for _, offset := range slices.Sorted(maps.Keys(byOffset)) {
		if b := byOffset[offset]; f.From <= offset && offset < f.To {
			if b == nil {
				b = record.Build(record.BuildOptions{}, record.Record{}).Placeholder()
			}
			b.SetBaseOffset(offset)
			b.SetLeaderEpoch(epochs.before(offset + 1).last())
			batches = append(batches, b)
		}
	}
	return batches
}

// keepFlaws copies the damaged bytes to stray/, each stretch named for its place.
func (v *view) keepFlaws(src source) error {
	return src.with(v.openFile, func(file io.ReaderAt, size int64) error {
		for _, f := range v.Flaws {
			data, err := io.ReadAll(io.NewSectionReader(file, f.Position, max(min(f.Limit, size)-f.Position, 0)))
			if err == nil && len(data) > 0 {
				name := fmt.Sprintf("%s.%d", filepath.Base(v.path()), f.Position)
				err = v.log.store.keepStray(filepath.Join(v.log.name.String(), name), data)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
