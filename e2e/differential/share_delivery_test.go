//go:build e2e

package differential

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

// The types of acknowledgement.
const (
	accept int8 = iota + 1
	release
	reject
	renew
)

// A worker has a share session, on connections of its own since a session ends with its connection.
type worker struct {
	caller
	topic         *topic
	group, member string
	epoch         int32
	held          map[int64]bool
}

func (g *group) newWorker(t *topic, member string) *worker {
	return &worker{caller: g.newCaller(g.kafka.addr, g.weir.addr), topic: t, group: g.id, member: member, held: map[int64]bool{}}
}

// playShareDelivery has two workers take records of one partition, and acknowledge them rightly and wrongly.
// Records have two deliveries, since Kafka hands out later ones in smaller and smaller portions.
func playShareDelivery(s *sequence) {
	g, t := &group{sequence: s, id: s.name("group")}, s.createTopic(1)
	g.configure("share.delivery.count.limit", "2", "share.record.lock.duration.ms", "600000", "share.renew.acknowledge.enable", pick(s, "true", "true", "false"))
	s.startShareGroup(g.id, t)
	workers := []*worker{g.newWorker(t, "AAAAAAAAAAAAAAAAAAAAAQ"), g.newWorker(t, "AAAAAAAAAAAAAAAAAAAAAg")}
	workers[0].acceptTwice()
	for range 80 {
		w := pick(s, workers...)
		if w.epoch == 0 {
			w.fetch()
		} else {
			s.run(1, w.fetch, w.fetch, w.acknowledge, w.acknowledge, w.acknowledge, w.fetchBadly, w.acknowledgeBadly)
		}
	}
	for _, w := range workers {
		w.close()
	}
}

// acks acknowledges some of what the worker holds, and lets go of it.
func (w *worker) acks(types ...int8) (batches []kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch) {
	for _, offset := range slices.Sorted(maps.Keys(w.held)) {
		if w.oneIn(3) {
			continue
		}
		kind, last := pick(w.sequence, types...), len(batches)-1
		if last >= 0 && batches[last].LastOffset == offset-1 {
			batches[last].LastOffset, batches[last].AcknowledgeTypes = offset, append(batches[last].AcknowledgeTypes, kind)
		} else {
			batches = append(batches, kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch{FirstOffset: offset, LastOffset: offset, AcknowledgeTypes: []int8{kind}})
		}
		if kind != renew {
			delete(w.held, offset)
		}
	}
	return batches
}

func (w *worker) fetchOf() *kmsg.ShareFetchRequest {
	req := deal[kmsg.ShareFetchRequest](w.sequence)
	req.GroupID, req.MemberID, req.ShareSessionEpoch = &w.group, &w.member, w.epoch
	req.MaxWaitMillis, req.MinBytes, req.MaxBytes, req.MaxRecords, req.BatchSize = timeoutMs, 1, noLimit, 500, 500
	req.Topics = []kmsg.ShareFetchRequestTopic{{TopicID: w.topic.id, Partitions: []kmsg.ShareFetchRequestTopicPartition{{}}}}
	return req
}

// fetch produces first, so that neither broker has to wait. It releases nothing, since Kafka fetches while it does that.
func (w *worker) fetch() {
	w.probe(w.produceTo(w.topic, 0, w.records(record.BuildOptions{})))
	req := w.fetchOf()
	if req.Version >= 2 && w.oneIn(3) {
		req.ShareAcquireMode, req.MaxRecords, req.BatchSize = 1, 1, 1 // no more records than it asks for
	}
	if w.epoch > 0 {
		req.Topics[0].Partitions[0].AcknowledgementBatches = w.acks(accept, accept, reject)
	}
	w.epoch++
	for _, t := range w.call(req).(*kmsg.ShareFetchResponse).Topics {
		for _, acquired := range t.Partitions[0].AcquiredRecords {
			w.topic.delivered = max(w.topic.delivered, acquired.LastOffset+1)
			for offset := acquired.FirstOffset; offset <= acquired.LastOffset; offset++ {
				w.held[offset] = true
			}
		}
	}
}

func (w *worker) acknowledgementOf(batches ...kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch) *kmsg.ShareAcknowledgeRequest {
	req, p := deal[kmsg.ShareAcknowledgeRequest](w.sequence), kmsg.ShareAcknowledgeRequestTopicPartition{}
	for _, b := range batches {
		p.AcknowledgementBatches = append(p.AcknowledgementBatches, kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch(b))
	}
	req.GroupID, req.MemberID, req.ShareSessionEpoch = &w.group, &w.member, w.epoch
	req.Topics = []kmsg.ShareAcknowledgeRequestTopic{{TopicID: w.topic.id, Partitions: []kmsg.ShareAcknowledgeRequestTopicPartition{p}}}
	return req
}

func (w *worker) acknowledge() {
	var req *kmsg.ShareAcknowledgeRequest
	if w.oneIn(4) {
		req = w.acknowledgementOf(w.acks(renew)...)
		req.IsRenewAck = true
	} else {
		req = w.acknowledgementOf(w.acks(accept, release, release, reject)...)
	}
	w.epoch++
	w.call(req)
}

// acceptTwice accepts all that the group has been given so far, and then again.
func (w *worker) acceptTwice() {
	w.fetch()
	all := kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch{
		FirstOffset: slices.Min(slices.Collect(maps.Keys(w.held))), LastOffset: w.topic.delivered - 1, AcknowledgeTypes: []int8{accept},
	}
	w.call(w.acknowledgementOf(all))
	clear(w.held)
	w.epoch++
	w.callUnheld(w.acknowledgementOf(all))
}

// callUnheld sends an acknowledgement of records that the worker does not hold.
func (w *worker) callUnheld(req *kmsg.ShareAcknowledgeRequest) {
	w.unheld = true
	if w.call(req).(*kmsg.ShareAcknowledgeResponse).ErrorCode == 0 {
		w.epoch++
	}
	w.unheld = false
}

// acknowledgeBadly has one fault, in the session or in a partition.
func (w *worker) acknowledgeBadly() {
	end := endOffset(w.kafka, w.topic, 0)
	offset := w.Int64N(end + 2)
	for w.held[offset] {
		offset++
	}
	if offset >= w.topic.delivered { // the rest of a batch that was delivered in part is refused with another code
		offset = max(offset, end)
	}
	req := w.acknowledgementOf(kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch{FirstOffset: offset, LastOffset: offset, AcknowledgeTypes: []int8{accept}})
	p := &req.Topics[0].Partitions[0]
	b := &p.AcknowledgementBatches[0]
	pick(w.sequence,
		func() {}, // a record that it does not hold
		func() {},
		func() { b.LastOffset-- },
		func() {
			b.AcknowledgeTypes = pick(w.sequence, nil, []int8{9}, []int8{-1}, []int8{accept, accept}, []int8{renew})
		},
		func() { // out of order
			later := *b
			later.FirstOffset, later.LastOffset = offset+1, offset+1
			p.AcknowledgementBatches = slices.Insert(p.AcknowledgementBatches, 0, later)
		},
		func() { p.Partition = 1 },
		func() { req.Topics[0].TopicID = unknownTopicID },
		func() { req.ShareSessionEpoch = pick(w.sequence, 0, w.epoch+1, -2) },
		func() { req.MemberID = pick(w.sequence, nil, new(""), new("AAAAAAAAAAAAAAAAAAAAAw")) },
		func() { req.GroupID = pick(w.sequence, nil, new(""), new(w.name("unknown"))) },
	)()
	w.callUnheld(req)
}

// fetchBadly has a fault for which the whole request is refused.
func (w *worker) fetchBadly() {
	req := w.fetchOf()
	pick(w.sequence,
		func() { req.ShareSessionEpoch = pick(w.sequence, w.epoch+1, -2) },
		func() { req.MemberID = pick(w.sequence, nil, new(""), new("AAAAAAAAAAAAAAAAAAAAAw")) },
		func() { req.GroupID = pick(w.sequence, nil, new(""), new(w.name("unknown"))) },
		func() { req.Version, req.IsRenewAck = 2, true }, // which must ask for no records
		func() {
			req.MemberID, req.ShareSessionEpoch = new("AAAAAAAAAAAAAAAAAAAAAw"), 0
			req.Topics[0].Partitions[0].AcknowledgementBatches = []kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch{{AcknowledgeTypes: []int8{accept}}}
		},
	)()
	w.call(req)
}

func (w *worker) close() {
	req := w.acknowledgementOf(w.acks(accept)...)
	req.ShareSessionEpoch = -1
	w.call(req)
	w.call(req)
}
