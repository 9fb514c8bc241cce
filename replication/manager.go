package replication

import (
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/config"
)

// A Topic is what a broker needs to know of a topic to hold its replicas.
type Topic struct {
	ID         engine.TopicID
	Name       string
	Settings   *config.Topic
	Partitions []State
}

// A Manager holds a broker's replicas. Assign, Remove and Stop must not overlap.
type Manager struct {
	brokerID int32
	store    *engine.Store
	log      *slog.Logger

	topics     sync.Map // engine.TopicID to []*Partition, nil where the broker has no replica
	complaints rate.Sometimes
}

// NewManager returns a manager with no replicas.
func NewManager(brokerID int32, store *engine.Store, log *slog.Logger) *Manager {
	return &Manager{brokerID: brokerID, store: store, log: log, complaints: rate.Sometimes{Interval: time.Second}}
}

// Replicas returns a topic's replicas by partition, with nil where this broker has none. The
// slice must not be changed.
func (m *Manager) Replicas(id engine.TopicID) []*Partition {
	replicas, _ := m.topics.Load(id)
	partitions, _ := replicas.([]*Partition)
	return partitions
}

// Assign gives this broker's replicas of a topic their roles and settings.
func (m *Manager) Assign(t Topic) {
	partitions := make([]*Partition, len(t.Partitions))
	copy(partitions, m.Replicas(t.ID))
	for i, state := range t.Partitions {
		if !slices.Contains(state.Replicas, m.brokerID) {
			continue
		}
		if partitions[i] == nil {
			partitions[i] = newPartition(m, m.store.Log(engine.Name{Topic: t.Name, TopicID: t.ID, Partition: int32(i)}))
		}
		partitions[i].assign(state, t.Settings)
	}
	m.topics.Store(t.ID, partitions)
}

// Drop stops serving a topic, and leaves its data alone.
func (m *Manager) Drop(id engine.TopicID) {
	for _, p := range m.Replicas(id) {
		if p != nil {
			p.stop()
		}
	}
	m.topics.Delete(id)
}

// Remove deletes all that this broker has stored of the given topics, durably.
func (m *Manager) Remove(ids []engine.TopicID) error {
	doomed := map[engine.TopicID]bool{}
	for _, id := range ids {
		m.Drop(id)
		doomed[id] = true
	}
	return m.store.Remove(slices.DeleteFunc(m.store.Logs(), func(l *engine.Log) bool { return !doomed[l.Name().TopicID] })...)
}

// ReportStrays logs the stored partitions that no assignment explains. They are left whole.
func (m *Manager) ReportStrays() {
	for _, l := range m.store.Logs() {
		name := l.Name()
		if replicas := m.Replicas(name.TopicID); int(name.Partition) >= len(replicas) || replicas[name.Partition] == nil {
			m.log.Warn("leaving alone a stored partition that the metadata does not assign to this broker",
				"folder", name, "topic_id", name.TopicID)
		}
	}
}

// Stop ends every replica's role, and fails the requests that wait.
func (m *Manager) Stop() {
	m.topics.Range(func(id, _ any) bool {
		for _, p := range m.Replicas(id.(engine.TopicID)) {
			if p != nil {
				p.stop()
			}
		}
		return true
	})
}

// complain logs an error that every request may run into, at most once a second.
func (m *Manager) complain(message string, details ...any) {
	m.complaints.Do(func() { m.log.Error(message, details...) })
}
