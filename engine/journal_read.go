package engine

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/weir-mq/weir/engine/disk"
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

// readJournal calls use with each entry of a generation, in order. Their Data stays valid.
// If the generation ends in a block that is not whole, the damage wraps errTornBlock.
func readJournal(file disk.File, path string, generation int64, salt uint32, use func(journalEntry) error) error {
	size, err := file.Size()
	if err != nil {
		return err
	}
	r := journalReader{file, path, size, generation, salt}
	for position := int64(0); ; {
		entries, err := r.block(position)
		if entries == nil {
			return cmp.Or(r.checkEnd(position), err)
		}
		for c := decoder(entries); len(c.data) > 0; {
			var entry journalEntry
			entry.codeHead(c)
			c.bytes(&entry.Data)
			if c.err == nil {
				c.err = use(entry)
			}
			if c.err != nil {
				return &DamageError{path, position, c.err}
			}
		}
		position += aligned(int64(blockHeaderBytes + len(entries)))
	}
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
