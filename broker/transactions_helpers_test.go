package broker_test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

// smallStateTopics spares a test a hundred partitions.
var smallStateTopics = []string{"transaction.state.log.num.partitions=2", "offsets.topic.num.partitions=2"}

// The versions of Produce and EndTxn with which a producer adds its own partitions and keeps
// its epoch, and those with which it does neither.
const (
	oldProduce, newProduce = 11, 13
	oldEnd, newEnd         = 4, 5
)

// A transactor is an instance of a transactional id, which writes to one topic. Its methods send
// requests by hand; those named for a request return the answer's code.
type transactor struct {
	topic
	txnID      string
	producerID int64
	epoch      int16
}

// transactionalTopic returns a topic on a new broker.
func transactionalTopic(t testing.TB, partitions int32, settings ...string) topic {
	t.Helper()
	return newTopic(dial(t, start(t, slices.Concat(smallStateTopics, settings)...)), partitions)
}

// newTransactor starts the first instance of a new id, whose coordinator is the topic's broker.
func newTransactor(tp topic) transactor {
	tp.t.Helper()
	x := transactor{topic: tp, txnID: "txn-" + rand.Text()}
	x.coordinator()
	return x.successor(60000)
}

func (x transactor) coordinator() int32 {
	x.t.Helper()
	resp := call[*kmsg.FindCoordinatorResponse](x.client, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorType: 1, CoordinatorKey: x.txnID})
	x.want("FindCoordinator", resp.ErrorCode, nil)
	return resp.NodeID
}

func (x transactor) want(what string, code int16, want *kerr.Error) {
	x.t.Helper()
	wantAnswer(x.t, what, code, want)
}

// as returns the transactor with another producer id and epoch.
func (x transactor) as(producerID int64, epoch int16) transactor {
	x.producerID, x.epoch = producerID, epoch
	return x
}

func (x transactor) named(txnID string) transactor {
	x.txnID = txnID
	return x
}

// via returns the transactor on another connection.
func (x transactor) via(c *client) transactor {
	x.client = c
	return x
}

func (x transactor) initProducerID(version int16, timeoutMs int32) (transactor, int16) {
	x.t.Helper()
	resp := call[*kmsg.InitProducerIDResponse](x.client, &kmsg.InitProducerIDRequest{
		Version: version, TransactionalID: &x.txnID, TransactionTimeoutMillis: timeoutMs, ProducerID: x.producerID, ProducerEpoch: x.epoch,
	})
	return x.as(resp.ProducerID, resp.ProducerEpoch), resp.ErrorCode
}

// successor starts a new instance of the id.
func (x transactor) successor(timeoutMs int32) transactor {
	x.t.Helper()
	next, code := x.as(-1, -1).initProducerID(5, timeoutMs)
	x.want("InitProducerId", code, nil)
	return next
}

// addPartitionsToTxn returns the codes in the order of the partitions' indexes.
func (x transactor) addPartitionsToTxn(version int16, verifyOnly bool, partitions ...int32) []int16 {
	x.t.Helper()
	resp := call[*kmsg.AddPartitionsToTxnResponse](x.client, &kmsg.AddPartitionsToTxnRequest{
		Version: version, TransactionalID: x.txnID, ProducerID: x.producerID, ProducerEpoch: x.epoch,
		Topics:       []kmsg.AddPartitionsToTxnRequestTopic{{Topic: x.name, Partitions: partitions}},
		Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{x.partitionsToAdd(verifyOnly, partitions...)},
	})
	codes := make([]int16, len(partitions))
	if version < 4 {
		for _, p := range resp.Topics[0].Partitions {
			codes[slices.Index(partitions, p.Partition)] = p.ErrorCode
		}
		return codes
	}
	for _, p := range resp.Transactions[0].Topics[0].Partitions {
		codes[slices.Index(partitions, p.Partition)] = p.ErrorCode
	}
	return codes
}

func (x transactor) partitionsToAdd(verifyOnly bool, partitions ...int32) kmsg.AddPartitionsToTxnRequestTransaction {
	return kmsg.AddPartitionsToTxnRequestTransaction{
		TransactionalID: x.txnID, ProducerID: x.producerID, ProducerEpoch: x.epoch, VerifyOnly: verifyOnly,
		Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{{Topic: x.name, Partitions: partitions}},
	}
}

func (x transactor) add(partitions ...int32) {
	x.t.Helper()
	x.want("AddPartitionsToTxn", x.addPartitionsToTxn(3, false, partitions...)[0], nil)
}

// writeOf sends the values to partitions 0, 1 and so on.
func (x transactor) writeOf(version int16, sequence int32, values ...string) *kmsg.ProduceRequest {
	var batches []record.Batch
	for _, value := range values {
		producer := &record.Producer{ID: x.producerID, Epoch: x.epoch, Sequence: sequence}
		batches = append(batches, batchWith(record.BuildOptions{Producer: producer, Transactional: true}, value))
	}
	req := x.produceOf(batches...)
	req.Version, req.TransactionID = version, &x.txnID
	return req
}

func (x transactor) write(version int16, sequence int32, values ...string) {
	x.t.Helper()
	for _, p := range x.produce(x.writeOf(version, sequence, values...)) {
		x.want("Produce", p.ErrorCode, nil)
	}
}

func (x transactor) endTxn(version int16, commit bool) (transactor, int16) {
	x.t.Helper()
	resp := call[*kmsg.EndTxnResponse](x.client, &kmsg.EndTxnRequest{
		Version: version, TransactionalID: x.txnID, ProducerID: x.producerID, ProducerEpoch: x.epoch, Commit: commit,
	})
	if version >= newEnd {
		x = x.as(resp.ProducerID, resp.ProducerEpoch)
	}
	return x, resp.ErrorCode
}

// end returns the producer of the next transaction, once the markers are written.
func (x transactor) end(version int16, commit bool) transactor {
	x.t.Helper()
	next, code := x.endTxn(version, commit)
	x.want("EndTxn", code, nil)
	x.awaitState(map[bool]string{true: "CompleteCommit", false: "CompleteAbort"}[commit])
	return next
}

func (x transactor) wantEnd(what string, version int16, commit bool, want *kerr.Error) {
	x.t.Helper()
	_, code := x.endTxn(version, commit)
	x.want(what, code, want)
}

func (x transactor) describe() kmsg.DescribeTransactionsResponseTransactionState {
	x.t.Helper()
	return call[*kmsg.DescribeTransactionsResponse](x.client, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{x.txnID}}).TransactionStates[0]
}

func (x transactor) awaitState(state string) {
	x.t.Helper()
	eventually(x.t, "the state "+state, func() bool { return x.describe().State == state })
}

// stableFetchOf is fetchOf with read_committed.
func (tp topic) stableFetchOf(offsets ...int64) *kmsg.FetchRequest {
	req := tp.fetchOf(offsets...)
	req.IsolationLevel = 1
	return req
}

// wantLog compares what read_committed gets of each partition: the values and markers, the
// first offsets of aborted transactions, the last stable offset and the high watermark.
func (tp topic) wantLog(want ...string) {
	tp.t.Helper()
	partitions := tp.fetch(tp.stableFetchOf(make([]int64, len(want))...))
	wantEqual(tp.t, "partitions", len(partitions), len(want))
	for _, p := range partitions {
		wantEqual(tp.t, fmt.Sprint("partition ", p.Partition), logOf(tp.t, p), want[p.Partition])
	}
}

func logOf(t testing.TB, p kmsg.FetchResponseTopicPartition) string {
	t.Helper()
	var words []string
	for _, batch := range batchesIn(t, p.RecordBatches) {
		if !batch.IsControl() {
			words = append(words, string(recordsIn(t, batch)[0].Value))
			continue
		}
		marker, err := batch.Marker()
		must(t, err)
		words = append(words, map[bool]string{true: "COMMIT", false: "ABORT"}[marker.Commit])
	}
	for _, aborted := range p.AbortedTransactions {
		words = append(words, fmt.Sprint("aborted@", aborted.FirstOffset))
	}
	return strings.Join(append(words, fmt.Sprintf("%d/%d", p.LastStableOffset, p.HighWatermark)), " ")
}

func wantRecent(t testing.TB, what string, timestampMs int64) {
	t.Helper()
	if age := time.Since(time.UnixMilli(timestampMs)); age < 0 || age > patience {
		t.Errorf("%s is %v old", what, age)
	}
}

// fencedAt returns the fencing error for a version, given the first that has PRODUCER_FENCED.
func fencedAt(version, first int16) *kerr.Error {
	if version < first {
		return kerr.InvalidProducerEpoch
	}
	return kerr.ProducerFenced
}

func (x transactor) wantPartitions(topic string, want ...int32) {
	x.t.Helper()
	var got []int32
	for _, t := range x.describe().Topics {
		if t.Topic == topic {
			got = slices.Sorted(slices.Values(t.Partitions))
		}
	}
	wantEqual(x.t, "partitions of "+topic, fmt.Sprint(got), fmt.Sprint(want))
}

// commitOf commits a group's offset for partition 0 as part of the transaction.
func (x transactor) commitOf(version int16, g testGroup, offset int64) *kmsg.TxnOffsetCommitRequest {
	return &kmsg.TxnOffsetCommitRequest{
		Version: version, TransactionalID: x.txnID, Group: g.id, ProducerID: x.producerID, ProducerEpoch: x.epoch, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: x.name, TopicID: x.id, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}}},
	}
}

func (x transactor) txnOffsetCommit(req *kmsg.TxnOffsetCommitRequest) int16 {
	x.t.Helper()
	return call[*kmsg.TxnOffsetCommitResponse](x.client, req).Topics[0].Partitions[0].ErrorCode
}

func (x transactor) commitOffset(g testGroup, offset int64) {
	x.t.Helper()
	x.want("TxnOffsetCommit", x.txnOffsetCommit(x.commitOf(5, g, offset)), nil)
}

func (x transactor) addOffsetsToTxn(version int16, group string) int16 {
	x.t.Helper()
	req := &kmsg.AddOffsetsToTxnRequest{Version: version, TransactionalID: x.txnID, ProducerID: x.producerID, ProducerEpoch: x.epoch, Group: group}
	return call[*kmsg.AddOffsetsToTxnResponse](x.client, req).ErrorCode
}

func (x transactor) writeTxnMarkers(version int16, transactionVersion int8, commit bool, coordinatorEpoch, partition int32) int16 {
	x.t.Helper()
	resp := call[*kmsg.WriteTxnMarkersResponse](x.client, &kmsg.WriteTxnMarkersRequest{Version: version, Markers: []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: x.producerID, ProducerEpoch: x.epoch, Committed: commit, CoordinatorEpoch: coordinatorEpoch, TransactionVersion: transactionVersion,
		Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: x.name, Partitions: []int32{partition}}},
	}}})
	wantEqual(x.t, "producer id", resp.Markers[0].ProducerID, x.producerID)
	return resp.Markers[0].Topics[0].Partitions[0].ErrorCode
}
