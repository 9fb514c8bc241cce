package engine

import (
	"io"
	"log/slog"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/wire/record"
)

const dataDir = "/var/weir"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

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

var survivals = map[string]memdisk.Survival{"kill": memdisk.All, "some": memdisk.Some, "nothing": memdisk.Nothing}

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

// onPowerCut returns where partition 0 would end if the power failed now.
func (r *rig) onPowerCut() int64 {
	r.Helper()
	r.reboot(memdisk.Nothing)
	return r.offsets().End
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

// marks returns the log's start, durable offset and end.
func (r *rig) marks() [3]int64 {
	offsets := r.offsets()
	return [3]int64{offsets.Start, offsets.Durable, offsets.End}
}

// holds checks that partition 0 has a sound batch for each of these offsets, and no others.
func (r *rig) holds(start, end int64) {
	r.Helper()
	equal(r, "offsets", r.marks(), [3]int64{start, end, end})
	batches, err := readFrom(r.log, start)
	r.must(err)
	equal(r, "batches", int64(len(batches)), end-start)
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
