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
		x := newTransactor(newTopic(g.client, 1))
		g.wantCommit(g.commitOf(x.topic, 1), nil)
		for _, outcome := range []struct {
			commit  bool
			offsets string
		}{{false, "1"}, {true, "2"}} {
			if v < 5 {
				outside := map[bool]*kerr.Error{false: kerr.InvalidTxnState, true: kerr.TransactionAbortable}[v == 4]
				x.want("before the group is added", x.txnOffsetCommit(x.commitOf(v, g, 9)), outside)
				x.want("AddOffsetsToTxn", x.addOffsetsToTxn(0, g.id), nil)
			}
			x.want("a commit", x.txnOffsetCommit(x.commitOf(v, g, 2)), nil)
			x.want("a later epoch", x.txnOffsetCommit(x.as(x.producerID, x.epoch+1).commitOf(v, g, 8)), kerr.InvalidProducerEpoch)
			if v >= 3 {
				req := x.commitOf(v, g, 7)
				req.MemberID, req.Generation = "stranger", 1
				x.want("an unknown member", x.txnOffsetCommit(req), kerr.UnknownMemberID)
			}
			wantEqual(t, "offsets", g.offsets(false)+" "+g.offsets(true), "1 UNSTABLE_OFFSET_COMMIT")
			x = x.end(min(v, newEnd), outcome.commit)
			wantEqual(t, "offsets after the marker", g.offsets(true), outcome.offsets)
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
