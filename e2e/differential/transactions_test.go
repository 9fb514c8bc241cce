//go:build e2e

package differential

import (
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

type topicPartition struct {
	topic *topic
	index int32
}

// A transactor is a transactional producer.
type transactor struct {
	*group
	transactionalID string
	// implicit says that it speaks the versions in which a write adds its own partition, and each
	// end raises the epoch.
	implicit   bool
	producerID int64
	epoch      int16
	sequences  map[topicPartition]int32
	written    map[topicPartition]bool // in this transaction
	last       *kmsg.ProduceRequest
}

func newTransactor(g *group, name string, implicit bool) *transactor {
	x := &transactor{group: g, transactionalID: g.name(name), implicit: implicit, producerID: -1, epoch: -1}
	for x.producerID < 0 {
		x.initialize()
	}
	return x
}

// playTransactions has two producers interleave transactions, with steps missed, repeated and out of order.
func playTransactions(s *sequence) {
	g := newGroup(s)
	s.markers = true
	var steps []func()
	for _, name := range []string{"a", "b"} {
		x := newTransactor(g, name, s.oneIn(2))
		steps = append(steps, x.initialize, x.repeat, x.write, x.write, x.write, x.write, x.commitOffsets, x.commitOffsets, x.end, x.end, x.describe, x.list, x.addAsBroker)
		if !x.implicit {
			steps = append(steps, x.addPartitions, x.addPartitions, x.addOffsets)
		}
	}
	s.run(400, append(steps, s.fetch, s.fetch, s.fetch, s.listOffsets, s.describeProducers, g.fetchOffsets, g.fetchOffsets)...)
}

// claim returns mostly the producer's own names.
func (x *transactor) claim() (transactionalID string, producerID int64, epoch int16) {
	switch x.IntN(24) {
	case 0:
		return x.name("unknown"), x.producerID, x.epoch
	case 1:
		return x.transactionalID, unknownProducerID, x.epoch
	case 2, 3:
		return x.transactionalID, x.producerID, max(0, x.epoch-1)
	case 4:
		return x.transactionalID, x.producerID, x.epoch + 1
	}
	return x.transactionalID, x.producerID, x.epoch
}

// version keeps a request to the producer's side of the first implicit version.
func (x *transactor) version(dealt, firstImplicit int16) int16 {
	if x.implicit {
		return max(dealt, firstImplicit)
	}
	return min(dealt, firstImplicit-1)
}

// become starts the next transaction.
func (x *transactor) become(producerID int64, epoch int16) {
	x.written = map[topicPartition]bool{}
	if producerID != x.producerID || epoch != x.epoch {
		x.producerID, x.epoch, x.sequences = producerID, epoch, map[topicPartition]int32{}
	}
}

func (x *transactor) initialize() {
	req := deal[kmsg.InitProducerIDRequest](x.sequence)
	req.TransactionalID, req.TransactionTimeoutMillis = mostly(x.sequence, &x.transactionalID, new("")), mostly[int32](x.sequence, longMs, 0, 900_001)
	if x.producerID >= 0 && x.oneIn(2) {
		_, req.ProducerID, req.ProducerEpoch = x.claim()
	}
	if resp := send[*kmsg.InitProducerIDResponse](x.sequence, req); resp.ErrorCode == 0 {
		x.become(resp.ProducerID, resp.ProducerEpoch)
	}
}

func (x *transactor) addPartitions() {
	req := deal[kmsg.AddPartitionsToTxnRequest](x.sequence)
	req.Version %= 4 // later ones are for brokers
	req.TransactionalID, req.ProducerID, req.ProducerEpoch = x.claim()
	for _, t := range x.anyTopics() {
		req.Topics = append(req.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: t.name, Partitions: x.anyPartitions(t)})
	}
	x.probe(req)
}

// addAsBroker sends what a partition's leader does before it takes a write.
func (x *transactor) addAsBroker() {
	req, t := deal[kmsg.AddPartitionsToTxnRequest](x.sequence), x.anyTopic()
	req.Version = 4 + req.Version%2
	asked := kmsg.AddPartitionsToTxnRequestTransaction{
		VerifyOnly: !x.implicit, Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{{Topic: t.name, Partitions: x.anyPartitions(t)}},
	}
	asked.TransactionalID, asked.ProducerID, asked.ProducerEpoch = x.claim()
	req.Transactions = append(req.Transactions, asked)
	x.probe(req)
}

func (x *transactor) addOffsets() {
	req := deal[kmsg.AddOffsetsToTxnRequest](x.sequence)
	req.TransactionalID, req.ProducerID, req.ProducerEpoch = x.claim()
	req.Group = x.id
	x.probe(req)
}

func (x *transactor) write() {
	t := pick(x.sequence, x.topics...)
	to := topicPartition{t, x.Int32N(2)}
	transactionalID, producerID, epoch := x.claim()
	producer, own := record.Producer{ID: producerID, Epoch: epoch, Sequence: x.sequences[to]}, producerID == x.producerID && epoch == x.epoch
	// Before a transaction has written to a partition, the brokers differ on these two faults.
	outside := own && x.written[to] && x.oneIn(8)
	if (x.written[to] || x.implicit) && !outside && x.oneIn(8) {
		producer.Sequence += 100
	}
	b := x.records(record.BuildOptions{Producer: &producer, Transactional: !outside})
	req := x.produceTo(t, to.index, b)
	req.Version, req.TransactionID = x.version(req.Version, 12), &transactionalID
	if succeeded(send[kmsg.Response](x.sequence, req)) && own {
		x.sequences[to], x.written[to], x.last = b.LastSequence()+1, true, req
	}
}

// repeat sends the last batch that was stored again, as if its answer had been lost.
func (x *transactor) repeat() {
	if x.last != nil {
		x.probe(x.last)
	}
}

func (x *transactor) commitOffsets() {
	req, m := deal[kmsg.TxnOffsetCommitRequest](x.sequence), x.anyMember()
	req.TransactionalID, req.ProducerID, req.ProducerEpoch = x.claim()
	req.Version, req.Group, req.MemberID, req.Generation = x.version(req.Version, 5), x.id, m.id, m.generation
	for _, t := range x.anyTopics() {
		committed := kmsg.TxnOffsetCommitRequestTopic{Topic: t.name, TopicID: t.id}
		partitions := x.anyPartitions(t)
		for i, p := range partitions {
			committed.Partitions = append(committed.Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{
				Partition: p, Offset: x.Int64N(100), LeaderEpoch: -1, Metadata: x.offsetMetadata(t, partitions, i),
			})
		}
		req.Topics = append(req.Topics, committed)
	}
	x.probe(req)
}

func (x *transactor) end() {
	req := deal[kmsg.EndTxnRequest](x.sequence)
	req.TransactionalID, req.ProducerID, req.ProducerEpoch = x.claim()
	req.Version, req.Commit = x.version(req.Version, 5), x.oneIn(2)
	if resp := send[*kmsg.EndTxnResponse](x.sequence, req); resp.ErrorCode == 0 && x.implicit {
		x.become(resp.ProducerID, resp.ProducerEpoch)
	} else if resp.ErrorCode == 0 {
		x.become(x.producerID, x.epoch)
	}
}

func (x *transactor) describe() {
	req := deal[kmsg.DescribeTransactionsRequest](x.sequence)
	req.TransactionalIDs = []string{mostly(x.sequence, x.transactionalID, x.name("unknown"), "")}
	x.probe(req)
}

func (x *transactor) list() {
	req := deal[kmsg.ListTransactionsRequest](x.sequence)
	req.StateFilters = pick(x.sequence, nil, nil, []string{"Ongoing"}, []string{"Empty", "CompleteCommit"}, []string{"CompleteAbort", "ongoing"})
	req.ProducerIDFilters = pick(x.sequence, nil, nil, []int64{x.producerID}, []int64{unknownProducerID})
	req.DurationFilterMillis = mostly[int64](x.sequence, -1, longMs)
	req.TransactionalIDPattern = pick(x.sequence, nil, new(""), new(".*-a"), new("a"), new("("))
	x.probe(req)
}

// playCommits takes an offset through a faultless transaction, in each version of TxnOffsetCommit.
func playCommits(s *sequence) {
	g := newGroup(s)
	for _, version := range s.rig.versions[kmsg.TxnOffsetCommit.Int16()] {
		x, t := newTransactor(g, strconv.Itoa(int(version)), version >= 5), g.topics[0]
		if !x.implicit {
			s.require(&kmsg.AddOffsetsToTxnRequest{TransactionalID: x.transactionalID, ProducerID: x.producerID, ProducerEpoch: x.epoch, Group: g.id})
		}
		s.require(&kmsg.TxnOffsetCommitRequest{
			Version: version, TransactionalID: x.transactionalID, ProducerID: x.producerID, ProducerEpoch: x.epoch, Group: g.id, Generation: -1,
			Topics: []kmsg.TxnOffsetCommitRequestTopic{{
				Topic: t.name, TopicID: t.id, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: s.Int64N(100), LeaderEpoch: -1}},
			}},
		})
		s.run(4, g.fetchOffsets)
		s.require(&kmsg.EndTxnRequest{
			Version: x.version(0, 5), TransactionalID: x.transactionalID, ProducerID: x.producerID, ProducerEpoch: x.epoch, Commit: !s.oneIn(3),
		})
		s.run(4, g.fetchOffsets)
	}
}

// playMarkers ends a transaction on a partition behind its coordinator's back, as an operator does with one that hangs.
func playMarkers(s *sequence) {
	g := newGroup(s)
	if s.rig.old { // it has other codes for refused writes
		s.run(20, newTransactor(g, "idle", false).writeMarker)
		return
	}
	for i := range 6 {
		x := newTransactor(g, strconv.Itoa(i), true)
		s.run(6, x.write)
		s.run(8, x.writeMarker, x.writeMarker, s.fetch, s.describeProducers)
	}
}

func (x *transactor) writeMarker() {
	req, t := deal[kmsg.WriteTxnMarkersRequest](x.sequence), x.anyTopic()
	marker := kmsg.WriteTxnMarkersRequestMarker{
		Committed: x.oneIn(2), CoordinatorEpoch: pick[int32](x.sequence, 0, 0, 1), TransactionVersion: 1,
		Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: t.name, Partitions: x.anyPartitions(t)}},
	}
	_, marker.ProducerID, marker.ProducerEpoch = x.claim()
	req.Markers = append(req.Markers, marker)
	x.probe(req)
}
