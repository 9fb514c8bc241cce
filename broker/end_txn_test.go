package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestTxnEndThatKeepsTheEpoch(t *testing.T) {
	c := transactionalTopic(t, 1).client
	for version := range int16(newEnd) {
		x := newTransactor(newTopic(c, 2))
		x.wantEnd("a commit of nothing", version, true, kerr.InvalidTxnState)
		x.wantEnd("an abort of nothing", version, false, kerr.InvalidTxnState)
		for sequence, commit := range []bool{true, false} {
			x.add(0, 1)
			x.write(oldProduce, int32(sequence), "a")
			x.named("").wantEnd("no id", version, commit, kerr.InvalidRequest)
			x.named("unknown").wantEnd("an unknown id", version, commit, kerr.InvalidProducerIDMapping)
			x.as(x.producerID+1, 0).wantEnd("another producer id", version, commit, kerr.InvalidProducerIDMapping)
			x.as(x.producerID, 1).wantEnd("another epoch", version, commit, fencedAt(version, 2))
			x.end(version, commit)
			x.wantEnd("a repeat", version, commit, nil)
			x.wantEnd("the opposite", version, !commit, kerr.InvalidTxnState)
		}
		x.wantLog("a COMMIT a ABORT aborted@2 4/4", "COMMIT ABORT 2/2")
	}
}

func TestTxnEndThatRaisesTheEpoch(t *testing.T) {
	x := newTransactor(transactionalTopic(t, 1))
	x.wantEnd("a commit of nothing", newEnd, true, kerr.InvalidTxnState)
	for _, commit := range []bool{true, false} {
		x.write(newProduce, 0, "a")
		next := x.end(newEnd, commit)
		wantEqual(t, "the next producer", next, x.as(x.producerID, x.epoch+1))
		wantEqual(t, "that of a repeat", x.end(newEnd, commit), next)
		x.wantEnd("the opposite", newEnd, !commit, kerr.InvalidTxnState)
		next.wantEnd("a commit of nothing", newEnd, true, kerr.InvalidTxnState)

		after := next.end(newEnd, false)
		wantEqual(t, "after an abort of nothing", after, x.as(x.producerID, x.epoch+2))
		refused, code := x.endTxn(newEnd, commit)
		x.want("two epochs late", code, kerr.ProducerFenced)
		wantEqual(t, "a refusal's producer", refused, x.as(-1, -1))
		x = after
	}
	x.wantLog("a COMMIT a ABORT aborted@2 4/4")
}

func TestTxnLateRequestsDoNotLandInTheNext(t *testing.T) {
	late := newTransactor(transactionalTopic(t, 2))
	late.write(newProduce, 0, "a")
	next := late.end(newEnd, false)
	next.write(newProduce, 0, "b", "b")

	for _, p := range late.produce(late.writeOf(newProduce, 1, "late", "late")) {
		late.want("a late write", p.ErrorCode, kerr.InvalidProducerEpoch)
	}
	late.wantEnd("a late abort", newEnd, false, kerr.ProducerFenced)
	late.want("a late marker", next.writeTxnMarkers(2, 2, false, 1000, 0), kerr.InvalidProducerEpoch)
	next.end(newEnd, true)
	late.wantLog("a ABORT b COMMIT aborted@0 4/4", "b COMMIT 2/2")
}

func TestNextTransactionNeedNotBackOff(t *testing.T) {
	x := newTransactor(transactionalTopic(t, 2))
	for i := range 20 {
		if i%2 == 0 {
			x.add(0, 1)
		}
		x.write(newProduce, 0, "a", "b")
		next, code := x.endTxn(newEnd, true)
		x.want("a commit", code, nil)
		if i%3 == 0 {
			x.wantEnd("its repeat", newEnd, true, nil)
		}
		x = next
	}
	x.successor(1000)
	wantEqual(t, "last stable offset", x.fetch(x.stableFetchOf(40))[0].LastStableOffset, 40)
}
