package engine

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/weir-mq/weir/engine/disk"
	"github.com/weir-mq/weir/internal/coder"
)

const (
	// blockAlign starts every block on a page of its own, so that a torn write cannot touch
	// a block that was synced before.
	blockAlign = disk.Alignment
	// A block's header is its CRC, the length of its entries, and its generation.
	blockHeaderBytes = 16
	// maxBlockBytes bounds what waits in memory. Past it, appends sync their own segments.
	maxBlockBytes = 8 << 20
	// markDelay is the longest that the news of a segment's sync waits for a journal write.
	markDelay = 100 * time.Millisecond
)

// A journalEntry is one of three things. With Stream zero, Data is a logState. Otherwise it
// says that the stream is on disk up to Synced, and Data, if any, is batches that belong at
// Position of a Segment and end at offset End. An entry without Data is a mark, whose Position is
// one more than the leader epoch of the batch that ends at Synced.
type journalEntry struct {
	Stream, Segment, Position, End, Synced int64
	Data                                   []byte
}

func (e *journalEntry) codeHead(c *coder.Coder) {
	coder.Numbers(c, &e.Stream, &e.Segment, &e.Position, &e.End, &e.Synced)
}

// A block is the entries of one journal write.
type block struct {
	coder.Coder
	appends []journaledRun
	marks   map[int64]journalEntry // by stream
	waiters []chan<- error
	pieces  [1][]byte // spares each write an allocation
}

type journaledRun struct {
	log         *Log
	stream, end int64
}

// The journal makes small appends to any number of logs durable with one write and one
// sync. Generation g lives in file g%2; a checkpoint moves to the next and frees the last.
type journal struct {
	store *Store
	files [2]disk.File
	// salt keeps record bytes from an older generation from passing for a block.
	salt uint32
	// bytes is a size that both files durably have.
	bytes int64
	wake  chan struct{}
	done  chan struct{}

	mu         sync.Mutex
	generation int64
	position   int64 // of the next block
	filling    *block
	markTimer  *time.Timer
	closed     bool
}

func journalPath(dir string, generation int64) string {
	return filepath.Join(dir, fmt.Sprintf("journal.%d", generation%2))
}

func newBlock() *block {
	return &block{Coder: coder.Coder{Out: make([]byte, blockHeaderBytes)}, marks: map[int64]journalEntry{}}
}

// openJournal opens the journal that goes with a checkpoint, and makes its files if they are missing.
func openJournal(s *Store, last *checkpoint) (*journal, error) {
	j := &journal{
		store: s, salt: last.Salt, bytes: s.settings.JournalBytes,
		wake: make(chan struct{}, 1), done: make(chan struct{}), filling: newBlock(),
	}
	for i := range j.files {
		if err := j.openFile(i, last); err != nil {
			return nil, errors.Join(err, j.closeFiles())
		}
	}
	return j, nil
}

func (j *journal) openFile(i int, last *checkpoint) (err error) {
	if j.files[i], err = j.store.fs.Create(journalPath(j.store.dir, int64(i))); err != nil {
		return err
	}
	size, err := j.files[i].Size()
	if err == nil {
		err = j.files[i].Allocate(j.bytes)
	}
	// A killed process leaves bytes that can be read, but that a power cut would take back.
	if err == nil && (!last.Clean || min(size, last.JournalBytes) < j.bytes) {
		err = j.files[i].Sync()
	}
	return err
}

// addRun queues a copy of a run, and has the log told when it is synced. It returns false
// if the run is too large, or there is no room.
func (j *journal) addRun(l *Log, entry journalEntry, r *run) bool {
	if r.bytes > j.store.settings.JournalMaxAppendBytes {
		return false
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	b, capacity := j.filling, j.store.settings.JournalBytes
	size := int64(len(b.Out)) + r.bytes
	if j.position+size > capacity/4*3 {
		j.store.requestCheckpoint()
	}
	// The last eighth is kept for states, so that data can be deleted from a full disk.
	if j.position+size > capacity/8*7 || size > maxBlockBytes {
		return false
	}
	entry.codeHead(&b.Coder)
	coder.Numbers(&b.Coder, &r.bytes)
	for _, batch := range r.batches {
		b.Out = append(b.Out, batch...)
	}
	if b.appends = append(b.appends, journaledRun{l, entry.Stream, entry.End}); len(b.appends) == 1 {
		j.signal()
	}
	return true
}

// addState queues a log's state. States and marks always have room: the file grows for them.
func (j *journal) addState(state []byte) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.filling.add(journalEntry{Data: state}); j.position > j.bytes/4*3 {
		j.store.requestCheckpoint()
	}
}

// addMark queues the news that a stream is synced up to an offset, so that recovery can
// tell damage before it from a torn tail. The caller holds the log's lock.
func (j *journal) addMark(l *Log, synced int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.filling.marks[l.stream] = journalEntry{Stream: l.stream, Position: int64(l.epochs.before(synced).last()) + 1, Synced: synced}
	if j.markTimer == nil && !j.closed {
		j.markTimer = time.AfterFunc(markDelay, j.signal)
	}
}

func (b *block) add(entry journalEntry) {
	entry.codeHead(&b.Coder)
	b.Bytes(&entry.Data)
}

// commit waits until everything queued so far is synced.
func (j *journal) commit() error {
	result := make(chan error, 1)
	j.mu.Lock()
	if j.closed {
		result <- ErrClosed
	} else {
		j.filling.waiters = append(j.filling.waiters, result)
	}
	j.mu.Unlock()
	j.signal()
	return <-result
}

func (j *journal) signal() {
	select {
	case j.wake <- struct{}{}:
	default:
	}
}

// advance starts the generation after the given one, unless it has begun, and returns it.
func (j *journal) advance(checkpointed int64) int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.generation == checkpointed {
		j.generation, j.position = checkpointed+1, 0
	}
	return j.generation
}

// run writes one block at a time. Whatever is queued during a sync goes into the next.
func (j *journal) run() {
	defer close(j.done)
	// Only recovery reads the journal. Through the cache, a write costs half as much again, and now
	// and then waits for a whole large page to be written.
	for _, file := range j.files {
		file.BypassCache()
	}
	b, window := newBlock(), syncWindow{}
	for closed := false; !closed; {
		<-j.wake
		window.await(j.store.settings.SyncWindow)
		j.mu.Lock()
		b, j.filling = j.filling, b
		for _, mark := range b.marks {
			b.add(mark)
		}
		if j.markTimer != nil {
			j.markTimer.Stop()
			j.markTimer = nil
		}
		generation, position := j.generation, j.position
		empty := len(b.Out) == blockHeaderBytes
		if !empty {
			j.position += aligned(int64(len(b.Out)))
		}
		closed = j.closed
		j.mu.Unlock()

		err := j.store.failure()
		if err == nil && !empty {
			if err = j.write(b, generation, position); err != nil {
				j.store.fail(err)
			}
		}
		b.finish(err)
	}
}

func aligned(size int64) int64 { return (size + blockAlign - 1) / blockAlign * blockAlign }

func (j *journal) write(b *block, generation, position int64) error {
	size := len(b.Out)
	binary.BigEndian.PutUint32(b.Out[4:], uint32(size-blockHeaderBytes))
	binary.BigEndian.PutUint64(b.Out[8:], uint64(generation))
	binary.BigEndian.PutUint32(b.Out, crc32.Update(j.salt, castagnoli, b.Out[4:]))
	b.Out = disk.Aligned(b.Out)
	file := j.files[generation%2]
	b.pieces[0] = b.Out
	// Past its allocated size, the file needs space.
	if err := j.store.WithReserve(func() error { return file.WriteAt(position, b.pieces[:]...) }); err != nil {
		return err
	}
	return file.Sync()
}

// finish tells everyone in the block how its write went, and empties it.
func (b *block) finish(err error) {
	if err == nil {
		// Newest first, so that a log's observer hears once and not for each append.
		for _, a := range slices.Backward(b.appends) {
			a.log.journalSynced(a.stream, a.end)
		}
	}
	for _, waiter := range b.waiters {
		waiter <- err
	}
	clear(b.appends)
	clear(b.marks)
	b.Out, b.appends, b.waiters = b.Out[:blockHeaderBytes], b.appends[:0], nil
}

func (j *journal) stop() {
	j.mu.Lock()
	j.closed = true
	j.mu.Unlock()
	j.signal()
	<-j.done
}

func (j *journal) closeFiles() (err error) {
	for _, file := range j.files {
		if file != nil {
			err = errors.Join(err, file.Close())
		}
	}
	return err
}
