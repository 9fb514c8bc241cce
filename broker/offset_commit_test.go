package broker_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

func TestOffsetCommitAtEveryVersion(t *testing.T) {
	b := startCoordinator(t)
	tp := newTopic(dial(t, b), 2)
	atEveryVersion(t, kmsg.OffsetCommit, func(t *testing.T, v int16) {
		g := newGroup(t, b)
		req := g.commitOf(tp, 7)
		req.Version = v
		req.Topics[0].Partitions = append(req.Topics[0].Partitions,
			kmsg.OffsetCommitRequestTopicPartition{Partition: 1, Metadata: new(strings.Repeat("m", 4097))}, kmsg.OffsetCommitRequestTopicPartition{Partition: 2})
		req.Topics = append(req.Topics, g.commitOf(topic{name: "unknown", id: [16]byte{1}}, 1).Topics...)
		resp := call[*kmsg.OffsetCommitResponse](g.client, req)
		for i, want := range []*kerr.Error{nil, kerr.OffsetMetadataTooLarge, kerr.UnknownTopicOrPartition} {
			wantAnswer(t, i, resp.Topics[0].Partitions[i].ErrorCode, want)
		}
		unknown := map[bool]*kerr.Error{false: kerr.UnknownTopicOrPartition, true: kerr.UnknownTopicID}[v >= 10]
		wantAnswer(t, "unknown topic", resp.Topics[1].Partitions[0].ErrorCode, unknown)
		wantEqual(t, "offsets", g.offsets(false), "7")
	})
}

func TestOnlyTheCurrentGenerationCommits(t *testing.T) {
	g := newGroup(t, startCoordinator(t))
	tp, m := newTopic(g.client, 1), g.joiner()
	g.wantCommitAs("stranger", 1, tp, kerr.GroupIDNotFound)
	old := g.commitOf(tp, 1)
	old.Version, old.Generation = 8, 1
	g.wantCommit(old, kerr.IllegalGeneration)

	g.gather(m)
	g.wantCommitAs(m.join.MemberID, 1, tp, kerr.RebalanceInProgress)
	m.wantSync(m.syncOf(), nil)
	g.wantCommitAs(m.join.MemberID, 2, tp, kerr.IllegalGeneration)
	g.wantCommitAs("", -1, tp, kerr.UnknownMemberID)
	wantEqual(t, "offsets", g.offsets(false), "")

	// Members commit what they have read before they join again.
	newcomer := g.joiner()
	newcomer.send(newcomer.join)
	g.await("PreparingRebalance", 2)
	g.wantCommitAs(m.join.MemberID, 1, tp, nil)
}

func TestAnOldMemberEpochCommitsOnlyWhatItStillHolds(t *testing.T) {
	g := newGroup(t, startCoordinator(t))
	tp := newTopic(g.client, 1)
	a, b := g.beater("a", tp), g.beater("b", tp)
	a.want(a.beatOf(), "2 [0]")
	b.want(b.beatOf(), "3 []")
	a.want(a.beatOf(), "3 [0]")
	for epoch, want := range []*kerr.Error{kerr.StaleMemberEpoch, kerr.StaleMemberEpoch, nil, nil, kerr.StaleMemberEpoch} {
		g.wantCommitAs("a", int32(epoch), tp, want)
	}
	g.wantCommitAs("b", 2, tp, kerr.StaleMemberEpoch)
	g.wantCommitAs("", -1, tp, kerr.UnknownMemberID)
	old := g.commitOf(tp, 1)
	old.Version, old.MemberID, old.Generation = 8, "a", 3
	g.wantCommit(old, kerr.UnsupportedVersion)
}

func TestACommitThatExceedsABatchIsRefusedWhole(t *testing.T) {
	g := newGroup(t, startCoordinator(t, "message.max.bytes=2000"))
	req := g.commitOf(newTopic(g.client, 1), 1)
	req.Topics = slices.Repeat(req.Topics, 100)
	g.wantCommit(req, kerr.InvalidCommitOffsetSize)
	wantEqual(t, "offsets", g.offsets(false), "")
}

// offsetRecords reads __consumer_offsets as a lag monitor does.
func offsetRecords(c *client) (lines []string) {
	req := topic{client: c, name: "__consumer_offsets"}.fetchOf(0)
	req.Version, req.MaxWaitMillis = 12, 0
	for _, r := range recordsIn(c.t, c.fetch(req)[0].RecordBatches) {
		lines = append(lines, offsetRecord(c.t, r))
	}
	return lines
}

func offsetRecord(t testing.TB, r record.Record) string {
	if r.Value == nil {
		return "tombstone"
	}
	if r.Key[1] == 2 {
		var group kmsg.GroupMetadataValue
		must(t, group.ReadFrom(r.Value))
		return fmt.Sprintf("generation %d of %d", group.Generation, len(group.Members))
	}
	var key kmsg.OffsetCommitKey
	var value kmsg.OffsetCommitValue
	must(t, key.ReadFrom(r.Key))
	must(t, value.ReadFrom(r.Value))
	return fmt.Sprintf("%s %s %d %d", key.Group, key.Topic, key.Partition, value.Offset)
}

func TestOffsetsAreInKafkasFormatAndGoWithTheirTopic(t *testing.T) {
	g := newGroup(t, startCoordinator(t))
	tp, m := newTopic(g.client, 1), g.joiner()
	g.form(m)
	g.wantCommitAs(m.join.MemberID, 1, tp, nil)
	tp.delete()
	createTopic(g.client, tp.name, 1)
	wantEqual(t, "offsets", g.offsets(false), "")
	eventually(t, "the tombstone", func() bool { return len(offsetRecords(g.client)) == 4 })
	wantEqual(t, "records", strings.Join(offsetRecords(g.client), ", "), "generation 0 of 0, generation 1 of 1, "+g.id+" "+tp.name+" 0 1, tombstone")
}

func TestExpiryRunsByItself(t *testing.T) {
	g := newGroup(t, startCoordinator(t, "offsets.retention.check.interval.ms=10"))
	req := g.commitOf(newTopic(g.client, 1), 1)
	req.Version, req.RetentionTimeMillis = 2, soonMs
	g.wantCommit(req, nil)
	g.await("Dead", 0)
}
