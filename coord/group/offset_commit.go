package group

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/machine"
	"github.com/weir-mq/weir/coord/meta"
	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/refusal"
)

// offsetRecordBytes is about what an offset's record takes beside its strings.
const offsetRecordBytes = 60

// A commit is an OffsetCommit or a TxnOffsetCommit.
type commit struct {
	group, member string
	instance      *string
	generation    int32 // or member epoch; negative from a client that is no member
	transactional bool
	// knowsEpochs says that the request's version has the errors of the consumer protocol.
	knowsEpochs bool
	writer      machine.Writer // if transactional

	catalog *catalog
	entries []commitEntry
}

// A commitEntry is the offset for a partition that exists.
type commitEntry struct {
	topicPartition
	offset
	refused error
	code    *int16 // in the reply
}

// CommitOffsets answers OffsetCommit.
func (c *Coordinator) CommitOffsets(caller machine.Caller, req *kmsg.OffsetCommitRequest, answer func(kmsg.Response)) bool {
	cm := commit{
		group: req.Group, member: req.MemberID, instance: req.InstanceID, generation: req.Generation,
		knowsEpochs: req.Version >= 9, catalog: c.catalog.Load(),
	}
	nowMs, expiresMs := time.Now().UnixMilli(), int64(noExpiry)
	if req.RetentionTimeMillis != -1 {
		expiresMs = max(0, nowMs+min(req.RetentionTimeMillis, math.MaxInt64-nowMs))
	}
	resp := &kmsg.OffsetCommitResponse{Version: req.Version, Topics: make([]kmsg.OffsetCommitResponseTopic, len(req.Topics))}
	for i, t := range req.Topics {
		results := make([]kmsg.OffsetCommitResponseTopicPartition, len(t.Partitions))
		resp.Topics[i] = kmsg.OffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: results}
		cm.entries = slices.Grow(cm.entries, len(t.Partitions))
		for j, p := range t.Partitions {
			o := offset{position: p.Offset, leaderEpoch: p.LeaderEpoch, metadata: text(p.Metadata), committedMs: nowMs, expiresMs: expiresMs}
			if req.Version == 1 && p.Timestamp != -1 {
				o.committedMs = p.Timestamp
			}
			results[j].Partition = p.Partition
			cm.add(t.Topic, t.TopicID, req.Version >= 10, p.Partition, o, &results[j].ErrorCode)
		}
	}
	done := func(err error) {
		cm.answer(err)
		answer(resp)
	}
	switch {
	case tooLong(req.Group):
		done(kerr.InvalidGroupID)
	case len(cm.entries) == 0:
		done(nil)
	default:
		return machine.Start(caller, c.runtime, req.Group, cm.run, done)
	}
	return true
}

// CommitOffsetsInTransaction answers TxnOffsetCommit. verify asks the transaction's coordinator
// whether the producer may write to a partition of __consumer_offsets.
func (c *Coordinator) CommitOffsetsInTransaction(ctx context.Context, req *kmsg.TxnOffsetCommitRequest,
	verify func(partition int32) (engine.Guard, error),
) *kmsg.TxnOffsetCommitResponse {
	cm := commit{
		group: req.Group, member: req.MemberID, instance: req.InstanceID, generation: req.Generation, transactional: true,
		knowsEpochs: req.Version >= 6, catalog: c.catalog.Load(), writer: machine.Writer{ProducerID: req.ProducerID, Epoch: req.ProducerEpoch},
	}
	nowMs := time.Now().UnixMilli()
	resp := &kmsg.TxnOffsetCommitResponse{Version: req.Version, Topics: make([]kmsg.TxnOffsetCommitResponseTopic, len(req.Topics))}
	for i, t := range req.Topics {
		results := make([]kmsg.TxnOffsetCommitResponseTopicPartition, len(t.Partitions))
		resp.Topics[i] = kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: results}
		for j, p := range t.Partitions {
			o := offset{position: p.Offset, leaderEpoch: p.LeaderEpoch, metadata: text(p.Metadata), committedMs: nowMs, expiresMs: noExpiry}
			results[j].Partition = p.Partition
			cm.add(t.Topic, t.TopicID, req.Version >= 6, p.Partition, o, &results[j].ErrorCode)
		}
	}
	if !validID(req.Group) {
		cm.answer(kerr.InvalidGroupID)
	} else if len(cm.entries) > 0 {
		partition, err := c.runtime.Partition(req.Group)
		if err == nil {
			cm.writer.Guard, err = verify(partition)
		}
		if err == nil {
			err = c.do(ctx, req.Group, cm.run)
		}
		cm.answer(err)
	}
	return resp
}

// add takes in one partition's offset, or refuses it in code.
func (cm *commit) add(name string, id meta.TopicID, byID bool, partition int32, o offset, code *int16) {
	t, err := cm.catalog.find(name, id, byID, partition)
	if err != nil {
		*code = refusal.Code(err)
		return
	}
	o.topicID = t.ID
	cm.entries = append(cm.entries, commitEntry{topicPartition: topicPartition{t.Name, partition}, offset: o, code: code})
}

// answer fills in the reply. An error of the whole commit goes before those of its entries.
func (cm *commit) answer(err error) {
	for _, e := range cm.entries {
		*e.code = refusal.Code(cmp.Or(err, e.refused))
	}
}

func (cm *commit) run(sh *shard, s *machine.Step) error {
	size := 0
	for i := range cm.entries {
		if e := &cm.entries[i]; len(e.metadata) > sh.settings.MaxOffsetMetadataBytes {
			e.refused = kerr.OffsetMetadataTooLarge
		} else {
			size += offsetRecordBytes + len(cm.group) + len(e.topic) + len(e.metadata)
		}
	}
	if err := cm.admit(sh.groups[cm.group], s); err != nil {
		return err
	}
	if size > cm.catalog.maxBatchBytes {
		return kerr.InvalidCommitOffsetSize
	}
	if size > loopGroupBytes && !s.MayBlock {
		return machine.ErrWouldBlock
	}
	if g := sh.groups[cm.group]; cm.grows(g) {
		if err := sh.allowGrowth(s, g); err != nil {
			return err
		}
	}
	if cm.transactional {
		if err := s.Join(cm.writer); err != nil {
			return err
		}
	}
	records, bytes := make([]machine.Record, 0, len(cm.entries)), make([]byte, 0, size)
	for i := range cm.entries {
		if e := &cm.entries[i]; e.refused == nil {
			start := len(bytes)
			bytes = key{kind: kindOffset, group: cm.group, topicPartition: e.topicPartition}.appendTo(bytes)
			middle := len(bytes)
			bytes = e.appendTo(bytes)
			records = append(records, machine.Record{Key: bytes[start:middle], Value: bytes[middle:]})
		}
	}
	s.Write(records...)
	return nil
}

// grows says whether the commit does more than move offsets that the group has.
func (cm *commit) grows(g *group) bool {
	return g == nil || cm.transactional || slices.ContainsFunc(cm.entries, func(e commitEntry) bool {
		old, found := g.offsets[e.topicPartition]
		return !found || len(e.metadata) > len(old.metadata)
	})
}

// admit checks that the sender may commit for the group, which is nil if there is none.
func (cm *commit) admit(g *group, s *machine.Step) error {
	switch outsider := cm.generation < 0; {
	case g.shares():
		return kerr.GroupIDNotFound
	case outsider && (g == nil || g.empty()):
		return nil
	case outsider && cm.transactional && cm.member == "" && cm.instance == nil:
		return nil // a producer that knows only the group's id
	case g == nil && cm.knowsEpochs:
		return kerr.GroupIDNotFound
	case g == nil:
		return kerr.IllegalGeneration
	case g.consumer == nil:
		return g.classic.admitCommit(s, cm)
	}
	err := g.consumer.admitCommit(cm)
	if errors.Is(err, kerr.StaleMemberEpoch) && !cm.knowsEpochs {
		return kerr.IllegalGeneration
	}
	return err
}
