package engine

import (
	"encoding/base64"
	"fmt"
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

func (s *logState) code(c *coder) {
	topic, id := []byte(s.Topic), s.TopicID[:]
	c.bytes(&topic)
	c.bytes(&id)
	s.Topic = string(topic)
	copy(s.TopicID[:], id)
	number(c, &s.Partition)
	c.numbers(&s.Revision, &s.Stream)
	c.flag(&s.Removed)
	c.numbers(&s.Start, &s.End, &s.Synced, &s.Committed, &s.IndexInterval)
	number(c, &s.RecordedEpoch)
	s.Compaction.code(c)
	list(c, &s.Segments, (*segmentState).code)
	list(c, (*[]epochStart)(&s.Epochs), (*epochStart).code)
	list(c, &s.Producers, (*producer).code)
	list(c, &s.Open, (*openTransaction).code)
	list(c, &s.Holds, (*hold).code)
	if c.ended() {
		return
	}
	number(c, &s.SyncedEpoch)
	for i := range s.Segments {
		list(c, &s.Segments[i].Flaws, (*Flaw).code)
	}
}

func (s *logState) encode() []byte {
	var c coder
	s.code(&c)
	return c.data
}

func decodeState(data []byte) (*logState, error) {
	s, c := &logState{SyncedEpoch: NoEpoch}, decoder(data)
	s.code(c)
	return s, c.err
}
