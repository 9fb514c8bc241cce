package broker

import (
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/quota"
	"github.com/weir-mq/weir/netpoll"
	"github.com/weir-mq/weir/wire"
)

const (
	// minFetchVersion is the first whose clients read the stored format. Older ones are
	// not advertised, and get an error for each partition.
	minFetchVersion = 4
	// loopFetchPartitions is how many partitions one fetch may read on an event loop.
	loopFetchPartitions = 512
	// readCommitted is the isolation level that stops at the last stable offset.
	readCommitted = 1
)

// A fetch is a Fetch v4-18 from its arrival to its reply.
//
// Unlike Kafka's, a reply never ends in part of a batch, and does not wait for its minimum
// once a partition has more than fits.
type fetch struct {
	req           *kmsg.FetchRequest
	correlationID int32
	deadline      time.Time
	session       *fetchSession
	meter         *quota.Meter // may be nil
	started       bool         // the session has taken the request in
	epoch         int32        // the session's, as long as no later request has come
}

func (s *session) startFetch(t *netpoll.Turn, header wire.Header, req *kmsg.FetchRequest, now time.Time) error {
	meter, err := s.meterOf(&s.quotas.consume, quota.Consume, header.ClientID, now)
	if err != nil {
		return err
	}
	req.MaxBytes = int32(meter.Trim(int64(req.MaxBytes)))
	session, err := s.broker.fetchSessions.find(req, s.access.Principal, now)
	if err != nil {
		refuseFetch(t, header.CorrelationID, req.Version, err)
		return nil
	}
	deadline := now.Add(time.Duration(req.MaxWaitMillis) * time.Millisecond)
	s.fetching = &fetch{req: req, correlationID: header.CorrelationID, deadline: deadline, session: session, meter: meter}
	return nil
}

func refuseFetch(t *netpoll.Turn, correlationID int32, version int16, err error) {
	resp := wire.FetchResponse{ErrorCode: errorCode(err)}
	resp.Send(t.Out, correlationID, version)
}

// continueFetch answers the connection's fetch if there is enough to say or its time is up.
func (s *session) continueFetch(t *netpoll.Turn, now time.Time) error {
	f := s.fetching
	if t.MayBlock {
		f.session.mu.Lock()
	} else if !f.session.mu.TryLock() {
		return errBlock
	}
	answered, err := s.tryFetch(f, t, now)
	f.session.mu.Unlock()
	if answered {
		s.fetching = nil
		f.finish()
	} else if err == nil {
		s.wakeBy(f.deadline, now)
	}
	return err
}

func (s *session) tryFetch(f *fetch, t *netpoll.Turn, now time.Time) (answered bool, err error) {
	if err := f.enter(&s.broker.fetchSessions); err != nil {
		refuseFetch(t, f.correlationID, f.req.Version, err)
		return true, nil
	}
	f.session.listen(s.wake)
	if !t.MayBlock && len(f.session.active) > loopFetchPartitions {
		return false, errBlock
	}

	g := newGathering(s, f, t.MayBlock)
	defer g.recycle()
	if err := g.gather(); err != nil {
		return false, err
	}
	wanting := !g.urgent && g.bytes < int64(f.req.MinBytes) && len(f.session.entries) > 0
	if wanting && now.Before(f.deadline) && !t.HungUp && s.broker.fetchSessions.letWait(f.session) {
		return false, nil
	}
	g.resp.ThrottleMs = s.charge(f.meter, g.bytes, now)
	g.send(t.Out)
	s.traffic.FetchedBytes.Add(uint64(g.bytes))
	f.session.listen(nil)
	return true, nil
}

// enter takes the request into its session the first time, and later makes sure that the
// session is still the request's.
func (f *fetch) enter(kept *fetchSessions) error {
	s := f.session
	switch {
	case s.closed:
		return kerr.FetchSessionIDNotFound
	case f.started && s.epoch == f.epoch:
		return nil
	case f.started || s.epoch != f.req.SessionEpoch:
		return kerr.InvalidFetchSessionEpoch
	case s.byID != (f.req.Version >= 13):
		return kerr.FetchSessionTopicIDError
	}
	grown := s.update(f.req)
	// The rest may be huge, and the wait long.
	*f.req = kmsg.FetchRequest{Version: f.req.Version, MinBytes: f.req.MinBytes, MaxBytes: f.req.MaxBytes, SessionEpoch: f.req.SessionEpoch}
	evicted := f.incremental() && grown && kept.overfull()
	if evicted || len(s.entries) == 0 {
		s.release()
		kept.remove(s.id, s.owner)
	}
	if evicted {
		return kerr.FetchSessionIDNotFound
	}
	s.epoch = s.epoch%math.MaxInt32 + 1
	f.started, f.epoch = true, s.epoch
	return nil
}

// incremental says that the reply leaves out partitions with nothing new.
func (f *fetch) incremental() bool { return f.req.SessionEpoch > openingEpoch }

// finish lets go of a session that is not kept.
func (f *fetch) finish() {
	if f.session.id == 0 {
		f.session.close()
	}
}
