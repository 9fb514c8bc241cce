package broker

import (
	"cmp"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/share"
	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/internal/quota"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/netpoll"
	"github.com/weir-mq/weir/replication"
	"github.com/weir-mq/weir/wire"
)

const (
	// minShareVersion leaves out the version of ShareFetch and ShareAcknowledge that only Kafka 4.0's preview had.
	minShareVersion = 1
	// recordLimit is the acquire mode that never exceeds MaxRecords.
	recordLimit = 1
)

// sharing is a connection's ShareFetch or ShareAcknowledge. Like a Fetch, it runs on the event loop as far as it can.
type sharing struct {
	client *share.Client // nil until the first
	call   *share.Call   // nil unless one is under way
	header wire.Header   // without its ClientID
	meter  *quota.Meter  // may be nil
}

// startShareFetch begins a ShareFetch v1-2.
//
// Unlike Kafka's, it does not wait for MinBytes once it has a record, and pays no heed to BatchSize.
func (s *session) startShareFetch(t *netpoll.Turn, header wire.Header, req *kmsg.ShareFetchRequest, now time.Time) error {
	meter, err := s.meterOf(&s.quotas.consume, quota.Consume, header.ClientID, now)
	if err != nil {
		return err
	}
	r := share.Request{
		Epoch: req.ShareSessionEpoch, Renews: req.IsRenewAck, Partitions: map[share.Partition][]share.Acknowledgement{},
		Fetch: true, Deadline: now, Strict: req.ShareAcquireMode == recordLimit,
		MaxBytes: meter.Trim(int64(min(int(req.MaxBytes), s.broker.settings.FetchMaxBytes))), MaxRecords: int64(req.MaxRecords),
	}
	if req.MinBytes > 0 {
		r.Deadline = now.Add(time.Duration(req.MaxWaitMillis) * time.Millisecond)
	}
	for _, topic := range req.Topics {
		for _, p := range topic.Partitions {
			name := share.Partition{Topic: topic.TopicID, Index: p.Partition}
			acks := r.Partitions[name]
			for _, ack := range p.AcknowledgementBatches {
				acks = append(acks, share.Acknowledgement{First: ack.FirstOffset, Last: ack.LastOffset, Types: ack.AcknowledgeTypes})
			}
			r.Partitions[name] = acks
		}
	}
	for _, topic := range req.ForgottenTopicsData {
		for _, index := range topic.Partitions {
			r.Forget = append(r.Forget, share.Partition{Topic: topic.TopicID, Index: index})
		}
	}
	if req.IsRenewAck && req.MaxBytes|req.MinBytes|req.MaxRecords|req.MaxWaitMillis != 0 {
		err = refusal.New(kerr.InvalidRequest, "a request that renews locks must have 0 for MaxBytes, MinBytes, MaxRecords and MaxWaitMs")
	} else if req.ShareAcquireMode != 0 && !r.Strict {
		err = refusal.New(kerr.InvalidRequest, "unknown acquire mode %d", req.ShareAcquireMode)
	}
	s.sharing.meter = meter
	s.startSharing(t, header, req.GroupID, req.MemberID, r, err, now)
	return nil
}

// startSharing answers with malformed, unless that is nil.
func (s *session) startSharing(t *netpoll.Turn, header wire.Header, group, member *string, r share.Request, malformed error, now time.Time) {
	sh := &s.sharing
	sh.header, sh.header.ClientID = header, nil
	r.Group, r.Member = *cmp.Or(group, new(string)), *cmp.Or(member, new(string))
	var err error
	if header.Version < minShareVersion {
		err = kerr.UnsupportedVersion
	} else if s.access.authorizer != nil && group != nil {
		err = s.access.need(acl.Read, acl.Group, r.Group)
	}
	if err = cmp.Or(err, malformed); err != nil {
		s.answerSharing(t.Out, &share.Reply{Err: err}, now)
		return
	}
	if sh.client == nil {
		sh.client = &share.Client{Wake: s.wake, Find: func(p share.Partition) (*replication.Partition, error) {
			return s.access.findTopic(acl.Read, "", p.Topic, true).partition(p.Index)
		}}
	}
	sh.call = s.broker.shares.NewCall(sh.client, r, now)
}

// continueSharing answers the connection's call if that is done.
func (s *session) continueSharing(t *netpoll.Turn, now time.Time) error {
	reply, wakeBy, err := s.sharing.call.Continue(share.Turn{Now: now, MayBlock: t.MayBlock, HungUp: t.HungUp})
	switch {
	case errors.Is(err, engine.ErrWouldBlock):
		return errBlock
	case reply == nil:
		s.wakeBy(wakeBy, now)
	default:
		s.sharing.call = nil
		s.answerSharing(t.Out, reply, now)
	}
	return nil
}

func (s *session) answerSharing(out *netpoll.Output, reply *share.Reply, now time.Time) {
	header := s.sharing.header
	resp := wire.ShareFetchResponse{
		ErrorCode: errorCode(reply.Err), ErrorMessage: errorText(reply.Err), LockMs: int32(reply.LockDuration.Milliseconds()),
		Partitions: make([]wire.ShareFetchPartition, len(reply.Partitions)),
	}
	for i, r := range reply.Partitions {
		p := &resp.Partitions[i]
		*p = wire.ShareFetchPartition{
			TopicID: r.Topic, Index: r.Index, Records: r.Records, Acquired: r.Acquired,
			ErrorCode: errorCode(r.Err), ErrorMessage: errorText(r.Err),
			AcknowledgeCode: errorCode(r.AcknowledgeErr), AcknowledgeMessage: errorText(r.AcknowledgeErr),
		}
		if moved := kerr.NotLeaderForPartition.Code; p.ErrorCode == moved || p.AcknowledgeCode == moved {
			p.LeaderID, p.LeaderEpoch = s.leaderHint(moved, s.broker.findTopic("", r.Topic, true), r.Index, &resp.Endpoints)
		}
	}
	if header.Key == kmsg.ShareAcknowledge.Int16() {
		out.Commit(wire.AppendResponse(out.Buffer(), header.CorrelationID, acknowledgedIn(&resp, header.Version)))
		return
	}
	bytes := resp.RecordBytes()
	s.traffic.FetchedBytes.Add(uint64(bytes))
	resp.ThrottleMs = s.charge(s.sharing.meter, bytes, now)
	resp.Send(out, header.CorrelationID, header.Version)
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
