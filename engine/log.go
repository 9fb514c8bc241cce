package engine

import (
	"path/filepath"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/weir-mq/weir/internal/config"
)

// defaultIndexInterval serves a log that is recovered before it has ever been configured.
const defaultIndexInterval = 4096

// A Log is one partition's records. It has no folder until something is stored in it.
type Log struct {
	store *Store
	name  Name
	dir   string

	// maintainMu lets one flush, truncation, deletion or index repair run at a time.
	maintainMu sync.Mutex
	// rollMu covers making the folder and new segments.
	rollMu sync.Mutex
	// syncMu lets one sync run at a time, so that none can miss another's failure.
	syncMu sync.Mutex

	committed atomic.Int64
	hadFlaws  atomic.Bool
	suspected atomic.Bool // a check waits

	mu       sync.Mutex
	settings *config.Topic // nil until the metadata has explained the log
	observer func()
	err      error // why the log cannot be used
	// broken says that err is damage that recovery has found, and foreign that the folder may not be this log's.
	broken, foreign, readAround bool
	start, end                  int64
	segments                    []*segment
	epochs                      epochs
	// recordedEpoch is what the next state will hold, and durableEpoch what one does.
	recordedEpoch, durableEpoch int32
	producers                   producers
	ledger                      ledger
	indexInterval               int64
	recent                      []boundary // the last few batches of the last segment
	wantRoll                    bool       // appends are refused until Prepare has added a segment
	stream                      int64
	durability
	compaction   compactionState
	cleanAfterMs int64 // the cleaner has met damage, and stays away until then
	purgeAfterMs int64 // see NoteCopy
	keyed        bool  // its folder may have key indexes

	saved          []byte // the newest encoded logState; nil while there is no folder
	savedEnd       int64
	savedCommitted int64
	deletedBefore  int64 // start, unless its rise has yet to be recorded and carried out
	dirty          bool  // saved is out of date
	uncountedBytes int64 // appended, but not yet counted toward the next checkpoint
}

func (s *Store) newLog(name Name) *Log {
	l := &Log{
		store:         s,
		name:          name,
		dir:           filepath.Join(s.dir, name.String()),
		indexInterval: defaultIndexInterval,
		recordedEpoch: NoEpoch,
		durableEpoch:  NoEpoch,
		stream:        s.nextRevision(),
	}
	l.resetDurability()
	return l
}

// Name returns the partition that the log holds.
func (l *Log) Name() Name { return l.name }

// Configure sets the log's settings, which it needs before it is appended to. The observer
// is called whenever a sync has raised Durable, or a flaw has been found.
func (l *Log) Configure(settings *config.Topic, observer func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.settings, l.observer = settings, observer
	l.indexInterval = settings.IndexIntervalBytes
	if l.keyed = l.keyed || settings.KeyIndex; l.keyed {
		l.store.indexer.add(l)
	}
}

// Offsets are the marks of a log, each one past the records that it covers.
type Offsets struct {
	Start int64
	// Durable covers what is as safe as the log's fsync policy asks.
	Durable int64
	End     int64
	// LastEpoch is the leader epoch of the last batch. RecordedEpoch is the highest that was
	// given to RecordEpoch, or that a batch had which has since been truncated.
	LastEpoch, RecordedEpoch int32
	// Purged is the offset below which compaction, here or where the log was copied from, has
	// dropped a tombstone or a marker. It rises whenever one is dropped.
	Purged int64
}

// Offsets returns the log's marks, and an error if the log cannot be read.
func (l *Log) Offsets() (Offsets, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Offsets{l.start, l.durable, l.end, l.epochs.last(), l.durableEpoch, l.compaction.Purged}, l.unreadable()
}

// Committed returns the offset below which records can never be taken back. After a crash
// it may be lower than was last set.
func (l *Log) Committed() int64 { return l.committed.Load() }

// SetCommitted records the high watermark. Retention deletes nothing above it.
func (l *Log) SetCommitted(offset int64) { l.committed.Store(offset) }

// Size returns the bytes in the log's segments.
func (l *Log) Size() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.size()
}

func (l *Log) size() (bytes int64) {
	for _, s := range l.segments {
		bytes += s.Size
	}
	return bytes
}

func (l *Log) unusable() error {
	if l.err != nil {
		return l.err
	}
	return l.store.Err()
}

// active returns the last segment, or nil.
func (l *Log) active() *segment {
	if len(l.segments) == 0 {
		return nil
	}
	return l.segments[len(l.segments)-1]
}

// segmentAt returns the place of the segment that holds offset.
func (l *Log) segmentAt(offset int64) int {
	return sort.Search(len(l.segments), func(i int) bool { return l.segments[i].Base > offset }) - 1
}

// segmentEnd returns the offset that follows the segment in the given place.
func (l *Log) segmentEnd(i int) int64 {
	if i+1 < len(l.segments) {
		return l.segments[i+1].Base
	}
	return l.end
}
