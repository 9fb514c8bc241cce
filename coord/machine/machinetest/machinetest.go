// Package machinetest gives tests of state machines a real partition, without a broker around it.
package machinetest

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/replication"
	"github.com/weir-mq/weir/replication/rules"
	"github.com/weir-mq/weir/wire/record"
)

const self = 1

// A Topic has one partition, with one replica.
type Topic struct {
	t       testing.TB
	store   *engine.Store
	manager *replication.Manager
	topic   replication.Topic

	epoch, version int32
}

// NewTopic returns a topic that is led here, until the test ends. Its writes are not synced.
func NewTopic(t testing.TB) *Topic {
	t.Helper()
	settings, err := config.ParseBroker(config.Values{"log.journal.bytes": "1048576"})
	check(t, err)
	settings.Storage.MaxOpenFiles = 64
	log := slog.New(slog.DiscardHandler)
	store, err := engine.Open(engine.Options{Dir: t.TempDir(), BrokerID: settings.ID, Settings: settings.Storage, Logger: log})
	check(t, err)
	tp := &Topic{t: t, store: store, manager: replication.NewManager(store, settings, noController{}, log)}
	t.Cleanup(func() {
		tp.manager.Close()
		check(t, store.Close())
	})
	tp.topic = replication.Topic{ID: engine.TopicID{1}, Name: "state", Settings: settings.Topic(nil, nil)}
	tp.topic.Settings.Fsync = config.FsyncNever
	tp.Lead(true)
	return tp
}

// Lead starts a new leader epoch, in which the partition is led here or by nobody.
func (tp *Topic) Lead(here bool) {
	tp.t.Helper()
	tp.epoch++
	state := rules.State{Replicas: []int32{self}, ISR: []int32{self}, Leader: self, LeaderEpoch: tp.epoch}
	if !here {
		state.Leader = -1
	}
	tp.assign(state)
}

// LoseTouch gives the partition two more replicas that never answer, and that count as in sync or
// not. The leader then cannot tell whether one of them has replaced it. Lead undoes this.
func (tp *Topic) LoseTouch(inSync bool) {
	tp.t.Helper()
	state := tp.topic.Partitions[0]
	if state.Replicas = []int32{self, 2, 3}; inSync {
		state.ISR = state.Replicas
	}
	tp.assign(state)
}

func (tp *Topic) assign(state rules.State) {
	tp.t.Helper()
	tp.version++
	state.Version = tp.version
	tp.topic.Partitions = []rules.State{state}
	check(tp.t, tp.manager.Apply(replication.Update{
		Cluster: replication.Cluster{Self: rules.Peer{ID: self, Epoch: 1}, Brokers: map[int32]replication.Broker{self: {Epoch: 1}}},
		Topics:  []replication.Topic{tp.topic},
	}))
}

// CompactEagerly starts a new leader epoch, from which on each batch is a segment, and a tombstone
// or a marker is kept for one pass.
func (tp *Topic) CompactEagerly() {
	settings := *tp.topic.Settings
	settings.Compact, settings.Delete, settings.SegmentBytes, settings.DeleteRetentionMs, settings.MinCleanableRatio = true, false, 1, 0, 0
	tp.topic.Settings = &settings
	tp.Lead(true)
}

// Compact runs the cleaner until it has nothing to do.
func (tp *Topic) Compact() (err error) {
	for passes := 1; passes > 0 && err == nil; {
		passes, err = tp.store.Compact()
	}
	return err
}

// Damage flips a bit in the first batch, and returns a channel that is closed once the log has found that.
func (tp *Topic) Damage() <-chan struct{} {
	tp.t.Helper()
	name, found := tp.Replicas()[0].Name(), make(chan struct{})
	path := filepath.Join(tp.store.Dir(), name.String(), "00000000000000000000.log")
	data, err := os.ReadFile(path)
	check(tp.t, err)
	data[record.HeaderSize] ^= 1
	check(tp.t, os.WriteFile(path, data, 0o600))
	tp.store.Log(name).Configure(tp.topic.Settings, sync.OnceFunc(func() { close(found) }))
	return found
}

// Replicas is what Follow takes.
func (tp *Topic) Replicas() []*replication.Partition { return tp.manager.Replicas(tp.topic.ID) }

// Batches returns all that has committed.
func (tp *Topic) Batches() (batches []record.Batch) {
	tp.t.Helper()
	watch := replication.Watch{Notify: func() {}}
	defer watch.Cancel()
	fetched, err := tp.Replicas()[0].Fetch(replication.Fetch{KnownEpoch: engine.NoEpoch, LastEpoch: engine.NoEpoch, MaxBytes: 1 << 30, MayBlock: true}, &watch)
	check(tp.t, err)
	if fetched.Length == 0 {
		return nil
	}
	data, err := fetched.AppendTo(nil)
	check(tp.t, err)
	for len(data) > 0 {
		var batch record.Batch
		batch, data, err = record.Split(data)
		check(tp.t, err)
		batches = append(batches, batch)
	}
	return batches
}

type noController struct{}

func (noController) Tell(context.Context, []rules.Note) error { return nil }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
