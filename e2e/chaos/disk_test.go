//go:build e2e && linux

package chaos

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	imageSize = "4G" // sparse

	ext4Shutdown   = 0x8004587D // EXT4_IOC_SHUTDOWN
	ext4NoLogFlush = 2          // write neither data nor the journal
)

// A disk is an ext4 file system on a drive with a volatile cache. The drive is a loop device whose
// image lies on a second ext4: a write to it stays in that one's page cache until the drive is flushed.
// Without this layer, a direct write that was never synced would outlast a power cut.
type disk struct{ drive, files volume }

// A volume is an ext4 image, and the folder that it is mounted at.
type volume struct{ image, dir string }

func newDisk(dir string) (disk, error) {
	d := disk{drive: volume{dir + ".img", dir + ".drive"}}
	d.files = volume{filepath.Join(d.drive.dir, "data.img"), dir}
	for _, v := range []volume{d.drive, d.files} {
		if err := v.create(); err != nil {
			return d, err
		}
	}
	return d, nil
}

// cutPower stops all writing. What was not synced is gone when the disk is next mounted.
func (d disk) cutPower() error { return errors.Join(d.drive.shutDown(), d.files.shutDown()) }
func (d disk) mount() error    { return errors.Join(d.drive.mount(), d.files.mount()) }

func (d disk) unmount() error {
	if err := d.files.unmount(); err != nil {
		return err
	}
	return d.drive.unmount()
}

func (v volume) create() error {
	if err := os.Mkdir(v.dir, 0o700); err != nil {
		return err
	}
	// Tables that are made lazily are never made here, which keeps the image small.
	if err := run("mkfs.ext4", "-q", "-E", "lazy_itable_init=1,lazy_journal_init=1", v.image, imageSize); err != nil {
		return err
	}
	return v.mount()
}

func (v volume) mount() error { return run("mount", "-o", "loop,noinit_itable", v.image, v.dir) }

// unmount is patient, since the kernel lets go of a loop device's image a moment after its last user.
func (v volume) unmount() error {
	return await(context.Background(), v.dir+" is unmounted", func(context.Context) error { return unix.Unmount(v.dir, 0) })
}

func (v volume) shutDown() error {
	dir, err := os.Open(v.dir)
	if err != nil {
		return err
	}
	// On any other file system than the image's, this call would take the machine down.
	var ours, parents unix.Stat_t
	err = errors.Join(unix.Fstat(int(dir.Fd()), &ours), unix.Fstatat(int(dir.Fd()), "..", &parents, 0))
	if err == nil && ours.Dev == parents.Dev {
		err = errors.New("no image is mounted at " + v.dir)
	}
	if err == nil {
		err = unix.IoctlSetPointerInt(int(dir.Fd()), ext4Shutdown, ext4NoLogFlush)
	}
	return errors.Join(err, dir.Close())
}
