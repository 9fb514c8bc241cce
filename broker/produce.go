package broker

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/broker/monitor"
	"github.com/weir-mq/weir/coord/controller"
	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/internal/quota"
	"github.com/weir-mq/weir/internal/refusal"
	"github.com/weir-mq/weir/netpoll"
	"github.com/weir-mq/weir/replication"
	"github.com/weir-mq/weir/wire"
	"github.com/weir-mq/weir/wire/record"
)

const (
	// A connection is not read while it has this many requests, or this weight of them,
	// waiting for a commit.
	maxPendingProduces = 1024
	maxPendingWeight   = 2 << 20
	// entryWeight is roughly the bytes that a decoded topic or partition takes.
	entryWeight = 128
	// maxPooledEntries keeps what a rare huge request has grown out of the pools.
	maxPooledEntries = 4096
)

var errOldFormat = refusal.New(kerr.UnsupportedForMessageFormat, "message formats from before Kafka 0.11 are not served")

// producing is a connection's Produce requests that have not been answered.
type producing struct {
	queue  []*produceRequest // from head on, oldest first
	head   int
	weight int
	// deferred is the batches that could not be appended on the event loop, in order.
	deferred   []incoming
	turnedAway turnedAway
	watch      replication.Watch
}

func (p *producing) pending() int { return len(p.queue) - p.head }

func (p *producing) full() bool {
	return p.pending() >= maxPendingProduces || p.weight >= maxPendingWeight
}

// A produceRequest is a Produce v0-13 from its arrival to its reply.
type produceRequest struct {
	wire.ProduceRequest
	correlationID int32
	version       int16
	arrived       time.Time
	deadline      time.Time
	weight        int // roughly the bytes that it holds while it waits
	commits       []pendingCommit
	committed     int  // how many of commits are settled
	bombed        bool // one of its batches has decompressed to more than the limit
}

type pendingCommit struct {
	replication.Commit
	partition *replication.Partition
	result    *wire.ProduceResult
}

var produceRequests = sync.Pool{New: func() any { return new(produceRequest) }}

func isProduce(frame []byte) bool {
	return len(frame) >= 2 && kmsg.Key(binary.BigEndian.Uint16(frame)) == kmsg.Produce
}

// produce appends the Produce requests at the start of frames, with one write to each
// partition, and answers all those that are done.
func (s *session) produce(t *netpoll.Turn, frames [][]byte, now time.Time) (taken int, err error) {
	p := &s.producing
	if t.MayBlock && s.verifyDeferred() {
		now = time.Now()
	}
	if len(p.deferred) > 0 || len(frames) > 0 && isProduce(frames[0]) {
		a := newAppender(s.broker, t.MayBlock, now)
		a.batches, p.deferred = append(a.batches, p.deferred...), nil
		for bytes := 0; err == nil && taken < len(frames) && isProduce(frames[taken]) && !p.full() && !s.muted(now); {
			if bytes += len(frames[taken]); bytes > loopAppendBytes && !t.MayBlock {
				err = errBlock
			} else if err = s.takeProduce(frames[taken], a, now); err == nil {
				taken++
			}
		}
		// What came before a bad frame is stored all the same: it is met again afterwards.
		if p.deferred = a.run(s.traffic); len(p.deferred) > 0 {
			return taken, errBlock
		}
	}
	return taken, cmp.Or(s.answerProduces(t.Out, now), err)
}

// takeProduce queues a request, and hands its batches to the appender.
func (s *session) takeProduce(frame []byte, a *appender, now time.Time) error {
	header, body, err := wire.ParseHeader(frame)
	if err != nil {
		return err
	}
	if header.Version < 0 || header.Version > wire.MaxProduceVersion {
		return unsupported(header)
	}
	meter, err := s.meterOf(&s.quotas.produce, quota.Produce, header.ClientID, now)
	if err != nil {
		return err
	}
	req := produceRequests.Get().(*produceRequest)
	if err := req.Decode(header.Version, body); err != nil {
		return err
	}
	req.correlationID, req.version, req.bombed = header.CorrelationID, header.Version, false
	req.arrived, req.deadline = now, now.Add(time.Duration(req.TimeoutMs)*time.Millisecond)
	req.weight = len(frame) + entryWeight*(len(req.Topics)+len(req.Partitions))
	req.ThrottleMs = s.charge(meter, int64(len(frame)), now)
	denied := s.access.needToProduceAs(req.TransactionalID)

	partitions := req.Partitions
	for _, t := range req.Topics {
		ref := s.access.findTopic(acl.Write, string(t.Name), t.ID, req.version >= 13)
		for i := range partitions[:t.Partitions] {
			part := &partitions[i]
			partition, err := ref.partition(part.Index)
			switch {
			case denied != nil:
				err = denied
			case req.version < 3:
				err = errOldFormat
			case req.Acks < -1 || req.Acks > 1:
				err = kerr.InvalidRequiredAcks
			case err == nil && controller.IsInternal(ref.topic.Name):
				err = refusal.New(kerr.InvalidTopicException, "clients cannot write to the internal topic %s", ref.topic.Name)
			}
			if err != nil {
				req.refuse(&part.Result, err)
			} else {
				a.batches = append(a.batches, incoming{req: req, result: &part.Result, partition: partition, data: part.Records})
			}
			req.weight -= len(part.Records)
			part.Records = nil // the frame does not outlive this turn
		}
		partitions = partitions[t.Partitions:]
	}
	s.producing.queue = append(s.producing.queue, req)
	s.producing.weight += req.weight
	return nil
}

// refuse makes err the answer for one partition.
func (req *produceRequest) refuse(result *wire.ProduceResult, err error) {
	result.ErrorCode, result.BaseOffset, result.LogAppendTime = errorCodeFor(err, req.version >= 4), -1, -1
	result.Message = err.Error()
	if bad, ok := errors.AsType[*record.Error](err); ok {
		result.RecordErrors = bad.Records
	}
}

// answerProduces answers the requests at the head of the queue whose commits are settled.
func (s *session) answerProduces(out *netpoll.Output, now time.Time) error {
	p, answered := &s.producing, monitor.Requests{Key: kmsg.Produce}
	defer s.traffic.Answered(&answered)
	for ; p.head < len(p.queue); p.head++ {
		req := p.queue[p.head]
		if !req.settle(now, &p.watch) {
			if req.deadline.After(now) {
				s.wakeBy(req.deadline, now)
			}
			break
		}
		if !req.arrived.Equal(answered.Arrived) {
			s.traffic.Answered(&answered)
			answered.Arrived = req.arrived
		}
		answered.Count++
		var endpoints []wire.Endpoint
		i := slices.IndexFunc(req.Partitions, refused)
		if i >= 0 {
			endpoints = s.noteRefusals(req)
		}
		if req.Acks != 0 {
			out.Commit(req.AppendResponse(out.Buffer(), req.correlationID, req.version, endpoints))
		} else if i >= 0 {
			// With no reply to carry it, closing is how Kafka tells the client of an error.
			return fmt.Errorf("a Produce with acks=0 failed: %s", req.Partitions[i].Result.Message)
		}
		p.queue[p.head] = nil
		p.weight -= req.weight
		req.recycle()
	}
	if p.head >= p.pending() {
		p.queue, p.head = slices.Delete(p.queue, 0, p.head), 0
	}
	return nil
}

// noteRefusals counts them, and tells the client where the partitions are that this broker does not lead.
func (s *session) noteRefusals(req *produceRequest) (endpoints []wire.Endpoint) {
	partitions := req.Partitions
	for _, t := range req.Topics {
		ref := s.broker.findTopic(string(t.Name), t.ID, req.version >= 13)
		for i := range partitions[:t.Partitions] {
			if refused(partitions[i]) {
				s.traffic.ProduceErrors.Add(1)
			}
			result := &partitions[i].Result
			result.LeaderID, result.LeaderEpoch = s.leaderHint(result.ErrorCode, ref, partitions[i].Index, &endpoints)
		}
		partitions = partitions[t.Partitions:]
	}
	return endpoints
}

func (req *produceRequest) recycle() {
	if req.weight <= maxPooledEntries*entryWeight {
		clear(req.commits)
		req.commits, req.committed = req.commits[:0], 0
		produceRequests.Put(req)
	}
}

func refused(p wire.ProducePartition) bool { return p.Result.ErrorCode != 0 }

// settle says whether all of the request's commits have an outcome. If not, it arms the watch.
func (req *produceRequest) settle(now time.Time, watch *replication.Watch) bool {
	late := !now.Before(req.deadline)
	for ; req.committed < len(req.commits); req.committed++ {
		c := &req.commits[req.committed]
		done, err := c.partition.Await(c.Commit, late, watch)
		if !done {
			return false
		}
		if err != nil {
			req.refuse(c.result, err)
		}
	}
	return true
}
