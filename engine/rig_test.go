package engine

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/weir-mq/weir/engine/disk"
	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/wire/record"
)

const dataDir = "/var/weir"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// size picks between the quick and the full form of a test.
func size(quick, full int) int {
	if os.Getenv("WEIR_TEST_FULL") == "1" {
		return full
	}
	return quick
}

// testStorage leaves checkpoints and retention to the test.
func testStorage() config.Storage {
	return config.Storage{
		JournalBytes: 256 << 10, JournalMaxAppendBytes: 1 << 10, CheckpointBytes: 1 << 30,
		CheckpointInterval: 1000 * time.Hour, RetentionCheckInterval: 1000 * time.Hour, ProducerIDExpiration: 24 * time.Hour,
		SyncWorkers: 4, MaxOpenFiles: 100, MaxMaps: 100, MaxProducersPerPartition: 100,
	}
}

func testTopic() config.Topic {
	return config.Topic{
		SegmentBytes: 1 << 30, SegmentMs: math.MaxInt64, SegmentIndexBytes: 1 << 20, IndexIntervalBytes: 256,
		RetentionMs: -1, RetentionBytes: -1, FlushMessages: math.MaxInt64, FlushMs: math.MaxInt64, FsyncIntervalMs: 1000,
		Delete: true,
	}
}

// Value sizes on either side of testStorage's limit for the journal.
const (
	small = 100
	large = 2000
)

func batchOf(valueBytes int, timestamp int64) record.Batch {
	return record.Build(record.BuildOptions{}, record.Record{Timestamp: timestamp, Value: bytes.Repeat([]byte{'v'}, valueBytes)})
}

// appendAll drives an append to its end, and returns how many entries were settled.
func appendAll(l *Log, entries []Entry, write func([]Entry) (int, error)) (settled int, err error) {
	for {
		n, err := write(entries[settled:])
		if settled += n; !errors.Is(err, ErrWouldBlock) {
			return settled, err
		}
		if err := l.Prepare(); err != nil {
			return settled, err
		}
	}
}

func produce(l *Log, batch record.Batch) (Entry, error) {
	entries := []Entry{{Batch: slices.Clone(batch)}}
	_, err := appendAll(l, entries, func(e []Entry) (int, error) { return l.Append(e, 0, time.Now().UnixMilli()) })
	return entries[0], err
}

// batchesIn reads a slice, checks its batches, and releases it.
func batchesIn(slice Slice) (batches []record.Batch, err error) {
	defer slice.Release()
	data := make([]byte, slice.Length)
	if len(data) > 0 {
		_, err = slice.File.ReadAt(data, slice.Offset)
	}
	for err == nil && len(data) > 0 {
		var b record.Batch
		if b, data, err = record.Split(data); err == nil {
			batches, err = append(batches, b), b.CheckCRC()
		}
	}
	return batches, err
}

// readFrom returns all batches from the one that holds offset.
func readFrom(l *Log, offset int64) (all []record.Batch, err error) {
	for {
		slice, err := l.Read(Query{Offset: offset, Limit: math.MaxInt64, MaxBytes: math.MaxInt32, MayBlock: true})
		if err != nil || slice.Length == 0 {
			return all, err
		}
		batches, err := batchesIn(slice)
		if all = append(all, batches...); err != nil {
			return all, err
		}
		offset = all[len(all)-1].LastOffset() + 1
	}
}

// A recorder keeps what a disk was asked to do, and what a store logged.
type recorder struct {
	mu   sync.Mutex
	ops  []memdisk.Op
	text strings.Builder
}

func (r *recorder) hook(op memdisk.Op) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ops = append(r.ops, op)
	return nil
}

func (r *recorder) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.text.Write(p)
}

func (r *recorder) logged(text string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Contains(r.text.String(), text)
}

func (r *recorder) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ops = nil
	r.text.Reset()
}

// count sums up the operations of a kind on the paths that contain part.
func (r *recorder) count(kind memdisk.Kind, part string) (ops, bytes int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, op := range r.ops {
		if op.Kind == kind && strings.Contains(op.Path, part) {
			ops, bytes = ops+1, bytes+op.Bytes
		}
	}
	return ops, bytes
}

// A rig is a store on a disk in memory, under a fake clock. Any error ends its test.
type rig struct {
	*testing.T
	recorder
	storage config.Storage
	topic   config.Topic
	disk    *memdisk.Disk
	store   *Store
	log     *Log // of partition 0
}

// withRig runs a test on an open rig. The test may change the topic's settings before it
// appends, and the store's before it restarts.
func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, storage: testStorage(), topic: testTopic(), disk: memdisk.New()}
		r.must(r.open())
		defer r.abandon()
		test(r)
	})
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func (r *rig) options() Options {
	return Options{Dir: dataDir, BrokerID: 1, Settings: r.storage, FS: r.disk, Logger: slog.New(slog.NewTextHandler(r, nil))}
}

func (r *rig) open() (err error) {
	r.forget()
	r.disk.SetHook(r.hook)
	if r.store, err = Open(r.options()); err == nil {
		r.log = r.partition(0)
	}
	return err
}

func (r *rig) partition(number int32) *Log {
	l := r.store.Log(Name{"t", TopicID{1}, number})
	l.Configure(&r.topic, nil)
	return l
}

func (r *rig) abandon() {
	if r.store != nil {
		_ = r.store.Close() // it may have failed, or lost its disk
	}
}

// crash leaves the store closed, so that the test can change its files.
func (r *rig) crash(survival memdisk.Survival) {
	r.disk = r.disk.Crash(survival, 1)
	r.abandon()
}

func (r *rig) reboot(survival memdisk.Survival) {
	r.Helper()
	r.crash(survival)
	r.must(r.open())
}

func (r *rig) restart() {
	r.Helper()
	r.must(r.store.Close())
	r.reboot(memdisk.Nothing)
}

// add appends a batch to partition 0, and waits for all that this sets off at once.
func (r *rig) add(batch record.Batch) Entry {
	r.Helper()
	e, err := produce(r.log, batch)
	r.must(err)
	synctest.Wait()
	return e
}

// fill adds batches of one record, whose timestamp is its offset.
func (r *rig) fill(batches, valueBytes int) {
	r.Helper()
	for range batches {
		r.must(r.add(batchOf(valueBytes, r.offsets().End)).Err)
	}
}

// pass moves the fake clock on.
func pass(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

func (r *rig) offsets() Offsets {
	r.Helper()
	offsets, err := r.log.Offsets()
	r.must(err)
	return offsets
}

// holds checks that partition 0 has a sound batch for each of these offsets, and no others.
func (r *rig) holds(start, end int64) {
	r.Helper()
	equal(r, "offsets", r.marks(), [3]int64{start, end, end})
	batches, err := readFrom(r.log, start)
	r.must(err)
	equal(r, "batches", int64(len(batches)), end-start)
}

func (r *rig) list(dir string) []string {
	r.Helper()
	names, err := r.disk.List(filepath.Join(dataDir, dir))
	r.must(err)
	return names
}

func (r *rig) segments() []int64 { return segmentBases(r.list("t-0"), logSuffix) }

func pathOf(base int64, suffix string) string {
	return segmentPath(filepath.Join(dataDir, "t-0"), base, suffix)
}

func (r *rig) read(path string) []byte {
	r.Helper()
	data, err := disk.ReadFile(r.disk, path)
	r.must(err)
	return data
}

func (r *rig) write(path string, data []byte) {
	r.Helper()
	r.must(r.disk.MkdirAll(filepath.Dir(path)))
	file, err := r.disk.Create(path)
	r.must(err)
	r.must(errors.Join(file.WriteAt(0, data), file.Truncate(int64(len(data))), file.Sync(), file.Close(), r.disk.SyncDir(filepath.Dir(path))))
}

func (r *rig) remove(path string) {
	r.Helper()
	r.must(errors.Join(r.disk.RemoveAll(path), r.disk.SyncDir(filepath.Dir(path))))
}

func (r *rig) flip(path string, position int) {
	r.Helper()
	data := r.read(path)
	data[position] ^= 0x10
	r.write(path, data)
}

func wantDamage(t testing.TB, err error, path string, position int) {
	t.Helper()
	d, ok := errors.AsType[*DamageError](err)
	if !ok || d.Path != path || d.Position != int64(position) {
		t.Fatalf("got %v, want damage in %s at byte %d", err, path, position)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

// openOnDisk opens a store on the real file system, and returns the log of one partition.
func openOnDisk(t *testing.T, dir string, storage config.Storage, topic config.Topic) (*Store, *Log) {
	t.Helper()
	s, err := Open(Options{Dir: dir, BrokerID: 1, Settings: storage, Logger: slog.New(slog.NewTextHandler(io.Discard, nil))})
	wantError(t, err, nil)
	t.Cleanup(func() { wantError(t, s.Close(), nil) })
	l := s.Log(Name{"t", TopicID{1}, 0})
	l.Configure(&topic, nil)
	return s, l
}

// marks returns the log's start, durable offset and end.
func (r *rig) marks() [3]int64 {
	offsets := r.offsets()
	return [3]int64{offsets.Start, offsets.Durable, offsets.End}
}
