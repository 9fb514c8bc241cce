package floor

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// The journal has two halves, so that one fills while the files behind the other are synced.
	halfBytes = 64 << 20
	pageBytes = 4096
)

// A group is what came during one sync.
type group struct {
	bytes   []byte // page-aligned, for the journal
	answers []byte
	to      []addressee
}

type addressee struct{ fd, bytes int }

// A syncer is the group commit.
type syncer struct {
	way      Syncing
	journal  int
	position int64
	freed    chan error // the other half can be used again
	wake     chan struct{}

	mu      sync.Mutex
	filling group
	syncing group
}

func newSyncer(o Options) (s *syncer, err error) {
	s = &syncer{way: o.Syncing, freed: make(chan error, 1), wake: make(chan struct{}, 1)}
	s.freed <- nil
	if s.journal, err = open(o.Dir, "journal", unix.O_DIRECT|unix.O_DSYNC); err != nil || s.way != Journal {
		return s, err
	}
	memory, err := unix.Mmap(-1, 0, 2*halfBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	s.filling.bytes, s.syncing.bytes = memory[:0:halfBytes], memory[halfBytes:halfBytes]
	// A write over blocks that have been written changes no metadata.
	_, err = unix.Pwrite(s.journal, memory, 0)
	return s, errors.Join(err, unix.Syncfs(s.journal))
}

// add has the bytes, which are in their files, made durable by the next sync.
func (s *syncer) add(bytes []byte) {
	if s.way == Journal {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.filling.bytes = append(s.filling.bytes, bytes...)
	}
}

// answer has the answers sent after the next sync.
func (s *syncer) answer(fd int, answers []byte) {
	s.mu.Lock()
	s.filling.answers = append(s.filling.answers, answers...)
	s.filling.to = append(s.filling.to, addressee{fd, len(answers)})
	s.mu.Unlock()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *syncer) run() error {
	for g := &s.syncing; ; {
		<-s.wake
		s.mu.Lock()
		s.filling, *g = group{g.bytes[:0], g.answers[:0], g.to[:0]}, s.filling
		s.mu.Unlock()
		if err := s.sync(g); err != nil {
			return err
		}
		rest := g.answers
		for _, to := range g.to {
			if err := send(to.fd, rest[:to.bytes], 0); err != nil {
				return err
			}
			rest = rest[to.bytes:]
		}
	}
}

func (s *syncer) sync(g *group) error {
	if s.way == Files && len(g.to) > 0 {
		return s.syncFiles()
	}
	size := int64(len(g.bytes)+pageBytes-1) / pageBytes * pageBytes
	if size == 0 {
		return nil
	}
	if size > halfBytes {
		return errors.New("more is in flight than the journal holds")
	}
	if s.position%halfBytes+size >= halfBytes {
		if err := <-s.freed; err != nil {
			return err
		}
		go func() { s.freed <- s.syncFiles() }()
		s.position = (s.position/halfBytes + 1) % 2 * halfBytes
	}
	_, err := unix.Pwrite(s.journal, g.bytes[:size], s.position)
	s.position += size
	return os.NewSyscallError("write", err)
}

func (s *syncer) syncFiles() error { return os.NewSyscallError("syncfs", unix.Syncfs(s.journal)) }
