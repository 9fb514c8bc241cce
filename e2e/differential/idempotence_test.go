//go:build e2e

package differential

import (
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

// unknownProducerID is one that neither broker gets as far as handing out.
const unknownProducerID = 1 << 40

// playIdempotence writes with sequence numbers and epochs that repeat, skip and go back.
func playIdempotence(s *sequence) {
	t := s.createTopic(1)
	producers := []*record.Producer{{ID: unknownProducerID}}
	var sent []record.Batch
	initialize := func() {
		req := deal[kmsg.InitProducerIDRequest](s)
		if p := pick(s, producers...); s.oneIn(3) {
			req.ProducerID, req.ProducerEpoch = mostly(s, p.ID, -1), mostly(s, p.Epoch, -1)
		}
		if resp := send[*kmsg.InitProducerIDResponse](s, req); resp.ErrorCode == 0 {
			producers = append(producers[max(0, len(producers)-2):], &record.Producer{ID: resp.ProducerID, Epoch: resp.ProducerEpoch})
		}
	}
	write := func() {
		p := pick(s, producers...)
		claimed := *p
		if s.oneIn(8) {
			claimed.Epoch, claimed.Sequence = max(0, p.Epoch+pick[int16](s, 1, 1, -1)), 0
		}
		claimed.Sequence = mostly(s, claimed.Sequence, 0, p.Sequence+1, p.Sequence-1, math.MaxInt32)
		b := s.records(record.BuildOptions{Producer: &claimed})
		sent = append(sent[max(0, len(sent)-12):], b)
		if succeeded(send[kmsg.Response](s, s.produceTo(t, 0, b))) {
			p.Epoch, p.Sequence = claimed.Epoch, (b.LastSequence()+1)&math.MaxInt32
		}
	}
	repeat := func() { s.probe(s.produceTo(t, 0, pick(s, sent...))) }
	write()
	s.run(150, initialize, write, write, write, write, write, repeat, repeat, s.fetch, s.describeProducers, s.deleteRecords)
}

func (s *sequence) describeProducers() {
	req := deal[kmsg.DescribeProducersRequest](s)
	for _, t := range s.anyTopics() {
		req.Topics = append(req.Topics, kmsg.DescribeProducersRequestTopic{Topic: t.name, Partitions: s.anyPartitions(t)})
	}
	s.probe(req)
}
