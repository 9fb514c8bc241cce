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
	*group
	topic           *topic
	member          string
	toKafka, toWeir *conn
	epoch           int32
	held            map[int64]bool
}

func (g *group) newWorker(t *topic, member string) *worker {
	return &worker{g, t, member, newConn(g.t, g.kafka.addr), newConn(g.t, g.weir.addr), 0, map[int64]bool{}}
}

// playShareDelivery has two workers take records of one partition, and acknowledge them rightly and wrongly.
// Records have two deliveries, since Kafka hands out later ones in smaller and smaller portions.
func playShareDelivery(s *sequence) {
	g, t := &group{sequence: s, id: s.name("group")}, s.createTopic(1)
	g.configure("share.delivery.count.limit", "2", "share.record.lock.duration.ms", "600000", "share.renew.acknowledge.enable", pick(s, "true", "true", "false"))
	s.startShareGroup(g.id, t)
	workers := []*worker{g.newWorker(t, "AAAAAAAAAAAAAAAAAAAAAQ"), g.newWorker(t, "AAAAAAAAAAAAAAAAAAAAAg")}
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

func (w *worker) call(req kmsg.Request) kmsg.Response { return w.begin(req, w.toKafka, w.toWeir)() }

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
	req.GroupID, req.MemberID, req.ShareSessionEpoch = &w.id, &w.member, w.epoch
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
	req.GroupID, req.MemberID, req.ShareSessionEpoch = &w.id, &w.member, w.epoch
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
	if w.call(req).(*kmsg.ShareAcknowledgeResponse).ErrorCode == 0 {
		w.epoch++
	}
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

// acquiredOnly makes a ShareFetch answer say what a client takes from it. A broker may cut the ranges
// of acquired offsets anywhere, and send batches that have none of them.
func acquiredOnly(resp *kmsg.ShareFetchResponse) *kmsg.ShareFetchResponse {
	out := *resp
	out.Topics = slices.Clone(resp.Topics)
	for i := range out.Topics {
		out.Topics[i].Partitions = slices.Clone(out.Topics[i].Partitions)
		for j, p := range out.Topics[i].Partitions {
			var ranges []kmsg.ShareFetchResponseTopicPartitionAcquiredRecord
			for _, r := range p.AcquiredRecords {
				if last := len(ranges) - 1; last >= 0 && ranges[last].LastOffset+1 == r.FirstOffset && ranges[last].DeliveryCount == r.DeliveryCount {
					ranges[last].LastOffset = r.LastOffset
				} else {
					ranges = append(ranges, r)
				}
			}
			kept := p.Records[:0:0]
			for rest := p.Records; len(rest) > 0; {
				b, after, err := record.Split(rest)
				if err != nil {
					b, after = rest, nil
				}
				if rest = after; err != nil || slices.ContainsFunc(ranges, func(r kmsg.ShareFetchResponseTopicPartitionAcquiredRecord) bool {
					return r.FirstOffset <= b.LastOffset() && b.BaseOffset() <= r.LastOffset
				}) {
					kept = append(kept, b...)
				}
			}
			out.Topics[i].Partitions[j].AcquiredRecords, out.Topics[i].Partitions[j].Records = ranges, kept
		}
	}
	return &out
}

// varySharing opens a session with each mix of an own and a foreign group and topic, and closes it by accepting what it got.
func (w walker) varySharing(version int16, call func(kmsg.Request) kmsg.Response) {
	own, foreign := w.topics[:1], w.topics[1:2] // under ACLs, Kafka fails a whole request for a topic that does not exist
	w.probe(w.produceTo(own[0], 0, w.records(record.BuildOptions{})))
	for i, group := range []string{w.name("own-workers"), w.name("own-workers"), w.name("foreign-workers")} {
		if w.topics = own; i == 1 {
			w.topics = foreign
		}
		fetch := w.request(kmsg.ShareFetch.Int16(), version).(*kmsg.ShareFetchRequest)
		fetch.GroupID, fetch.MemberID = &group, new("member")
		fetch.MaxWaitMillis, fetch.MinBytes, fetch.MaxRecords, fetch.BatchSize = timeoutMs, 1, 500, 500
		taken := kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{AcknowledgeTypes: []int8{accept}}
		for _, t := range call(fetch).(*kmsg.ShareFetchResponse).Topics {
			if got := t.Partitions[0].AcquiredRecords; len(got) > 0 {
				taken.FirstOffset, taken.LastOffset = got[0].FirstOffset, got[len(got)-1].LastOffset
			}
		}
		ack := w.request(kmsg.ShareAcknowledge.Int16(), version).(*kmsg.ShareAcknowledgeRequest)
		ack.GroupID, ack.MemberID, ack.ShareSessionEpoch = &group, new("member"), -1
		for _, t := range ack.Topics {
			t.Partitions[0].AcknowledgementBatches = append(t.Partitions[0].AcknowledgementBatches, taken)
		}
		call(ack)
	}
}
