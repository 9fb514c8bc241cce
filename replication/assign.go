package replication

import (
	"errors"
	"slices"
	"time"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/peer"
	"github.com/weir-mq/weir/replication/rules"
)

// Cluster is what replicas need to know of the brokers.
type Cluster struct {
	Self            rules.Peer
	Brokers         map[int32]Broker // the live ones
	Throttles       map[int32]int64  // the bytes a second at which each may be copied from
	ControllerEpoch int64

	env rules.Env
}

// A Broker is one registration of a live broker.
type Broker struct {
	Epoch int64
	peer.Endpoint
	Stopping bool
}

// A Topic is what a broker needs to know of a topic to hold its replicas.
type Topic struct {
	ID         engine.TopicID
	Name       string
	Settings   *config.Topic
	Partitions []rules.State
}

// An Update is what has changed in the metadata.
type Update struct {
	Cluster Cluster
	// Dropped are no longer to be served. Only the data of those in Removed is deleted.
	Dropped, Removed []engine.TopicID
	Topics           []Topic
}

// Apply gives this broker's replicas their roles and settings, and deletes what the metadata
// orders deleted. After an error, all that could be done is done, and it may be called again.
func (m *Manager) Apply(u Update) error {
	m.applyMu.Lock()
	defer m.applyMu.Unlock()
	if m.ctx.Err() != nil {
		return engine.ErrClosed
	}
	m.setCluster(u.Cluster)
	// Removals come before assignments, since a new topic may need the folder's name.
	for _, id := range slices.Concat(u.Dropped, u.Removed) {
		stopAll(m.Replicas(id))
		m.topics.Delete(id)
	}
	err := m.removeTopics(u.Removed)
	now := time.Now()
	for _, t := range u.Topics {
		err = errors.Join(err, m.assignTopic(t, now))
	}

	m.assignments.Add(1)
	for _, f := range m.feeds.all() {
		f.wake()
	}
	return err
}

func (m *Manager) setCluster(c Cluster) {
	c.env = rules.Env{Joinable: map[int32]int64{}, MaxLag: m.settings.Cluster.MaxLag, MaxLagRecords: m.settings.Cluster.MaxLagRecords}
	for id, b := range c.Brokers {
		if !b.Stopping {
			c.env.Joinable[id] = b.Epoch
		}
	}
	if old := m.cluster.Swap(&c); old.ControllerEpoch != c.ControllerEpoch || old.Self != c.Self {
		m.outbox.remind()
	}
	for _, f := range m.fetchers {
		f.review()
	}
}

func (m *Manager) removeTopics(ids []engine.TopicID) error {
	if len(ids) == 0 {
		return nil
	}
	doomed := map[engine.TopicID]bool{}
	for _, id := range ids {
		doomed[id] = true
	}
	return m.store.Remove(slices.DeleteFunc(m.store.Logs(), func(l *engine.Log) bool { return !doomed[l.Name().TopicID] })...)
}

func (m *Manager) assignTopic(t Topic, now time.Time) (err error) {
	logOf := func(i int) *engine.Log {
		return m.store.Log(engine.Name{Topic: t.Name, TopicID: t.ID, Partition: int32(i)})
	}
	replicated := func(s rules.State) bool { return len(s.Replicas) > 1 }
	if t.Settings.Fsync != config.FsyncAlways && slices.ContainsFunc(t.Partitions, replicated) {
		if err = m.store.Relax(t.ID); err != nil {
			// Unrecorded, a lost tail would pass for a whole log.
			t.Settings = new(*t.Settings)
			t.Settings.Fsync = config.FsyncAlways
		}
	}

	partitions := make([]*Partition, len(t.Partitions))
	copy(partitions, m.Replicas(t.ID))
	var leaving []*engine.Log
	stuck := map[int]bool{} // they take no role until they can be set aside
	for i, state := range t.Partitions {
		p := partitions[i]
		if !slices.Contains(state.Replicas, m.brokerID) {
			stopAll(partitions[i : i+1])
			partitions[i] = nil
			m.outbox.withdraw(rules.ID{Topic: t.ID, Partition: int32(i)})
			if slices.Contains(state.Leaving, m.brokerID) {
				leaving = append(leaving, logOf(i))
			}
			continue
		}
		if p == nil {
			p = newPartition(m, logOf(i))
		}
		if p.log.Flawed() {
			var healErr error
			if p, healErr = p.heal(state); healErr != nil {
				stuck[i], err = true, errors.Join(err, healErr)
			}
		}
		partitions[i] = p
	}
	// Whoever a new role wakes must be able to find the replica.
	m.topics.Store(t.ID, partitions)
	for i, p := range partitions {
		if stuck[i] {
			p.configure(t.Settings)
		} else if p != nil {
			p.assign(t.Partitions[i], t.Settings, now)
		}
	}
	return errors.Join(err, m.leave(t, leaving))
}

// leave deletes the replicas that have moved to other brokers, and tells the controller.
func (m *Manager) leave(t Topic, logs []*engine.Log) error {
	if len(logs) == 0 {
		return nil
	}
	if err := m.store.Remove(logs...); err != nil {
		return err
	}
	for _, l := range logs {
		index := l.Name().Partition
		m.outbox.post(rules.Note{ID: rules.ID{Topic: t.ID, Partition: index}, Left: new(t.Partitions[index].Version)})
	}
	return nil
}

// ReportStrays logs the stored partitions that no assignment explains. They are left whole.
func (m *Manager) ReportStrays() {
	for _, l := range m.store.Logs() {
		if name := l.Name(); m.replica(rules.ID{Topic: name.TopicID, Partition: name.Partition}) == nil {
			m.log.Warn("leaving alone a stored partition that the metadata does not assign to this broker",
				"folder", name, "topic_id", name.TopicID)
		}
	}
}
