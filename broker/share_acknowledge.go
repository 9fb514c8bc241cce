package broker

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/share"
	"github.com/weir-mq/weir/netpoll"
	"github.com/weir-mq/weir/wire"
)

// startShareAcknowledge begins a ShareAcknowledge v1-2, which is served as a ShareFetch that fetches nothing.
func (s *session) startShareAcknowledge(t *netpoll.Turn, header wire.Header, req *kmsg.ShareAcknowledgeRequest, now time.Time) {
	r := share.Request{Epoch: req.ShareSessionEpoch, Renews: req.IsRenewAck, Partitions: map[share.Partition][]share.Acknowledgement{}}
	r.Redrive = share.RedriveIn(&req.UnknownTags)
	for _, topic := range req.Topics {
		for _, p := range topic.Partitions {
			name := share.Partition{Topic: topic.TopicID, Index: p.Partition}
			acks := r.Partitions[name]
			for _, ack := range p.AcknowledgementBatches {
				acks = append(acks, share.Acknowledgement{First: ack.FirstOffset, Last: ack.LastOffset, Types: ack.AcknowledgeTypes})
			}
			if len(acks) > 0 {
				r.Partitions[name] = acks
			}
		}
	}
	s.startSharing(t, header, req.GroupID, req.MemberID, r, nil, now)
}

func acknowledgedIn(from *wire.ShareFetchResponse, version int16) *kmsg.ShareAcknowledgeResponse {
	message := func(text string) *string {
		if text == "" {
			return nil
		}
		return &text
	}
	resp := &kmsg.ShareAcknowledgeResponse{
		Version: version, ErrorCode: from.ErrorCode, ErrorMessage: message(from.ErrorMessage), AcquisitionLockTimeoutMillis: from.LockMs,
	}
	for i, p := range from.Partitions {
		if i == 0 || p.TopicID != from.Partitions[i-1].TopicID {
			resp.Topics = append(resp.Topics, kmsg.ShareAcknowledgeResponseTopic{TopicID: p.TopicID})
		}
		topic := &resp.Topics[len(resp.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.ShareAcknowledgeResponseTopicPartition{
			Partition: p.Index, ErrorCode: p.AcknowledgeCode, ErrorMessage: message(p.AcknowledgeMessage),
			CurrentLeader: kmsg.ShareAcknowledgeResponseTopicPartitionCurrentLeader{LeaderID: p.LeaderID, LeaderEpoch: p.LeaderEpoch},
		})
	}
	for _, e := range from.Endpoints {
		resp.NodeEndpoints = append(resp.NodeEndpoints, kmsg.ShareAcknowledgeResponseNodeEndpoint{NodeID: e.ID, Host: e.Host, Port: e.Port, Rack: e.Rack})
	}
	return resp
}
