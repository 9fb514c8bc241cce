package engine

import (
	"cmp"
	"errors"
	"io"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/weir-mq/weir/engine/disk"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/latency"
)

// sweepInterval is how long an unused file or map stays open, to within a factor of two.
const sweepInterval = 30 * time.Second

// Options say where and how a store keeps its logs.
type Options struct {
	Dir      string
	BrokerID int32
	// Settings must have MaxOpenFiles worked out.
	Settings config.Storage
	Logger   *slog.Logger
	// FS is the real file system if nil.
	FS disk.FS

	// eagerVolume has the volume synced for however few logs, so that tests can sweep that.
	eagerVolume bool
	// repair lets a single node's folder be opened without its checkpoint or journal.
	repair bool
}

// A Store is the logs in one data folder, with the journal and the caches that they share.
type Store struct {
	dir      string
	fs       disk.FS
	settings config.Storage
	log      *slog.Logger
	lock     io.Closer

	volume      disk.Volume // nil if it cannot be synced as a whole
	eagerVolume bool

	journal    *journal
	files      cache[disk.File]
	maps       cache[disk.Mapping]
	syncSlots  chan struct{}
	writeBacks chan writeBack
	suspects   chan suspect
	reserve    reserve
	revision   atomic.Int64
	syncs      latency.Histogram

	cleanMu sync.Mutex // lets one compaction run at a time

	indexer      indexer
	searchSlots  *semaphore.Weighted
	searchShare  *rate.Limiter
	spare        spareTime
	lastAppendMs atomic.Int64

	checkpointMu           sync.Mutex
	checkpointedGeneration int64
	checkpointedRevision   int64
	checkpointWanted       chan struct{}
	uncheckpointedBytes    atomic.Int64

	failedWith atomic.Pointer[error]
	failed     chan error
	closed     atomic.Bool
	stop       chan struct{}
	workersMu  sync.RWMutex // orders the start of a worker with Close
	workers    sync.WaitGroup

	identityMu sync.Mutex  // held while the identity file is rewritten
	began      atomic.Bool // BeginRun has succeeded

	// foldersMu is held while a partition's folder is made or moved.
	foldersMu sync.Mutex
	folders   map[string]*Log // whose each folder is

	mu       sync.Mutex
	identity Identity
	logs     map[Name]*Log
}

func newStore(options Options) (*Store, error) {
	dir, err := filepath.Abs(options.Dir)
	if err != nil {
		return nil, err
	}
	s := &Store{
		dir:              dir,
		settings:         options.Settings,
		log:              options.Logger,
		eagerVolume:      options.eagerVolume,
		syncSlots:        make(chan struct{}, options.Settings.SyncWorkers),
		writeBacks:       make(chan writeBack, maxWriteBacks),
		suspects:         make(chan suspect, maxSuspects),
		checkpointWanted: make(chan struct{}, 1),
		failed:           make(chan error, 1),
		stop:             make(chan struct{}),
		logs:             map[Name]*Log{},
		folders:          map[string]*Log{},
		searchSlots:      semaphore.NewWeighted(int64(max(config.Cores()/4, 1))),
		searchShare:      newShare(options.Settings.Search.Percent),
		spare:            spareTime{supplies: sync.OnceValue(systemSupplies)},
	}
	s.indexer = indexer{store: s, share: newShare(s.settings.Search.IndexPercent), runEntries: maxRunEntries, leastBytes: leastRunBytes}
	// A quarter of the descriptors is left for files that were evicted while in use.
	s.files.limit, s.maps.limit = max(s.settings.MaxOpenFiles*3/4, 1), s.settings.MaxMaps
	s.fs = guardedFS{cmp.Or[disk.FS](options.FS, disk.OS{}), s}
	return s, nil
}

// Open locks a data folder, sets it up if it is new, and recovers its logs.
func Open(options Options) (*Store, error) {
	s, err := newStore(options)
	if err != nil {
		return nil, err
	}
	if err = s.claim(options.BrokerID); err == nil {
		err = s.recover(options.repair)
	}
	if err != nil {
		return nil, errors.Join(err, s.release())
	}

	go s.journal.run()
	s.background(s.writeBackLoop)
	s.every(s.settings.CheckpointInterval, s.checkpointWanted, "cannot make a checkpoint", s.Checkpoint)
	s.every(s.settings.RetentionCheckInterval, nil, "cannot apply retention", func() error {
		return s.Retain(time.Now().UnixMilli())
	})
	if s.settings.Cleaner.Enable {
		s.startCleaner()
	}
	s.every(sweepInterval, nil, "", func() error {
		s.sweep()
		_ = s.restoreReserve() // an append is told why not
		return nil
	})
	s.background(s.checkSuspects)
	if s.settings.Disk.ScrubInterval > 0 {
		s.startScrub()
	}
	if interval := s.settings.Disk.CheckInterval; interval > 0 {
		s.every(interval, nil, "cannot check the data folder", s.checkFolder)
	}
	return s, nil
}

// Close makes everything durable and unlocks the folder. No call on a log may be under way.
func (s *Store) Close() error {
	s.workersMu.Lock()
	wasClosed := s.closed.Swap(true)
	s.workersMu.Unlock()
	if wasClosed {
		return nil
	}
	close(s.stop)
	s.workers.Wait()
	s.journal.stop()

	err := s.failure()
	if err == nil {
		s.checkpointMu.Lock()
		err = s.checkpoint(s.journal.advance(s.checkpointedGeneration), true)
		s.checkpointMu.Unlock()
	}
	if err == nil {
		err = s.endRun()
	}
	return errors.Join(err, s.release())
}

func (s *Store) release() (err error) {
	s.sweep()
	s.sweep()
	if s.journal != nil {
		err = s.journal.closeFiles()
	}
	if s.volume != nil {
		err = errors.Join(err, s.volume.Close())
	}
	if s.lock != nil {
		err = errors.Join(err, s.lock.Close())
	}
	return err
}

func (s *Store) sweep() {
	s.files.sweep()
	s.maps.sweep()
}

// Log returns a partition's log, which is empty if the store has nothing of it. It does not
// touch the disk.
func (s *Store) Log(name Name) *Log {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.logs[name]
	if l == nil {
		l = s.newLog(name)
		s.logs[name] = l
	}
	return l
}

// Logs returns all logs, whether or not the metadata knows them.
func (s *Store) Logs() []*Log {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.logs))
}

// Dir returns the data folder's absolute path.
func (s *Store) Dir() string { return s.dir }

// Syncs returns how long the syncs of files and of the volume have taken.
func (s *Store) Syncs() (all latency.Tally) {
	all.Include(&s.syncs)
	return all
}

// Space returns the size of the data folder's volume, and how much of it is free.
func (s *Store) Space() (totalBytes, freeBytes int64, err error) { return s.fs.Space(s.dir) }

// FilesScarce says that so many files are held open by unsent ranges that readers should
// copy what they read, and hold on to no more.
func (s *Store) FilesScarce() bool { return s.files.open.Load() > int64(s.settings.MaxOpenFiles) }

func (s *Store) nextRevision() int64 { return s.revision.Add(1) }
