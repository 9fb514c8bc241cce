package engine

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/weir-mq/weir/engine/disk"
	"github.com/weir-mq/weir/wire/record"
)

// terms are what the next batch of a log has to meet. Its CRC covers neither its offset nor its
// leader epoch, so those are held against what else is known.
type terms struct {
	next  int64 // the offset after the batch before
	epoch int32 // of the batch before
	end   int64 // no batch reaches it

	// synced is where some batch ends, and syncedEpoch is that one's epoch if it is known.
	// What follows may be torn.
	synced      int64
	syncedEpoch int32

	// epochs, if there are any, give the epoch of each batch from start on.
	epochs epochs
	start  int64
}

func (t *terms) check(b record.Batch) error {
	base, end, epoch, synced := b.BaseOffset(), b.LastOffset()+1, b.LeaderEpoch(), t.next < t.synced
	switch {
	case base < t.next:
		return fmt.Errorf("the batch has offset %d, and %d or more is due", base, t.next)
	case end <= base, end > t.end, synced && end > t.synced:
		return fmt.Errorf("the batch has offset %d, which is too high", base)
	case len(t.epochs) > 0 && end > t.start && epoch != t.epochs.before(base+1).last(),
		len(t.epochs) == 0 && synced && epoch < t.epoch,
		synced && t.syncedEpoch != NoEpoch && (epoch > t.syncedEpoch || end == t.synced && epoch < t.syncedEpoch):
		return fmt.Errorf("the batch has leader epoch %d, which is out of place", epoch)
	}
	return nil
}

// A survey walks a segment like a scanner, but goes on after damage. The scrub, recovery, repair
// and the offline check all judge batches with it.
type survey struct {
	scanner
	terms
	distrusted int64 // the position of a batch that contradicts the one before, if not 0
}

// advance calls keep with each batch up to the first that is not sound, and says whether there is one.
func (s *survey) advance(keep func(record.Batch)) (stopped bool) {
	if s.window == nil {
		s.window = make([]byte, 0, min(bulkWindow, max(s.limit-s.position, 0)))
	}
	for s.position < s.limit {
		b := s.batch()
		if b == nil {
			return true
		}
		keep(b)
		s.next, s.epoch, s.position = b.LastOffset()+1, b.LeaderEpoch(), s.position+int64(len(b))
	}
	return false
}

// run calls keep with each sound batch, and lose with each flaw until that returns false.
func (s *survey) run(keep func(record.Batch), lose func(Flaw) bool) error {
	for s.advance(keep) {
		f := Flaw{From: s.next, To: s.end, Position: s.position}
		if b := s.resume(); b != nil {
			f.To = b.BaseOffset()
		} else if !isDamage(s.err) {
			return s.err
		} else {
			s.position = s.limit
		}
		if f.Limit, s.next = s.position, f.To; !lose(f) {
			break
		}
	}
	return nil
}

// batch returns the batch at the current position if it is sound, or else sets err.
func (s *survey) batch() record.Batch {
	header := s.header()
	if header == nil || !s.sound(s.check(header)) || !s.sound(s.confirm(header)) {
		return nil
	}
	return s.whole(header)
}

var errContradicted = errors.New("the batch's offset or leader epoch is out of step with its neighbour's")

// confirm asks the next batch about one that leaves a gap or starts an epoch. A flipped bit
// can do either, and the blame must not go to the sound batches that follow.
func (s *survey) confirm(b record.Batch) error {
	if s.position == s.distrusted && s.position > 0 {
		return errContradicted
	}
	end, after := b.LastOffset()+1, s.position+int64(b.Size())
	gap, newEpoch := b.BaseOffset() > s.next, len(s.epochs) == 0 && b.LeaderEpoch() > s.epoch
	if !gap && !newEpoch {
		return nil
	}
	next, gapless := s.peek(after), s.next+end-b.BaseOffset()
	switch {
	case next == nil:
	case gap && next.BaseOffset() == gapless:
		return errContradicted
	case end >= s.synced && s.synced < s.end && next.BaseOffset() != end:
		// The next may be torn. With its offset and its magic whole, so is the epoch between them.
	case gap && gapless < next.BaseOffset() && next.BaseOffset() < end:
		s.distrusted = after // compaction has left room for either to be the wrong one
		return errContradicted
	case newEpoch && s.epoch <= next.LeaderEpoch() && next.LeaderEpoch() < b.LeaderEpoch():
		return errContradicted
	}
	return nil
}

// peek returns the header at a position, if there is one, and leaves the window as it is.
func (s *survey) peek(position int64) record.Batch {
	var header record.Batch
	if at := position - s.windowStart; at+record.HeaderSize <= int64(len(s.window)) {
		header = s.window[at:][:record.HeaderSize]
	} else if position+record.HeaderSize <= s.limit {
		header = make([]byte, record.HeaderSize)
		_, _ = s.file.ReadAt(header, position) // the walk meets any error when it gets there
	}
	if header == nil || header.CheckHeader() != nil {
		return nil
	}
	return header
}

// resume moves on from a bad batch to the next sound one. It tries where the length points first,
// so that a batch inside a record's value is not taken for one.
func (s *survey) resume() record.Batch {
	if !isDamage(s.err) {
		return nil
	}
	from := s.position
	if header := s.header(); header != nil {
		s.position += int64(header.Size())
		if s.position == s.limit {
			return nil
		}
		if b := s.batch(); b != nil || !isDamage(s.err) {
			return b
		}
	}
	for s.position = from + 1; s.position+record.HeaderSize <= s.limit; s.position++ {
		header := record.Batch(s.read(record.HeaderSize))
		if header == nil {
			return nil
		}
		// Most bytes are no header, and an error for each would be slow.
		if header.Magic() != 2 || header.BaseOffset() < s.next || header.BaseOffset() >= s.end {
			continue
		}
		if b := s.batch(); b != nil || !isDamage(s.err) {
			return b
		}
	}
	return nil
}

// A source opens a segment's file for a survey. A missing file reads as an empty one.
type source struct {
	fs disk.FS
	// direct reads from the disk and not the cache, at the pacer's rate if there is one.
	direct bool
	pacer  *pacer
}

func (src source) with(open func(disk.FS) (disk.File, error), use func(file io.ReaderAt, size int64) error) error {
	files := src.fs
	if src.direct {
		files = directFS{files}
	}
	file, err := open(files)
	if errors.Is(err, fs.ErrNotExist) {
		return use(bytes.NewReader(nil), 0)
	} else if err != nil {
		return err
	}
	defer disk.Drop(file)
	size, err := file.Size()
	if err != nil {
		return err
	}
	return use(&pageReader{file: file, pacer: src.pacer}, size)
}

// survey checks every batch of the view, and returns the flaws.
func (v *view) survey(src source, keep func(record.Batch)) (flaws []Flaw, err error) {
	l := v.log
	l.mu.Lock()
	t := terms{next: v.Base, epoch: NoEpoch, end: v.end, synced: v.end, syncedEpoch: NoEpoch, epochs: l.epochs, start: l.start}
	l.mu.Unlock()
	err = src.with(v.openFile, func(file io.ReaderAt, _ int64) error {
		s := survey{scanner: scanner{file: file, path: v.path(), limit: v.Size}, terms: t}
		return s.run(keep, func(f Flaw) bool {
			flaws = withFlaw(flaws, f)
			return true
		})
	})
	return flaws, err
}

func ignoreBatch(record.Batch) {}
