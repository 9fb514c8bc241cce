package engine

import (
	"crypto/rand"
	"slices"
)

const (
	// maxRuns bounds the starts that a folder remembers while none reaches its controller.
	maxRuns = 16
	// maxListedTopics is how many topics a TopicSet names before it stands for all.
	maxListedTopics = 100
)

// runHistory is the part of a folder's identity from which a broker learns, when it starts, that
// it may have less than it once told its leaders.
type runHistory struct {
	// Runs are the ids of the starts since the last that a controller recorded, that one first.
	Runs []string `json:"runs,omitempty"`
	// Relaxed are the topics in which this run counts records as durable before they are synced.
	Relaxed TopicSet `json:"relaxed,omitzero"`
	// Unsynced were relaxed in a run that did not stop cleanly.
	Unsynced TopicSet `json:"unsynced,omitzero"`
}

// A TopicSet is some topics, or all.
type TopicSet struct {
	All    bool      `json:"all,omitempty"`
	Topics []TopicID `json:"topics,omitempty"`
}

func (s TopicSet) has(id TopicID) bool { return s.All || slices.Contains(s.Topics, id) }

func (s TopicSet) union(other TopicSet) TopicSet {
	topics := slices.Concat(s.Topics, slices.DeleteFunc(slices.Clone(other.Topics), s.has))
	if s.All || other.All || len(topics) > maxListedTopics {
		return TopicSet{All: true}
	}
	return TopicSet{Topics: topics}
}

// BeginRun records a new start of the broker, and returns its id.
func (s *Store) BeginRun() (string, error) {
	run := rand.Text()
	err := s.changeIdentity(func(id *Identity) {
		id.Runs = slices.Concat(id.Runs[max(len(id.Runs)-maxRuns+1, 0):], []string{run})
		id.Unsynced, id.Relaxed = id.Unsynced.union(id.Relaxed), TopicSet{}
	})
	s.began.Store(err == nil)
	return run, err
}

// Losses returns where the folder may hold less than the given run, the last that the
// controller knows, has reported. That is everywhere if the folder has never seen that run:
// it is then an old copy.
func (s *Store) Losses(recordedRun string) (topics TopicSet, damaged []Name) {
	id := s.Identity()
	if recordedRun != "" && !slices.Contains(id.Runs, recordedRun) {
		return TopicSet{All: true}, nil
	}
	for _, l := range s.Logs() {
		if l.Damaged() {
			damaged = append(damaged, l.name)
		}
	}
	return id.Unsynced, damaged
}

// ConfirmRun records that the controller knows this run and its losses.
func (s *Store) ConfirmRun() error {
	return s.changeIdentity(func(id *Identity) { id.Runs, id.Unsynced = id.Runs[len(id.Runs)-1:], TopicSet{} })
}

// Relax must succeed before a replicated topic runs under a policy other than always.
func (s *Store) Relax(topic TopicID) error {
	if s.Identity().Relaxed.has(topic) {
		return nil
	}
	return s.changeIdentity(func(id *Identity) { id.Relaxed = id.Relaxed.union(TopicSet{Topics: []TopicID{topic}}) })
}

// endRun follows the last checkpoint of a clean stop, which has synced everything.
func (s *Store) endRun() error {
	id := s.Identity()
	if !s.began.Load() || !id.Relaxed.All && len(id.Relaxed.Topics) == 0 {
		return nil
	}
	return s.changeIdentity(func(id *Identity) { id.Relaxed = TopicSet{} })
}
