package engine

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/weir-mq/weir/engine/disk"
	"github.com/weir-mq/weir/engine/disk/memdisk"
)

func (r *rig) list(dir string) []string {
	r.Helper()
	names, err := r.disk.List(filepath.Join(dataDir, dir))
	r.must(err)
	return names
}

// bases returns the base offsets of partition 0's files of one kind.
func (r *rig) bases(suffix string) []int64 { return segmentBases(r.list("t-0"), suffix) }

func (r *rig) segments() []int64 { return r.bases(logSuffix) }

func (r *rig) hasSegments(bases ...int64) {
	r.Helper()
	equal(r, "segments", fmt.Sprint(r.segments()), fmt.Sprint(bases))
}

// pathOf names a file of partition 0.
func pathOf(base int64, suffix string) string {
	return segmentPath(filepath.Join(dataDir, "t-0"), base, suffix)
}

// liveJournal returns the file that the store is writing.
func (r *rig) liveJournal() string { return journalPath(dataDir, r.store.journal.generation) }

func (r *rig) read(path string) []byte {
	r.Helper()
	data, err := disk.ReadFile(r.disk, path)
	r.must(err)
	return data
}

func (r *rig) strayFile(name string) []byte {
	r.Helper()
	return r.read(filepath.Join(dataDir, strayFolder, r.list(strayFolder)[0], "t-0", name))
}

// tree returns the names and the bytes of a folder's files.
func (r *rig) tree(dir string) string {
	var all strings.Builder
	for _, name := range r.list(dir) {
		if _, err := r.disk.List(filepath.Join(dataDir, dir, name)); err == nil {
			all.WriteString(name + "/" + r.tree(filepath.Join(dir, name)))
		} else {
			all.WriteString(name + ":" + string(r.read(filepath.Join(dataDir, dir, name))))
		}
	}
	return all.String()
}

func (r *rig) write(path string, data []byte) {
	r.Helper()
	r.must(r.disk.MkdirAll(filepath.Dir(path)))
	file, err := r.disk.Create(path)
	r.must(err)
	r.must(errors.Join(file.WriteAt(0, data), file.Truncate(int64(len(data))), file.Sync(), file.Close(), r.disk.SyncDir(filepath.Dir(path))))
}

func (r *rig) remove(path string) {
	r.Helper()
	r.must(errors.Join(r.disk.RemoveAll(path), r.disk.SyncDir(filepath.Dir(path))))
}

func (r *rig) flip(path string, position int) {
	r.Helper()
	r.flipBit(path, position, 0x10)
}

func (r *rig) flipBit(path string, position int, bit byte) {
	r.Helper()
	data := r.read(path)
	data[position] ^= bit
	r.write(path, data)
}

// onCopy runs a test on a copy of a stopped rig's disk.
func (r *rig) onCopy(test func()) {
	original := r.disk.Crash(memdisk.All, 0)
	r.disk = original.Crash(memdisk.All, 0)
	test()
	r.abandon()
	r.disk = original.Crash(memdisk.All, 0)
}
