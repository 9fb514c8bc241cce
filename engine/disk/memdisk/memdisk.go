// Package memdisk is a disk.FS in memory, for tests. It knows what has not been synced, so
// that it can forget it as a power cut would, and it lets a test watch and fail each operation.
//
// It promises no more than POSIX does: a file's sync says nothing of its name, and unsynced
// sectors, sizes and names reach the disk in any order. Only a rename is atomic.
//
// One lock covers a disk, and the hook is called under it. Paths are absolute.
package memdisk

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/weir-mq/weir/engine/disk"
)

// Errors with which a hook can do more than fail one operation.
var (
	// ErrDown stops the disk: this operation and all later ones fail.
	ErrDown = errors.New("the disk is down")
	// ErrSkip makes an operation do nothing, and report success.
	ErrSkip = errors.New("the operation is skipped")
)

// Kind is a kind of operation.
type Kind string

// The kinds of operation. Allocate counts as Resize, and Create as Open if the file is there.
const (
	Open    Kind = "open"
	Create  Kind = "create"
	Mkdir   Kind = "mkdir"
	List    Kind = "list"
	Rename  Kind = "rename"
	Remove  Kind = "remove"
	SyncDir Kind = "syncdir"
	Read    Kind = "read"
	Write   Kind = "write"
	Resize  Kind = "resize"
	Sync    Kind = "sync"
	Map     Kind = "map"
	SyncAll Kind = "syncall"
)

// An Op is an operation that is about to happen.
type Op struct {
	Kind  Kind
	Path  string
	Bytes int  // of a Read or Write
	Grows bool // it needs free space

	Position int64 // of a Read
	Direct   bool  // a Read that bypasses the cache
}

// A Hook lets an operation go ahead by returning nil. A Write that it fails gets half way,
// and a Sync loses the file's unsynced bytes. A SyncDir that it fails with EMFILE has not
// been tried; with anything else it is a disk.ErrSync.
type Hook func(Op) error

// A Disk is a file system in memory.
type Disk struct {
	mu          sync.Mutex
	root        *node
	unsynced    []change // to names, in order
	hook        Hook
	down        bool
	locked      map[*node]bool
	files, maps int
	capacity    int // of all files together; 0 is no limit
}

// A node is a file, or a folder if it has names.
type node struct {
	names, syncedNames map[string]*node

	data []byte
	// versions holds what the disk may have in place of data: the synced content, then the
	// content before each cut since. sizes holds the sizes that the file has had meanwhile.
	versions [][]byte
	sizes    []int
}

func newFile() *node { return &node{versions: [][]byte{nil}, sizes: []int{0}} }

func newFolder() *node { return &node{names: map[string]*node{}, syncedNames: map[string]*node{}} }

// A link gives a name in a folder to a node, or takes it away if that is nil.
type link struct {
	folder *node
	name   string
	node   *node
}

func (l link) apply(names map[string]*node) {
	if l.node == nil {
		delete(names, l.name)
	} else {
		names[l.name] = l.node
	}
}

// A change is the links that reach the disk together.
type change []link

// New returns an empty disk.
func New() *Disk { return &Disk{root: newFolder(), locked: map[*node]bool{}} }

// SetHook has hook, which may be nil, called before each operation.
func (d *Disk) SetHook(hook Hook) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hook = hook
}

// Limit leaves room for so many more bytes in all files together.
func (d *Disk) Limit(freeBytes int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.capacity = d.root.bytes() + freeBytes
}

func (d *Disk) fits(more int) bool {
	return d.capacity == 0 || more <= 0 || d.root.bytes()+more <= d.capacity
}

func (n *node) bytes() int {
	sum := len(n.data)
	for _, child := range n.names {
		sum += child.bytes()
	}
	return sum
}

// Held returns how many files are open and how many are mapped.
func (d *Disk) Held() (files, maps int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.files, d.maps
}

// attempt runs do unless the hook objects. The caller holds the lock.
func (d *Disk) attempt(op Op, do func() error) (err error) {
	if d.down {
		err = ErrDown
	} else if d.hook != nil {
		err = d.hook(op)
	}
	switch d.down = errors.Is(err, ErrDown); {
	case errors.Is(err, ErrSkip):
		return nil
	case err == nil:
		err = do()
	}
	if err != nil {
		return &fs.PathError{Op: string(op.Kind), Path: op.Path, Err: err}
	}
	return nil
}

// find returns the link at a path, whose node is nil if only the last name is missing.
func (d *Disk) find(path string) (link, error) {
	l := link{node: d.root}
	for _, name := range strings.FieldsFunc(filepath.Clean(path), func(r rune) bool { return r == '/' }) {
		if err := l.isFolder(); err != nil {
			return link{}, err
		}
		l = link{l.node, name, l.node.names[name]}
	}
	return l, nil
}

func (l link) isFolder() error {
	switch {
	case l.node == nil:
		return syscall.ENOENT
	case l.node.names == nil:
		return syscall.ENOTDIR
	}
	return nil
}

func (d *Disk) folder(path string) (*node, error) {
	l, err := d.find(path)
	if err == nil {
		err = l.isFolder()
	}
	return l.node, err
}

func (d *Disk) relink(links ...link) {
	for _, l := range links {
		l.apply(l.folder.names)
	}
	d.unsynced = append(d.unsynced, links)
}

// Lock implements disk.FS.
func (d *Disk) Lock(path string) (io.Closer, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	folder, err := d.folder(path)
	if err != nil {
		return nil, err
	}
	if d.locked[folder] {
		return nil, disk.ErrLocked
	}
	d.locked[folder] = true
	return &handle{d, func() { delete(d.locked, folder) }}, nil
}

// Space implements disk.FS.
func (d *Disk) Space(string) (totalBytes, freeBytes int64, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.capacity == 0 {
		return math.MaxInt64, math.MaxInt64, nil
	}
	return int64(d.capacity), int64(d.capacity - d.root.bytes()), nil
}

// A handle gives something back to its disk on Close.
type handle struct {
	disk    *Disk
	release func()
}

func (h *handle) Close() error {
	h.disk.mu.Lock()
	defer h.disk.mu.Unlock()
	h.release()
	return nil
}
