package share

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/meta"
)

// What is here can be called on any broker. The errors have protocol codes.
// None of it knows a group's members, so it is the caller that refuses to change a group that has some.

// A Partition is one of a topic's.
type Partition struct {
	Topic meta.TopicID
	Index int32
}

func (p Partition) compare(q Partition) int {
	return cmp.Or(bytes.Compare(p.Topic[:], q.Topic[:]), cmp.Compare(p.Index, q.Index))
}

// A Summary is how far a group has got in a partition.
type Summary struct {
	Partition
	// StartOffset is that of the first record that is not finished.
	StartOffset int64
	// Lag counts the offsets that are not finished. It is -1 if the partition's leader does not answer.
	Lag int64
	Counts
	Bookmarks Bookmarks `json:",omitempty"`
}

// Counts are what Kafka's protocol has no fields for.
type Counts struct {
	// InFlight records are with a worker, or on their way to the dead-letter topic. Waiting ones are to be
	// delivered again. Dead ones have been rejected or have run out of attempts, and have not been sent back.
	InFlight, Waiting, Dead int64
}

// Weir's own tagged fields, far above Kafka's.
const (
	countsTag = 10000 + iota
	bookmarksTag
	redriveTag
)

// fixedBytes encodes a value, or a list of values, whose size is fixed.
func fixedBytes(value any) []byte {
	data, _ := binary.Append(nil, binary.BigEndian, value) // which fails only for other types
	return data
}

// tagged returns a field, or nil.
func tagged(tags *kmsg.Tags, wanted uint32) (found []byte) {
	tags.Each(func(tag uint32, field []byte) {
		if tag == wanted {
			found = field
		}
	})
	return found
}

// AddTo puts the counts in a tagged field of Weir's own, which other clients pass over. It is for the
// UnknownTags of a partition in a DescribeShareGroupOffsets response.
func (c Counts) AddTo(tags *kmsg.Tags) { tags.Set(countsTag, fixedBytes(c)) }

// CountsIn is the client's side of AddTo. It returns false for an answer of Kafka's.
func CountsIn(tags *kmsg.Tags) (c Counts, found bool) {
	_, err := binary.Decode(tagged(tags, countsTag), binary.BigEndian, &c)
	return c, err == nil
}

// Describe lists the partitions in which a group has a start offset, by topic id and index. A
// partition gets one from SetStart, or when the group first fetches from it.
func (s *Service) Describe(ctx context.Context, group string) ([]Summary, error) {
	if s.image.Load().Topic(stateTopic) == nil {
		return nil, nil
	}
	a, err := s.askStore(ctx, &message{Group: []byte(group), Describe: true})
	if err != nil {
		return nil, err
	}
	s.addUnread(ctx, a.Summaries, a.Offsets)
	return a.Summaries, nil
}

// SetStart has a group start afresh in some partitions, which must exist. A refusal changes none of them.
func (s *Service) SetStart(ctx context.Context, group string, offsets map[Partition]int64) error {
	m := &message{Group: []byte(group)}
	for p, offset := range offsets {
		m.Starts = append(m.Starts, start{p, offset})
	}
	_, err := s.askStore(ctx, m)
	return err
}

// Delete forgets all that a group has done in the given topics, or in every topic if none is given.
func (s *Service) Delete(ctx context.Context, group string, topics ...meta.TopicID) error {
	if s.image.Load().Topic(stateTopic) == nil {
		return nil
	}
	_, err := s.askStore(ctx, &message{Group: []byte(group), Delete: true, Topics: topics})
	return err
}
