package engine

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/weir-mq/weir/engine/disk/memdisk"
)

// A recorder keeps what a disk was asked to do, and what a store logged.
type recorder struct {
	mu   sync.Mutex
	ops  []memdisk.Op
	text strings.Builder
}

func (r *recorder) hook(op memdisk.Op) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ops = append(r.ops, op)
	return nil
}

func (r *recorder) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.text.Write(p)
}

func (r *recorder) logged(text string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Contains(r.text.String(), text)
}

func (r *recorder) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ops = nil
	r.text.Reset()
}

// count sums up the operations of a kind on the paths that contain part.
func (r *recorder) count(kind memdisk.Kind, part string) (ops, bytes int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, op := range r.ops {
		if op.Kind == kind && strings.Contains(op.Path, part) {
			ops, bytes = ops+1, bytes+op.Bytes
		}
	}
	return ops, bytes
}

// A fault strikes one operation: the one that so many others of its kinds precede.
type fault struct {
	kinds  []memdisk.Kind
	err    error
	after  int
	victim memdisk.Op
	struck atomic.Bool
}

func (f *fault) hook(op memdisk.Op) error {
	if !slices.Contains(f.kinds, op.Kind) {
		return nil
	}
	if f.after--; f.after != -1 {
		return nil
	}
	f.victim = op
	f.struck.Store(true)
	return f.err
}

// changes are the kinds of operation that change a disk.
var changes = []memdisk.Kind{
	memdisk.Create, memdisk.Mkdir, memdisk.Rename, memdisk.Remove, memdisk.SyncDir, memdisk.Write, memdisk.Resize, memdisk.Sync,
	memdisk.SyncAll,
}

func fullDisk(op memdisk.Op) error {
	if op.Grows {
		return syscall.ENOSPC
	}
	return nil
}
