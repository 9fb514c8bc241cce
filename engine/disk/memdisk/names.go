package memdisk

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/weir-mq/weir/engine/disk"
)

// Open implements disk.FS.
func (d *Disk) Open(path string) (disk.File, error) { return d.open(path, false) }

// OpenDirect implements disk.FS.
func (d *Disk) OpenDirect(path string) (disk.File, error) {
	file, err := d.open(path, false)
	if err == nil {
		file.BypassCache()
	}
	return file, err
}

// Create implements disk.FS.
func (d *Disk) Create(path string) (disk.File, error) { return d.open(path, true) }

func (d *Disk) open(path string, create bool) (disk.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	l, findErr := d.find(path)
	op := Op{Kind: Open, Path: path}
	if create && l.node == nil {
		op.Kind, op.Grows = Create, true
	}
	err := d.attempt(op, func() error {
		switch {
		case findErr != nil:
			return findErr
		case op.Kind == Create:
			l.node = newFile()
			d.relink(l)
		case l.node == nil:
			return syscall.ENOENT
		case l.node.names != nil:
			return syscall.EISDIR
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	d.files++
	return &file{disk: d, node: l.node, path: path}, nil
}

// MkdirAll implements disk.FS.
func (d *Disk) MkdirAll(path string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.mkdirAll(filepath.Clean(path))
}

func (d *Disk) mkdirAll(path string) error {
	if _, err := d.folder(path); !errors.Is(err, syscall.ENOENT) {
		return err
	}
	if err := d.mkdirAll(filepath.Dir(path)); err != nil {
		return err
	}
	return d.attempt(Op{Kind: Mkdir, Path: path, Grows: true}, func() error {
		l, err := d.find(path)
		if err == nil {
			d.relink(link{l.folder, l.name, newFolder()})
		}
		return err
	})
}

// List implements disk.FS.
func (d *Disk) List(path string) (names []string, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	err = d.attempt(Op{Kind: List, Path: path}, func() error {
		folder, err := d.folder(path)
		if err == nil {
			names = slices.Sorted(maps.Keys(folder.names))
		}
		return err
	})
	return names, err
}

// Rename implements disk.FS.
func (d *Disk) Rename(from, to string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.attempt(Op{Kind: Rename, Path: from}, func() error {
		source, _ := d.find(from)
		target, err := d.find(to)
		switch {
		case source.node == nil || err != nil:
			return syscall.ENOENT
		case target.node != nil && len(target.node.names) > 0:
			return syscall.ENOTEMPTY
		}
		d.relink(link{source.folder, source.name, nil}, link{target.folder, target.name, source.node})
		return nil
	})
}

// RemoveAll implements disk.FS.
func (d *Disk) RemoveAll(path string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.attempt(Op{Kind: Remove, Path: path}, func() error {
		if l, _ := d.find(path); l.node != nil {
			d.remove(l)
		}
		return nil
	})
}

func (d *Disk) remove(l link) {
	for _, name := range slices.Sorted(maps.Keys(l.node.names)) {
		d.remove(link{l.node, name, l.node.names[name]})
	}
	d.relink(link{l.folder, l.name, nil})
}

// SyncDir implements disk.FS. A rename out of the folder or into it is synced whole.
func (d *Disk) SyncDir(path string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	tried := false
	err := d.attempt(Op{Kind: SyncDir, Path: path}, func() error {
		tried = true
		folder, err := d.folder(path)
		d.unsynced = slices.DeleteFunc(d.unsynced, func(c change) bool {
			concerned := slices.ContainsFunc(c, func(l link) bool { return l.folder == folder })
			if concerned {
				c.persist()
			}
			return concerned
		})
		return err
	})
	if err != nil && !tried && !errors.Is(err, syscall.EMFILE) {
		return errors.Join(disk.ErrSync, err)
	}
	return err
}

func (c change) persist() {
	for _, l := range c {
		l.apply(l.folder.syncedNames)
	}
}
