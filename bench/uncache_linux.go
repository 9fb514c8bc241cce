package bench

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// uncache takes a file out of the page cache.
func uncache(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())
}
