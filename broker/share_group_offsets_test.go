package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (g testGroup) wantShareOffsetsDeleted(want string, topics ...topic) {
	g.t.Helper()
	req := &kmsg.DeleteShareGroupOffsetsRequest{GroupID: g.id}
	for _, tp := range topics {
		req.Topics = append(req.Topics, kmsg.DeleteShareGroupOffsetsRequestTopic{Topic: tp.name})
	}
	wantEqual(g.t, "deletion of offsets", outcomesOf(call[kmsg.Response](g.client, req)), want)
}

func TestShareGroupOffsetsFollowTheWorkAndSteerIt(t *testing.T) {
	b := startCoordinator(t, quickQueues()...)
	w := newWorker(newTopic(dial(t, b), 2))
	g := testGroup{dial(t, b), t, b, w.group}
	w.fill(6)
	wantEqual(t, "no group", g.shareOffsets(), "")
	g.wantShareSeek("OK", w.topic, 0, 1)
	wantEqual(t, "one partition started", g.shareOffsets(), "1 5 {0 0 0}")
	w.want("1-5#1")
	w.wantAck("OK", "1-4 accept release reject accept")
	wantEqual(t, "at work", g.shareOffsets(), "2 2 {1 1 1}")
	w.leave()

	g.wantShareSeek("OK", w.topic, 0, 4)
	w.colleague(b).want("4-5#1")
	g.wantShareOffsetsDeleted("OK")
	g.wantShareOffsetsDeleted("UNKNOWN_TOPIC_OR_PARTITION", topic{name: "unknown"}, newTopic(g.client, 1))
	wantEqual(t, "after deleting no topic", g.shareOffsets(), "4 2 {2 0 0}")
	g.wantShareOffsetsDeleted("OK", w.topic)
	wantEqual(t, "after deleting the topic", g.shareOffsets(), "")

	g.wantShareSeek("OK", w.topic, 0, 6)
	g.wantDeletion(nil)
	wantEqual(t, "after deleting the group", g.shareOffsets(), "")
	w.colleague(b).want("0-5#1")
}

func TestShareGroupOffsetsRefusals(t *testing.T) {
	g := newGroup(t, startCoordinator(t, quickQueues()...))
	tp, consumers := newTopic(g.client, 1), newGroup(t, g.b)
	g.wantShareSeek("UNKNOWN_TOPIC_OR_PARTITION", topic{name: "unknown"}, 0, 0)
	g.wantShareOffsetsDeleted("GROUP_ID_NOT_FOUND", tp)
	g.wantShareSeek("UNKNOWN_TOPIC_OR_PARTITION", tp, 1, 0)
	g.wantShareOffsetsDeleted("UNKNOWN_TOPIC_OR_PARTITION", tp) // the group is there, with no offsets
	g.wantShareSeek("INVALID_REQUEST", tp, 0, -1)
	g.wantShareSeek("OK", tp, 0, 0)
	g.wantShareBeat(g.shareBeatOf("m", 0, tp), "2 [0]")
	g.wantShareSeek("NON_EMPTY_GROUP", tp, 0, 1)
	g.wantShareOffsetsDeleted("NON_EMPTY_GROUP", tp)
	g.wantDeletion(kerr.NonEmptyGroup)
	wantEqual(t, "offsets", g.shareOffsets(), "0 0 {0 0 0}")
	consumers.wantCommit(consumers.commitOf(tp, 1), nil)
	consumers.wantShareSeek("GROUP_ID_NOT_FOUND", tp, 0, 0)
}
