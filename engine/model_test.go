package engine

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing/synctest"
	"time"

	"github.com/weir-mq/weir/engine/disk/memdisk"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/wire/record"
)

// A model is what one partition should hold: a list of batches.
type model struct {
	name  Name
	topic config.Topic
	log   *Log

	start, end int64
	batches    []record.Batch // with their offsets; those before start stay
	epoch      int32
	// written has to outlive a kill, and safe a power cut.
	written, safe int64

	// sent is the idempotent producer's batches. It may retry those from retryFrom on.
	sent      []record.Batch
	retryFrom int
	sequence  int32

	// An operation that a crash interrupts may have raised the start up to startLimit or,
	// if vague, left anything. Like a broker, the world then does it again.
	redo       func() error
	startLimit int64
	vague      bool
}

// A world is a store and its models. It is driven from one goroutine in a synctest bubble.
// Its steps return the store's errors, and panic with a violation if the store is wrong.
type world struct {
	choose  func(ways int) int
	storage config.Storage
	disk    *memdisk.Disk
	store   *Store
	models  []*model
	removed []Name
	serial  int
	// retry repeats a call that has failed while the store is still sound.
	retry bool
	// eagerVolume has every checkpoint and recovery sync the whole volume.
	eagerVolume bool
}

func newWorld(choose func(int) int, storage config.Storage, topics ...config.Topic) *world {
	w := &world{choose: choose, storage: storage, disk: memdisk.New()}
	for i, topic := range topics {
		w.models = append(w.models, &model{name: Name{"t", TopicID{1}, int32(i)}, topic: topic})
	}
	return w
}

// run is violationIn for a play that leaves the store open.
func (w *world) run(play func()) error {
	defer w.abandon()
	return violationIn(play)
}

func pick[T any](choose func(int) int, options ...T) T { return options[choose(len(options))] }

func (w *world) between(low, high int64) int64 { return low + int64(w.choose(int(high-low+1))) }

func (w *world) try(call func() error) error {
	err := call()
	require(!isDamage(err), "false report of damage: %v", err)
	if err != nil && w.retry && (w.store == nil || w.store.Err() == nil) {
		err = call()
	}
	return err
}

// abandon ends the store, which may have failed or lost its disk.
func (w *world) abandon() {
	if w.store != nil {
		_ = w.store.Close()
		w.store = nil
	}
}

// crash takes note of what has been acknowledged, and pulls the plug.
func (w *world) crash(survival memdisk.Survival) {
	lost := survival != memdisk.All
	for _, m := range w.models {
		if w.store != nil && m.redo == nil && m.topic.Fsync == config.FsyncAlways {
			offsets, _ := m.log.Offsets() // they hold even if the store has failed
			m.safe = max(m.safe, offsets.Durable)
		}
		if lost {
			m.written = m.safe
		}
	}
	old := w.disk
	w.disk = old.Crash(survival, uint64(w.choose(1<<30)))
	w.abandon()
	files, maps := old.Held()
	require(files == 0 && maps == 0, "a closed store holds %d files and %d maps", files, maps)
}

// open recovers the store, and has each model take what was left to chance from its log.
func (w *world) open() error {
	err := w.try(func() (err error) {
		w.store, err = Open(Options{Dir: dataDir, BrokerID: 1, Settings: w.storage, FS: w.disk, Logger: slog.New(slog.DiscardHandler), eagerVolume: w.eagerVolume})
		return err
	})
	if err != nil {
		return err
	}
	for _, l := range w.store.Logs() {
		require(!slices.Contains(w.removed, l.Name()), "%v was removed, and is back", l.Name())
	}
	for _, m := range w.models {
		m.log = w.store.Log(m.name)
		m.log.Configure(&m.topic, nil)
		m.adopt()
	}
	return nil
}

func (m *model) adopt() {
	got, err := m.log.Offsets()
	require(!isDamage(err), "false report of damage: %v", err)
	if m.vague {
		return
	}
	require(max(m.safe, m.written) <= got.End && got.End <= m.end && got.Durable == got.End,
		"%v recovered to %+v; %d was safe, %d written and %d the end", m.name, got, m.safe, m.written, m.end)
	require(m.start <= got.Start && got.Start <= max(m.start, m.startLimit), "%v starts at %d, not %d", m.name, got.Start, m.start)
	m.start, m.end, m.safe, m.written, m.startLimit = got.Start, got.End, got.End, got.End, 0
	m.batches = m.batches[:reaching(m.batches, m.end)]
}

// reaching returns the place of the first batch that reaches offset.
func reaching(batches []record.Batch, offset int64) int {
	i, _ := slices.BinarySearchFunc(batches, offset, func(b record.Batch, offset int64) int { return int(b.LastOffset() - offset) })
	return i
}

// resume does what a broker and its clients do after a restart, and checks each log.
func (w *world) resume() error {
	for _, m := range w.models {
		if m.redo != nil {
			if err := w.perform(m, m.redo); err != nil {
				return err
			}
		}
		if err := errors.Join(w.compare(m), w.resend(m)); err != nil {
			return err
		}
	}
	return nil
}

// perform runs an operation that has to be done again if it fails.
func (w *world) perform(m *model, operation func() error) error {
	m.redo = operation
	err := w.try(operation)
	if err == nil {
		m.redo, m.vague, m.startLimit = nil, false, 0
	}
	return err
}

// recover brings the store back from a crash, which must succeed.
func (w *world) recover(survival memdisk.Survival) {
	w.crash(survival)
	requireNoError("open", w.open())
	requireNoError("resume", w.resume())
}

// compare checks all that a log holds.
func (w *world) compare(m *model) error {
	return w.try(func() error {
		got, err := readFrom(m.log, m.start)
		if err != nil {
			return err
		}
		offsets, err := m.log.Offsets()
		require(offsets.Start == m.start && offsets.End == m.end, "%v has %+v, not %d to %d", m.name, offsets, m.start, m.end)
		want := m.batches[reaching(m.batches, m.start):]
		require(sameBatches(got, want), "%v holds %d batches that differ from the model's %d", m.name, len(got), len(want))
		for _, b := range want {
			epoch := m.log.EpochAt(b.LastOffset())
			require(epoch == b.LeaderEpoch(), "%v has epoch %d at %d, not %d", m.name, epoch, b.LastOffset(), b.LeaderEpoch())
		}
		if err != nil {
			return err
		}
		return w.compareTransactions(m)
	})
}

// settle lets the syncs that are under way finish, and those that could not start try again.
func (w *world) settle(m *model) error {
	synctest.Wait()
	offsets, err := m.log.Offsets()
	if err == nil && offsets.Durable < m.end && w.retry {
		pass(syncRetryDelay)
		offsets, err = m.log.Offsets()
	}
	if err == nil && offsets.Durable < m.end {
		return fmt.Errorf("%v is stuck at %+v", m.name, offsets)
	}
	return err
}

func (w *world) wait(*model) error {
	pass(pick(w.choose, markDelay, time.Second))
	return w.store.Err()
}
