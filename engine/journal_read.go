package engine

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/weir-mq/weir/engine/disk"
	"github.com/weir-mq/weir/internal/coder"
)

// journalReader reads one generation of the journal.
type journalReader struct {
	file       disk.File
	path       string
	size       int64
	generation int64
	salt       uint32
}

var errTornBlock = errors.New("the last block fails its check")

func newJournalReader(file disk.File, path string, generation int64, salt uint32) (*journalReader, error) {
	size, err := file.Size()
	return &journalReader{file, path, size, generation, salt}, err
}

// read calls use with each entry of the generation, in order. Their Data stays valid.
// If the generation ends in a block that is not whole, the damage wraps errTornBlock.
func (r *journalReader) read(use func(journalEntry) error) error {
	for position := int64(0); ; {
		entries, err := r.block(position)
		if entries == nil {
			return cmp.Or(r.checkEnd(position), err)
		}
		if err := eachEntry(entries, use); err != nil {
			return &DamageError{r.path, position, err}
		}
		position += aligned(int64(blockHeaderBytes + len(entries)))
	}
}

// readSound is read for what follows damage. It passes over the blocks that are not sound.
func (r *journalReader) readSound(position int64, use func(journalEntry) error) error {
	for position < r.size {
		entries, err := r.block(position)
		if err != nil && !isDamage(err) {
			return err
		}
		_ = eachEntry(entries, use) // the damage is known already
		position += aligned(int64(blockHeaderBytes + len(entries)))
	}
	return nil
}

func eachEntry(entries []byte, use func(journalEntry) error) error {
	for c := coder.Reader(entries); c.More(); {
		var entry journalEntry
		entry.codeHead(&c)
		if c.Bytes(&entry.Data); c.Err() != nil {
			return c.Err()
		}
		if err := use(entry); err != nil {
			return err
		}
	}
	return nil
}

// block returns the entries of the block at position, or nil if no block of this generation
// is there, or errTornBlock.
func (r *journalReader) block(position int64) ([]byte, error) {
	var header [blockHeaderBytes]byte
	if position+blockHeaderBytes > r.size {
		return nil, nil
	}
	if _, err := r.file.ReadAt(header[:], position); err != nil {
		return nil, err
	}
	length := int64(binary.BigEndian.Uint32(header[4:]))
	if !r.isOurs(header[:]) {
		return nil, nil
	}
	if length == 0 || position+blockHeaderBytes+length > r.size {
		return nil, &DamageError{r.path, position, errTornBlock}
	}
	entries := make([]byte, length)
	if _, err := r.file.ReadAt(entries, position+blockHeaderBytes); err != nil {
		return nil, err
	}
	crc := crc32.Update(crc32.Update(r.salt, castagnoli, header[4:]), castagnoli, entries)
	if crc != binary.BigEndian.Uint32(header[:]) {
		return nil, &DamageError{r.path, position, errTornBlock}
	}
	return entries, nil
}

func (r *journalReader) isOurs(header []byte) bool {
	return int64(binary.BigEndian.Uint64(header[8:])) == r.generation
}

// checkEnd makes sure that the generation ends at position. Each block is synced before
// the next is written, so a sound one further on proves that this one is damaged, not torn.
func (r *journalReader) checkEnd(end int64) error {
	window := make([]byte, min(bulkWindow, r.size))
	for start := end + blockAlign; start < r.size; start += bulkWindow {
		n, err := r.file.ReadAt(window, start)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		for at := 0; at+blockHeaderBytes <= n; at += blockAlign {
			if !r.isOurs(window[at:]) {
				continue
			}
			if _, err := r.block(start + int64(at)); errors.Is(err, errTornBlock) {
				continue
			} else if err != nil {
				return err
			}
			// A running broker may have written both since the reader looked.
			if entries, err := r.block(end); entries != nil || err != nil && !isDamage(err) {
				return err
			}
			return damage(r.path, end, "the block fails its check, but a later one at byte %d is sound", start+int64(at))
		}
	}
	return nil
}
