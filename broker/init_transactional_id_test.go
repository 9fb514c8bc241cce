package broker_test

import (
	"math"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestTxnIDKeepsItsProducerID(t *testing.T) {
	first := newTransactor(transactionalTopic(t, 1))
	wantEqual(t, "first epoch", first.epoch, 0)
	for version := range int16(6) {
		next, code := first.as(-1, -1).initProducerID(version, 1000)
		first.want("InitProducerId", code, nil)
		wantEqual(t, "instance", next, first.as(first.producerID, version+1))
	}
}

func TestTxnInitRefusals(t *testing.T) {
	x := newTransactor(transactionalTopic(t, 1))
	for _, timeoutMs := range []int32{-1, 0, 900001} {
		next, code := x.initProducerID(5, timeoutMs)
		x.want("a bad timeout", code, kerr.InvalidTransactionTimeout)
		wantEqual(t, "instance", next, x.as(-1, -1))
	}
	for version := int16(3); version <= 5; version++ {
		_, code := x.as(x.producerID+1, x.epoch).initProducerID(version, 1000)
		x.want("another producer id", code, fencedAt(version, 4))
		_, code = x.as(x.producerID, x.epoch+1).initProducerID(version, 1000)
		x.want("another epoch", code, fencedAt(version, 4))
	}
}

func TestTxnInitFencesAndAborts(t *testing.T) {
	old := newTransactor(transactionalTopic(t, 2))
	old.write(newProduce, 0, "a")
	next := old.successor(60000)
	wantEqual(t, "instance", next, old.as(old.producerID, old.epoch+2))
	old.wantLog("a ABORT aborted@0 2/2", "0/0")

	for _, version := range []int16{7, oldProduce, newProduce} {
		for _, p := range old.produce(old.writeOf(version, 0, "known here", "unknown here")) {
			old.want("a write of the old instance", p.ErrorCode, kerr.InvalidProducerEpoch)
			wantEqual(t, "offset", p.BaseOffset, -1)
		}
	}
	for version := range int16(6) {
		old.want("its add", old.addPartitionsToTxn(version, false, 0)[0], fencedAt(version, 2))
		old.wantEnd("its commit", version, true, fencedAt(version, 2))
	}
	next.write(newProduce, 0, "b")
	next.end(newEnd, true)
	old.wantLog("a ABORT b COMMIT aborted@0 4/4", "0/0")
}

func TestTxnRecoveryCanBeRepeated(t *testing.T) {
	x := newTransactor(transactionalTopic(t, 1))
	x.write(newProduce, 0, "a")
	for range 2 {
		next, code := x.initProducerID(4, 60000)
		x.want("recovery", code, nil)
		wantEqual(t, "instance", next, x.as(x.producerID, 1))
	}
	x.wantLog("a ABORT aborted@0 2/2")
	x.successor(60000)
	_, code := x.as(x.producerID, 1).initProducerID(4, 60000)
	x.want("recovery after a new instance", code, kerr.ProducerFenced)

	unknown := x.named(x.txnID+"-unknown").as(7, 7)
	unknown.coordinator()
	next, code := unknown.initProducerID(4, 60000)
	x.want("recovery of an unknown id", code, nil)
	wantEqual(t, "its epoch", next.epoch, 0)
}

func TestTransactionalIDOutlivesItsEpochs(t *testing.T) {
	x := newTransactor(transactionalTopic(t, 1, "log.fsync=never"))
	req := &kmsg.InitProducerIDRequest{TransactionalID: &x.txnID, TransactionTimeoutMillis: 60000}
	for x.epoch < math.MaxInt16-1 {
		burst := slices.Repeat([]kmsg.Request{req}, min(500, int(math.MaxInt16-1-x.epoch)))
		x.send(burst...)
		for range burst {
			x.epoch++
			if resp := receive[*kmsg.InitProducerIDResponse](x.client, req); resp.ProducerEpoch != x.epoch {
				t.Fatalf("got %+v, want epoch %d", resp, x.epoch)
			}
		}
	}
	x.write(newProduce, 0, "a")
	next := x.end(newEnd, true)
	if next.producerID == x.producerID || next.epoch != 0 {
		t.Errorf("producer %d goes on as %d, at epoch %d", x.producerID, next.producerID, next.epoch)
	}
	wantEqual(t, "after a repeated commit", x.end(newEnd, true), next)
	next.write(newProduce, 0, "b")
	next.end(newEnd, true)
	x.wantLog("a COMMIT b COMMIT 4/4")
}

func TestTransactionalIDsAreBounded(t *testing.T) {
	x := newTransactor(transactionalTopic(t, 1, "transaction.state.log.num.partitions=1", "transaction.state.max.bytes=400"))
	_, code := x.named("second").as(-1, -1).initProducerID(5, 1000)
	x.want("a second id", code, kerr.PolicyViolation)
	wantEqual(t, "the first id's next epoch", x.successor(1000).epoch, 1)
}
