package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestTxnOffsetCommitAtEveryVersion(t *testing.T) {
	b := startCoordinator(t)
	atEveryVersion(t, kmsg.TxnOffsetCommit, func(t *testing.T, v int16) {
		g := newGroup(t, b)
		tp := newTopic(g.client, 1)
		g.wantCommit(g.commitOf(tp, 1), nil)
		call[*kmsg.FindCoordinatorResponse](g.client, &kmsg.FindCoordinatorRequest{Version: 2, CoordinatorType: 1})
		var p *kmsg.InitProducerIDResponse
		awaitGroups(t, "a producer id", func() bool {
			p = call[*kmsg.InitProducerIDResponse](g.client, &kmsg.InitProducerIDRequest{TransactionalID: &g.id, TransactionTimeoutMillis: longPoll})
			return p.ErrorCode == 0
		})
		commit := func(offset int64, edit func(*kmsg.TxnOffsetCommitRequest), want *kerr.Error) {
			t.Helper()
			req := &kmsg.TxnOffsetCommitRequest{
				Version: v, TransactionalID: g.id, Group: g.id, ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch, Generation: -1,
				Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: tp.name, TopicID: tp.id, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}}},
			}
			if edit != nil {
				edit(req)
			}
			wantAnswer(t, offset, call[*kmsg.TxnOffsetCommitResponse](g.client, req).Topics[0].Partitions[0].ErrorCode, want)
		}
		for _, outcome := range []struct {
			commit  bool
			offsets string
		}{{false, "1"}, {true, "2"}} {
			if v < 5 {
				commit(9, nil, map[bool]*kerr.Error{false: kerr.InvalidTxnState, true: kerr.TransactionAbortable}[v == 4])
				add := &kmsg.AddOffsetsToTxnRequest{TransactionalID: g.id, Group: g.id, ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch}
				awaitGroups(t, "the group to be added", func() bool { return call[*kmsg.AddOffsetsToTxnResponse](g.client, add).ErrorCode == 0 })
			}
			commit(2, nil, nil)
			commit(8, func(r *kmsg.TxnOffsetCommitRequest) { r.ProducerEpoch++ }, kerr.InvalidProducerEpoch)
			if v >= 3 {
				commit(7, func(r *kmsg.TxnOffsetCommitRequest) { r.MemberID, r.Generation = "stranger", 1 }, kerr.UnknownMemberID)
			}
			wantEqual(t, "offsets", g.offsets(false)+" "+g.offsets(true), "1 UNSTABLE_OFFSET_COMMIT")
			end := &kmsg.EndTxnRequest{Version: min(v, 5), TransactionalID: g.id, ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch, Commit: outcome.commit}
			ended := call[*kmsg.EndTxnResponse](g.client, end)
			if wantAnswer(t, "end", ended.ErrorCode, nil); v >= 5 {
				p.ProducerEpoch = ended.ProducerEpoch
			}
			awaitGroups(t, "the marker", func() bool { return g.offsets(true) == outcome.offsets })
		}
	})
}

func TestOffsetsAndRecordsOfATransactionEndTogether(t *testing.T) {
	g := newGroup(t, startCoordinator(t))
	x := newTransactor(newTopic(g.client, 1))
	x.write(newProduce, 0, "a")
	x.commitOffset(g, 1)
	x = x.end(newEnd, true)
	x.write(newProduce, 0, "b")
	x.commitOffset(g, 2)
	x = x.end(newEnd, false)
	wantEqual(t, "offsets after an abort", g.offsets(true), "1")

	x.write(newProduce, 0, "c")
	x.commitOffset(g, 3)
	wantEqual(t, "offsets meanwhile", g.offsets(true), "UNSTABLE_OFFSET_COMMIT")
	x.successor(60000)
	wantEqual(t, "offsets after fencing", g.offsets(true), "1")
	x.wantLog("a COMMIT b ABORT c ABORT aborted@2 aborted@4 6/6")
}
