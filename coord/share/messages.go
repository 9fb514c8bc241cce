package share

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/replication"
)

// askTimeout bounds a message. It is above the wait for a commit that serving one has.
const askTimeout = 7 * time.Second

// A message is what one broker asks of another, in JSON, or of itself.
type message struct {
	// For the store. A group's id need not be UTF-8.
	Group      []byte         `json:",omitempty"`
	Operations []operation    `json:",omitempty"`
	Starts     []start        `json:",omitempty"`
	Describe   bool           `json:",omitempty"`
	Delete     bool           `json:",omitempty"`
	Topics     []meta.TopicID `json:",omitempty"` // to delete

	// For the coordinator of the group's members.
	Create bool `json:",omitempty"`

	// For the leader of partitions.
	Ends    []Partition `json:",omitempty"`
	Letters *letters    `json:",omitempty"`
}

// An operation opens or saves one window.
type operation struct {
	Partition
	Claim claim
	Open  bool   `json:",omitempty"`
	Start *int64 `json:",omitempty"` // of a window that is opened for the first time
	Pages pages  `json:",omitempty"`
}

type start struct {
	Partition
	Offset int64
}

type letters struct {
	To    Partition
	Batch []byte
}

type answer struct {
	Failure   *refusal.Remote `json:",omitempty"`
	Outcomes  []outcome       `json:",omitempty"` // one for each operation
	Summaries []Summary       `json:",omitempty"`
	Offsets   []int64         `json:",omitempty"` // the end of each summary's window, or of each log that was asked about
}

// An outcome has pages if it has opened a window. An opening without them needs a start.
type outcome struct {
	Failure *refusal.Remote `json:",omitempty"`
	Claim   claim           `json:",omitzero"`
	Pages   pages           `json:",omitempty"`
}

// Serve answers another broker's message. Its error says that the message is none.
func (s *Service) Serve(ctx context.Context, body []byte) ([]byte, error) {
	var m message
	if err := json.Unmarshal(body, &m); err != nil {
		return nil, fmt.Errorf("a message about share groups: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	a, err := s.serve(ctx, &m)
	if err != nil {
		a = answer{Failure: refusal.RemoteOf(err)}
	}
	return json.Marshal(a)
}

func (s *Service) serve(ctx context.Context, m *message) (a answer, err error) {
	switch {
	case m.Letters != nil:
		return a, s.cluster.Append(ctx, m.Letters.To, m.Letters.Batch)
	case m.Ends != nil:
		for _, name := range m.Ends {
			match := engine.NoMatch
			if partition, err := s.cluster.Replica(name); err == nil {
				match, _ = partition.FindOffset(replication.Latest, engine.NoEpoch, false) // -1 stands for any error
			}
			a.Offsets = append(a.Offsets, match.Offset)
		}
		return a, nil
	case len(m.Group) == 0 || len(m.Group) > math.MaxInt16:
		return a, kerr.InvalidGroupID
	case m.Create:
		return a, s.cluster.CreateGroup(ctx, string(m.Group))
	}
	refused, err := machine.Do(ctx, s.shards, string(m.Group), func(sh *shard, step *machine.Step) (err error) {
		a, err = sh.serve(step, m)
		return err
	})
	return a, cmp.Or(err, refused)
}

func (s *Service) ask(ctx context.Context, broker int32, m *message) (a answer, err error) {
	if broker == s.settings.ID {
		return s.serve(ctx, m)
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	body, err := json.Marshal(m)
	if err == nil {
		body, err = s.cluster.Ask(ctx, broker, body)
	}
	if err == nil {
		err = json.Unmarshal(body, &a)
	}
	if err == nil && a.Failure == nil && (len(a.Outcomes) != len(m.Operations) || len(a.Offsets) != len(a.Summaries)+len(m.Ends)) {
		err = errors.New("the answer does not fit the message")
	}
	if err != nil {
		return a, refusal.New(kerr.CoordinatorNotAvailable, "broker %d does not answer: %v", broker, err)
	}
	return a, a.Failure.Err()
}

func (s *Service) askStore(ctx context.Context, m *message) (answer, error) {
	return s.askCoordinator(ctx, stateTopic, m)
}

func (s *Service) askCoordinator(ctx context.Context, topic string, m *message) (answer, error) {
	broker, err := s.cluster.Coordinator(ctx, topic, string(m.Group))
	if err != nil {
		return answer{}, err
	}
	a, err := s.ask(ctx, broker, m)
	if errors.Is(err, kerr.NotCoordinator) { // which would send a client looking for its group's
		err = refusal.New(kerr.CoordinatorNotAvailable, "broker %d no longer has the group's state", broker)
	}
	return a, err
}

// addUnread adds to each lag what the log has beyond the window's end.
func (s *Service) addUnread(ctx context.Context, summaries []Summary, ends []int64) {
	im, byLeader := s.image.Load(), map[int32][]int{}
	for i, summary := range summaries {
		leader := meta.NoLeader
		if t := im.TopicByID(summary.Topic); t != nil && int(summary.Index) < len(t.Partitions) {
			leader = t.Partitions[summary.Index].Leader
		}
		byLeader[leader] = append(byLeader[leader], i)
	}
	var asking sync.WaitGroup
	for leader, places := range byLeader {
		asking.Go(func() {
			m := new(message)
			for _, i := range places {
				m.Ends = append(m.Ends, summaries[i].Partition)
			}
			a, err := s.ask(ctx, leader, m)
			for j, i := range places {
				if err != nil || a.Offsets[j] < 0 {
					summaries[i].Lag = -1
				} else {
					summaries[i].Lag += max(a.Offsets[j]-ends[i], 0)
				}
			}
		})
	}
	asking.Wait()
}
