package memdisk

import (
	"errors"

	"github.com/weir-mq/weir/engine/disk"
)

type volume struct{ handle }

// OpenVolume implements disk.FS. The whole disk is one volume.
func (d *Disk) OpenVolume(string) (disk.Volume, error) { return &volume{handle{d, func() {}}}, nil }

// Sync loses every file's unsynced bytes if a hook fails it.
func (v *volume) Sync() error {
	d := v.disk
	d.mu.Lock()
	defer d.mu.Unlock()
	err := d.attempt(Op{Kind: SyncAll, Path: "/"}, func() error {
		for _, c := range d.unsynced {
			c.persist()
		}
		d.unsynced = nil
		d.root.eachFile((*node).persist)
		return nil
	})
	if err == nil {
		return nil
	}
	if !d.down {
		d.root.eachFile((*node).loseUnsynced)
	}
	return errors.Join(disk.ErrSync, err)
}

func (n *node) eachFile(visit func(*node)) {
	if n.names == nil {
		visit(n)
	}
	for _, child := range n.names {
		child.eachFile(visit)
	}
}
