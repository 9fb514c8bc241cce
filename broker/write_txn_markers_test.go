package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestTxnOperatorAborts(t *testing.T) {
	c := transactionalTopic(t, 1).client
	for version := int16(2); version >= 0; version-- {
		x := newTransactor(newTopic(c, 1)).successor(60000)
		x.write(newProduce, 0, "a")
		x.want("an unknown partition", x.writeTxnMarkers(version, 0, false, 0, 1), kerr.UnknownTopicOrPartition)
		x.want("an old epoch", x.as(x.producerID, 0).writeTxnMarkers(version, 0, false, 0, 0), kerr.InvalidProducerEpoch)
		x.wantLog("0/1")
		x.want("an abort", x.writeTxnMarkers(version, 0, false, 0, 0), nil)
		x.want("an old coordinator", x.writeTxnMarkers(version, 0, true, -1, 0), kerr.TransactionCoordinatorFenced)
		x.wantLog("a ABORT aborted@0 2/2")
	}
}

func TestMarkerThatRaisesTheEpochIsStoredOnce(t *testing.T) {
	x := newTransactor(transactionalTopic(t, 1))
	x.write(newProduce, 0, "a")
	for range 2 {
		x.want("a marker", x.as(x.producerID, 1).writeTxnMarkers(2, 2, true, 0, 0), nil)
	}
	x.want("no producer", x.as(-1, 0).writeTxnMarkers(2, 0, true, 0, 0), kerr.InvalidRequest)
	x.wantLog("a COMMIT 2/2")
}
