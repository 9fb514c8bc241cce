package engine

import (
	"bytes"
	"fmt"

	"github.com/weir-mq/weir/engine/disk"
)

func (d *dumper) keys(path string) error {
	data, err := disk.ReadFile(d.fs, path)
	if err == nil {
		err = d.keyRuns(path, data)
	}
	if err == nil {
		return nil
	}
	// A running broker may have been in the middle of the last run.
	if now, againErr := disk.ReadFile(d.fs, path); againErr == nil && !bytes.Equal(now, data) {
		return nil
	}
	return err
}

func (d *dumper) keyRuns(path string, data []byte) error {
	runs := readRuns(bytes.NewReader(data), int64(len(data)))
	for _, r := range runs {
		d.print("run", "position", r.From, "bytes", r.Limit-r.From, "end", r.End, "revision", r.Revision, "entries", r.Entries)
		for i := range r.blocks() {
			block := r.block(data, i)
			if block == nil {
				return damage(path, r.blockAt(i), "the block does not match its checksum")
			}
			for j := 0; j < keyBlockEntries && block.entry(j) != padding; j++ {
				d.print("entry", "hash", fmt.Sprintf("%08x", block.entry(j).hash()), "position", block.entry(j).position())
			}
		}
	}
	if end := runsEnd(runs); end < int64(len(data)) {
		return damage(path, end, "no whole run starts here")
	}
	return nil
}
