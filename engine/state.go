package engine

import (
	"encoding/base64"
	"fmt"

	"github.com/weir-mq/weir/internal/coder"
)

// TopicID tells a topic from an earlier one of the same name.
type TopicID [16]byte

// String spells the id as Kafka does.
func (id TopicID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// MarshalText implements encoding.TextMarshaler.
func (id TopicID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *TopicID) UnmarshalText(text []byte) error {
	decoded, err := base64.RawURLEncoding.AppendDecode(nil, text)
	if err != nil || len(decoded) != len(id) {
		return fmt.Errorf("%.40q is not a topic id", text)
	}
	*id = TopicID(decoded)
	return nil
}

// Name identifies a partition.
type Name struct {
	Topic     string
	TopicID   TopicID
	Partition int32
}

// String returns the name of the partition's folder.
func (n Name) String() string { return fmt.Sprintf("%s-%d", n.Topic, n.Partition) }

// logState is what a checkpoint or the journal records of a log. It is only ever recorded
// after the files that it describes have been synced.
type logState struct {
	Name
	// Revision orders the states of one log: the highest wins.
	Revision int64
	// Stream ties journal entries to this log. A truncation starts a new stream, which
	// cancels the entries of the old one.
	Stream  int64
	Removed bool

	Start, End int64
	// Synced is how much is known to have reached the disk. Recovery alone puts it above End.
	Synced int64
	// SyncedEpoch is the leader epoch of the batch that ends at Synced, or NoEpoch.
	SyncedEpoch   int32
	Committed     int64
	IndexInterval int64
	RecordedEpoch int32
	Compaction    compactionState

	Segments  []segmentState
	Epochs    epochs
	Producers []producer
	Open      []openTransaction
	Holds     []hold

	// unsure, which is not stored, says that more than Synced may have been synced. Then nothing is a torn tail.
	unsure bool
}

func (s *logState) code(c *coder.Coder) {
	id := s.TopicID[:]
	c.Text(&s.Topic)
	c.Bytes(&id)
	copy(s.TopicID[:], id)
	coder.Numbers(c, &s.Partition)
	coder.Numbers(c, &s.Revision, &s.Stream)
	c.Flag(&s.Removed)
	coder.Numbers(c, &s.Start, &s.End, &s.Synced, &s.Committed, &s.IndexInterval)
	coder.Numbers(c, &s.RecordedEpoch)
	s.Compaction.code(c)
	coder.List(c, &s.Segments, (*segmentState).code)
	coder.List(c, (*[]epochStart)(&s.Epochs), (*epochStart).code)
	coder.List(c, &s.Producers, (*producer).code)
	coder.List(c, &s.Open, (*openTransaction).code)
	coder.List(c, &s.Holds, (*hold).code)
	if ended(c) {
		return
	}
	coder.Numbers(c, &s.SyncedEpoch)
	for i := range s.Segments {
		coder.List(c, &s.Segments[i].Flaws, (*Flaw).code)
	}
}

// ended says that a state or a checkpoint stops short of its last fields, which format 1 leaves optional.
// The folders in e2e/testdata/stored lack them, and every build has to open those.
func ended(c *coder.Coder) bool { return c.Reading() && !c.More() }

func (s *logState) encode() []byte { return coder.Append(nil, s.code) }

func decodeState(data []byte) (*logState, error) {
	s := &logState{SyncedEpoch: NoEpoch}
	return s, coder.Read(data, s.code)
}
