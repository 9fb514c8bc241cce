//go:build e2e

package differential

import (
	"bytes"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/wire/record"
)

// canonical takes out of an answer what a broker is free to arrange as it likes.
func canonical(resp kmsg.Response) kmsg.Response {
	switch resp := resp.(type) {
	case *kmsg.FetchResponse:
		return regrouped(resp)
	case *kmsg.ShareFetchResponse:
		return acquiredOnly(resp)
	}
	return resp
}

// regrouped gives each topic of a Fetch answer one entry. Brokers start a new one wherever the order
// of partitions takes them back to a topic.
func regrouped(resp *kmsg.FetchResponse) *kmsg.FetchResponse {
	out := *resp
	out.Topics = nil
	for _, t := range resp.Topics {
		if i := slices.IndexFunc(out.Topics, func(o kmsg.FetchResponseTopic) bool { return o.Topic == t.Topic && o.TopicID == t.TopicID }); i >= 0 {
			out.Topics[i].Partitions = slices.Concat(out.Topics[i].Partitions, t.Partitions)
		} else {
			out.Topics = append(out.Topics, t)
		}
	}
	return &out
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

// A batch is a record batch without its length and CRC, which follow from ids, times and compressors.
type batch struct {
	BaseOffset, LastOffset, MaxTimestamp, ProducerID int64
	LeaderEpoch, BaseSequence                        int32
	ProducerEpoch                                    int16
	Attributes                                       []byte
	Records                                          []record.Record
}

// decodeBatches returns the batches up to the first that is not whole and sound.
func decodeBatches(data []byte) (batches []batch, err error) {
	for len(data) > 0 {
		var b record.Batch
		if b, data, err = record.Split(data); err == nil {
			err = b.CheckCRC()
		}
		if err != nil {
			return batches, err
		}
		out := batch{
			b.BaseOffset(), b.LastOffset(), b.MaxTimestamp(), b.ProducerID(), b.LeaderEpoch(), b.BaseSequence(), b.ProducerEpoch(),
			b[attributesAt : attributesAt+2], nil,
		}
		for r, err := range b.Records() {
			if err != nil {
				return batches, err
			}
			r.Key, r.Value, r.Headers = bytes.Clone(r.Key), bytes.Clone(r.Value), append([]record.Header(nil), r.Headers...)
			for i, h := range r.Headers {
				r.Headers[i].Value = bytes.Clone(h.Value)
			}
			out.Records = append(out.Records, r)
		}
		batches = append(batches, out)
	}
	return batches, nil
}
