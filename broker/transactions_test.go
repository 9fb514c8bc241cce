package broker_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestTxnTimesOut(t *testing.T) {
	x := newTransactor(transactionalTopic(t, 1)).successor(1)
	x.add(0)
	x.awaitState("CompleteAbort")
	x.wantLog("ABORT 1/1")
	wantProduced(t, "a write", x.produce(x.writeOf(newProduce, 0, "a"))[0], kerr.InvalidProducerEpoch, -1)
	x.wantEnd("an old commit", oldEnd, true, kerr.ProducerFenced)
	x.wantEnd("a new commit", newEnd, true, kerr.InvalidTxnState)
	wantEqual(t, "after an abort", x.end(newEnd, false).epoch, x.epoch+1)
	next, code := x.initProducerID(4, 60000)
	x.want("recovery", code, nil)
	wantEqual(t, "after recovery", next.epoch, x.epoch+1)
}

func TestTxnEndsThoughItsTopicIsDeleted(t *testing.T) {
	x := newTransactor(transactionalTopic(t, 1))
	kept := x
	kept.topic = newTopic(x.client, 1)
	x.write(newProduce, 0, "a")
	kept.write(newProduce, 0, "b")
	x.delete()
	x.end(newEnd, true)
	kept.wantLog("b COMMIT 2/2")
}

func TestIdleTransactionalIDExpires(t *testing.T) {
	tp := transactionalTopic(t, 1, "transactional.id.expiration.ms=500", "transaction.remove.expired.transaction.cleanup.interval.ms=10")
	var busy transactor
	eventually(t, "a transaction to begin before its id expires", func() bool {
		busy = newTransactor(tp)
		return busy.addPartitionsToTxn(3, false, 0)[0] == 0
	})
	idle := newTransactor(tp)
	idle.awaitState("")
	idle.want("its add", idle.addPartitionsToTxn(3, false, 0)[0], kerr.InvalidProducerIDMapping)
	if next := idle.successor(1000); next.producerID == idle.producerID || next.epoch != 0 {
		t.Errorf("the id came back as producer %d at epoch %d", next.producerID, next.epoch)
	}
	wantEqual(t, "an older id's state", busy.describe().State, "Ongoing")
}

func TestTransactionStateHasKafkasFormat(t *testing.T) {
	x := newTransactor(transactionalTopic(t, 1, "transaction.state.log.num.partitions=1"))
	x.write(newProduce, 0, "a")
	x.wantEnd("a commit", newEnd, true, nil)

	var got []string
	for state := (topic{client: x.client, name: "__transaction_state"}); len(got) < 4; { // the last comes unasked
		req := state.fetchOf(int64(len(got)))
		req.Version, req.MaxWaitMillis = 12, longPoll
		p := x.fetch(req)[0]
		must(t, kerr.ErrorForCode(p.ErrorCode))
		for _, r := range recordsIn(t, p.RecordBatches) {
			var key kmsg.TxnMetadataKey
			var v kmsg.TxnMetadataValue
			must(t, errors.Join(key.ReadFrom(r.Key), v.ReadFrom(r.Value)))
			wantEqual(t, "key", key, kmsg.TxnMetadataKey{TransactionalID: x.txnID})
			wantEqual(t, "producer id", v.ProducerID, x.producerID)
			got = append(got, fmt.Sprintf("%s epoch=%d topics=%d protocol=%d", v.State, v.ProducerEpoch, len(v.Topics), v.ClientTransactionVersion))
		}
	}
	wantEqual(t, "records", strings.Join(got, ", "), "Empty epoch=0 topics=0 protocol=0, Ongoing epoch=0 topics=1 protocol=2, "+
		"PrepareCommit epoch=1 topics=1 protocol=2, CompleteCommit epoch=1 topics=0 protocol=2")
}

func TestTransactionsSurviveARestart(t *testing.T) {
	settings := slices.Concat(smallStateTopics, []string{"log.dirs=" + t.TempDir()})
	b := start(t, settings...)
	tp := newTopic(dial(t, b), 1)
	committed, open, recovered, short := newTransactor(tp), newTransactor(tp), newTransactor(tp), newTransactor(newTopic(tp.client, 1))
	committed.write(newProduce, 0, "a")
	open.write(newProduce, 0, "b")
	_, code := recovered.initProducerID(4, 60000)
	recovered.want("recovery", code, nil)
	committed.wantEnd("a commit", newEnd, true, nil)
	short.successor(500).add(0)
	must(t, b.Close())

	c := dial(t, start(t, settings...))
	committed.via(c).wantEnd("its repeat", newEnd, true, nil)
	committed.via(c).wantLog("a 1/3")
	open.via(c).write(newProduce, 1, "c")
	open.via(c).end(newEnd, false)
	open.via(c).wantLog("a b COMMIT c ABORT aborted@1 5/5")
	next, code := recovered.via(c).initProducerID(4, 60000)
	next.want("a repeat of the recovery", code, nil)
	wantEqual(t, "its epoch", next.epoch, 1)
	short.via(c).awaitState("CompleteAbort")
}

func TestSuccessorFinishesADecidedTransaction(t *testing.T) {
	c := startCluster(t, 3, slices.Concat(smallStateTopics, []string{"controlled.shutdown.enable=false"})...)
	x := transactor{topic: topic{client: c.dial(1)}, txnID: "txn"}
	first := x.coordinator()
	c.awaitInSync()
	x = x.via(c.dial(first)).successor(60000)
	bystander := first%3 + 1
	x.via(c.dial(bystander)).wantEnd("at another broker", newEnd, false, kerr.NotCoordinator)

	leader := c.add()
	x.name, x.id = "t", c.createAssigned("t", [][]int32{{leader}})
	x.via(c.dial(leader)).write(newProduce, 0, "a")
	c.stop(leader)
	next, code := x.endTxn(newEnd, true)
	x.want("a commit", code, nil)
	x.want("an add while the marker cannot be written", next.addPartitionsToTxn(3, false, 0)[0], kerr.ConcurrentTransactions)
	wantEqual(t, "state", x.describe().State, "PrepareCommit")

	c.stop(first)
	c.restart(leader)
	reader, req := x.via(c.dial(leader)), x.stableFetchOf(0)
	eventually(t, "the marker", func() bool { return reader.fetch(req)[0].LastStableOffset == 2 })
	reader.wantLog("a COMMIT 2/2")
	x = x.via(c.dial(reader.coordinator()))
	wantEqual(t, "epoch after a repeat", x.end(newEnd, true).epoch, next.epoch)
}
