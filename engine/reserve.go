package engine

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/weir-mq/weir/engine/disk"
)

const (
	reserveFile = "reserve"
	// firstLoanBytes is what a write is first given of the reserve. Each further try gets twice as
	// much, so that little is laid open to other programs that are filling the disk.
	firstLoanBytes = 256 << 10
)

// The reserve is a file that holds nothing but space. What a store must write to start, to stop or
// to free space borrows from it when the disk is full, and no record is taken until it is whole again.
type reserve struct {
	mu              sync.Mutex
	short           atomic.Bool
	checkpointBytes atomic.Int64 // a new checkpoint needs as much beside the old one
}

// WithReserve runs a write that has to succeed on a full disk too. It runs it again with more
// space for as long as it fails for want of that, and there is any. Calls must not be nested.
func (s *Store) WithReserve(write func() error) error {
	err := write()
	if !disk.IsFull(err) || errors.Is(err, disk.ErrSync) {
		return err
	}
	s.reserve.mu.Lock()
	defer s.reserve.mu.Unlock()
	s.reserve.short.Store(true)
	for loan := int64(firstLoanBytes); disk.IsFull(err) && !errors.Is(err, disk.ErrSync) && s.lend(loan); loan *= 2 {
		err = write()
	}
	_ = s.refill() // the next append tries again, and is told why not
	return err
}

// lend frees up to so many bytes of the reserve, and says whether it had any.
func (s *Store) lend(bytes int64) bool {
	file, err := s.fs.Open(filepath.Join(s.dir, reserveFile))
	if err != nil {
		return false
	}
	defer disk.Drop(file)
	size, err := file.Size()
	// A file system may not give blocks out again before their release is on the disk.
	return err == nil && size > 0 && file.Truncate(max(size-bytes, 0)) == nil && s.check(file.Sync()) == nil
}

// restoreReserve makes the reserve whole if it has been borrowed from.
func (s *Store) restoreReserve() error {
	if !s.reserve.short.Load() {
		return nil
	}
	s.reserve.mu.Lock()
	defer s.reserve.mu.Unlock()
	return s.refill()
}

// growReserve keeps up with a checkpoint of the given size, as far as there is space.
func (s *Store) growReserve(checkpointBytes int64) {
	if before := s.reserve.checkpointBytes.Load(); checkpointBytes > before {
		s.reserve.checkpointBytes.Store(checkpointBytes + checkpointBytes/4)
		s.reserve.mu.Lock()
		defer s.reserve.mu.Unlock()
		if err := s.refill(); err != nil {
			s.log.Warn("taking no records until there is space", "error", err)
		}
	}
}

// refill grows the reserve to its size. The caller holds its lock.
func (s *Store) refill() (err error) {
	if bytes := s.settings.Disk.ReserveBytes; bytes > 0 {
		err = s.check(s.allocateReserve(aligned(bytes + s.reserve.checkpointBytes.Load())))
	}
	if s.reserve.short.Store(err != nil); err != nil {
		return fmt.Errorf("the space that is left is kept for metadata: %w", err)
	}
	return nil
}

func (s *Store) allocateReserve(bytes int64) error {
	file, err := s.fs.Create(filepath.Join(s.dir, reserveFile))
	if err != nil {
		return err
	}
	defer disk.Drop(file)
	size, err := file.Size()
	if err == nil {
		err = file.Allocate(bytes) // whatever its size, since a copy of the folder may have made it sparse
	}
	if err == nil && size < bytes {
		err = errors.Join(file.Sync(), s.fs.SyncDir(s.dir))
	}
	return err
}
