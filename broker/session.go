package broker

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/broker/monitor"
	"github.com/weir-mq/weir/find"
	"github.com/weir-mq/weir/internal/config"
	"github.com/weir-mq/weir/internal/peer"
	"github.com/weir-mq/weir/internal/stack"
	"github.com/weir-mq/weir/netpoll"
	"github.com/weir-mq/weir/replication"
	"github.com/weir-mq/weir/wire"
)

// loopTurnTime is how long one turn on an event loop goes on with requests other than Produce.
const loopTurnTime = 250 * time.Microsecond

// errBlock says that the turn has to go on off the event loop.
var errBlock = errors.New("the request would block")

// A session serves one connection. Produce requests overlap: each is appended as it arrives,
// while earlier ones wait for their commit. Any other request waits for those before it and
// holds up those after, so replies leave in order.
type session struct {
	broker *Broker
	conn   *netpoll.Conn
	wake   func() // conn.Wake

	listener *config.Listener
	login    login
	access   access
	quotas   quotas

	producing producing
	fetching  *fetch // the fetch that is waiting for records, or nil
	call      call
	sharing   sharing
	feed      *replication.Feed // set if the client is a follower

	traffic *monitor.Traffic
	current monitor.Requests // the one other than Produce that is being served, if any

	timer   *time.Timer
	timerAt time.Time
}

func (b *Broker) openSession(conn *netpoll.Conn, listener *config.Listener) netpoll.Session {
	s := &session{broker: b, conn: conn, wake: conn.Wake, listener: listener, access: access{broker: b}}
	s.producing.watch.Notify, s.traffic = s.wake, b.monitor.Traffic(conn.Loop())
	s.greet()
	return s
}

// Serve implements netpoll.Session.
func (s *session) Serve(t *netpoll.Turn) (int, netpoll.Next) {
	if t.MayBlock {
		stack.Grow()
	}
	now, feeding := time.Now(), false
	taken, err := s.serve(t, now)
	if err == nil && s.feed != nil {
		feeding, err = s.serveFeed(t, now)
	}
	if t.HungUp {
		s.call.abandon()
	}
	switch {
	case errors.Is(err, errBlock):
		return taken, netpoll.Block
	case errors.Is(err, errThrottled):
		s.wakeBy(now.Add(min(s.quotas.mutedUntil.Sub(now), quotaRecheck)), now)
		return taken, netpoll.Waiting
	case err != nil:
		s.broker.complaints.Do(func() {
			s.broker.log.Warn("closing a connection", "client", s.conn.RemoteAddr(), "cause", err)
		})
		return taken, netpoll.Close
	case feeding && taken == len(t.Frames), s.owesReplies(): // a feed holds up no frame, and Waiting would
		return taken, netpoll.Waiting
	}
	return taken, netpoll.Idle
}

func (s *session) owesReplies() bool {
	return s.fetching != nil || s.producing.pending() > 0 || s.call.pending() || s.sharing.call != nil
}

func (s *session) serve(t *netpoll.Turn, now time.Time) (taken int, err error) {
	for began := now; ; {
		if err := s.checkLogin(now); err != nil {
			return taken, err
		}
		if s.call.reply(t.Out); s.call.pending() {
			return taken, nil
		}
		if s.fetching != nil {
			if err := s.continueFetch(t, now); err != nil || s.fetching != nil {
				return taken, err
			}
		}
		if s.sharing.call != nil {
			if err := s.continueSharing(t, now); err != nil || s.sharing.call != nil {
				return taken, err
			}
		}
		s.traffic.Answered(&s.current)
		frames, open := t.Frames[taken:], s.login.open(now)
		if !open {
			frames = nil
		}
		produced, err := s.produce(t, frames, now)
		if taken += produced; err != nil || taken == len(t.Frames) || s.owesReplies() || t.Out.Full() {
			return taken, err
		}
		if s.muted(now) {
			return taken, errThrottled
		}
		if open && isProduce(t.Frames[taken]) {
			continue
		}
		if !t.MayBlock && now.Sub(began) > loopTurnTime {
			return taken, nil // The rest are offered again, after other connections' turns.
		}
		s.current = monitor.Requests{Key: -1, Arrived: now}
		if err := s.dispatch(t, t.Frames[taken], now); err != nil {
			return taken, err
		}
		s.current.Count = 1
		taken++
		s.login.requests++
		now = time.Now()
	}
}

// dispatch serves a request other than Produce, and refuses that too before a login.
func (s *session) dispatch(t *netpoll.Turn, frame []byte, now time.Time) error {
	if s.login.bare {
		return s.serveBare(t, frame)
	}
	header, body, err := wire.ParseHeader(frame)
	if err != nil {
		return err
	}
	a, known := apiByKey[header.Key]
	s.current.Key = kmsg.Key(header.Key)
	switch {
	case header.Key == peer.Control || header.Key == peer.Replicate || header.Key == peer.Prove || header.Key == peer.Monitor || header.Key == peer.Share:
		return s.servePeer(t, header, body, now)
	case known && !s.login.open(now) && (s.login.peerOnly || a.logIn == nil && a.key != kmsg.ApiVersions):
		return s.errNoLogin(header.Key)
	case header.Key == find.APIKey:
		return s.serveFind(t, header, body, now)
	case known && a.key == kmsg.ApiVersions && header.Version > a.maxVersion:
		t.Out.Commit(wire.AppendResponse(t.Out.Buffer(), header.CorrelationID, tooNewAPIVersions(a)))
		return nil
	case !known || header.Version < 0 || header.Version > a.maxVersion:
		return unsupported(header)
	case len(frame) > maxRequestBytes:
		return fmt.Errorf("a %s request may have %d bytes, not %d", a.key.Name(), maxRequestBytes, len(frame))
	case !t.MayBlock && (a.handle != nil || a.logIn != nil || len(frame) > loopRequestBytes):
		return errBlock
	case t.MayBlock:
		decoding, err := s.broker.turns.toDecode(s.broker.ctx, a, header.Version, body)
		if err != nil {
			return err
		}
		defer decoding.end()
	}

	req := a.key.Request()
	if err := wire.Decode(req, header.Version, body); err != nil {
		return err
	}
	switch {
	case a.key == kmsg.Fetch:
		err := s.startFetch(t, header, req.(*kmsg.FetchRequest), now)
		if t.MayBlock && s.fetching != nil {
			return s.continueFetch(t, now) // within the request's turn, since its first reading costs the most
		}
		return err
	case a.key == kmsg.ShareFetch:
		return s.startShareFetch(t, header, req.(*kmsg.ShareFetchRequest), now)
	case a.key == kmsg.ShareAcknowledge:
		s.startShareAcknowledge(t, header, req.(*kmsg.ShareAcknowledgeRequest), now)
		return nil
	case a.logIn != nil:
		resp, err := a.logIn(s, req)
		t.Out.Commit(wire.AppendResponse(t.Out.Buffer(), header.CorrelationID, resp))
		return err
	}
	return s.answer(t, a, frame, header, req)
}

// answer takes a request through its guard to its handler.
func (s *session) answer(t *netpoll.Turn, a api, frame []byte, header wire.Header, req kmsg.Request) error {
	var r ruling
	if s.access.authorizer != nil {
		r = a.guard(&s.access, req)
	}
	resp := r.refusal
	switch {
	case resp != nil:
	case a.start != nil:
		return s.startCall(t, a.start, header, req, r.amend)
	case a.onController:
		if r.amend != nil { // the guard may have taken items out
			if frame = linkFormatter.AppendRequest(nil, req, header.CorrelationID); frame == nil {
				return fmt.Errorf("%w: a string is too long for %s", wire.ErrMalformed, a.key.Name())
			}
			frame = frame[4:]
		}
		reply := s.broker.administer(a, frame, header, req)
		if r.amend == nil {
			t.Out.Commit(append(t.Out.Buffer(), reply...))
			return nil
		}
		resp = req.ResponseKind()
		if err := wire.DecodeResponse(resp, reply); err != nil {
			return err
		}
	default:
		answering, err := s.broker.turns.toAnswer(s.broker.ctx, req)
		if err != nil {
			return err
		}
		defer answering.end()
		resp = a.handle(s.broker, &request{ctx: s.broker.ctx, header: header, listener: s.listener.Name, access: &s.access}, req)
	}
	if r.amend != nil {
		r.amend(resp)
	}
	t.Out.Commit(wire.AppendResponse(t.Out.Buffer(), header.CorrelationID, resp))
	return nil
}

func unsupported(header wire.Header) error {
	return fmt.Errorf("version %d of API %d (%s) is not served", header.Version, header.Key, kmsg.NameForKey(header.Key))
}

// wakeBy has the session served again no later than deadline. A timer that is due sooner is
// left alone, so a busy connection hardly ever sets one.
func (s *session) wakeBy(deadline, now time.Time) {
	if s.timerAt.After(now) && !s.timerAt.After(deadline) {
		return
	}
	s.timerAt = deadline
	if s.timer == nil {
		s.timer = time.AfterFunc(deadline.Sub(now), s.wake)
	} else {
		s.timer.Reset(deadline.Sub(now))
	}
}

// Close implements netpoll.Session.
func (s *session) Close() {
	if s.timer != nil {
		s.timer.Stop()
	}
	s.producing.watch.Cancel()
	s.call.abandon()
	if s.feed != nil {
		s.feed.Close()
	}
	if s.fetching != nil {
		s.fetching.finish()
	}
	if s.sharing.client != nil {
		s.broker.shares.Disconnect(s.sharing.client, s.sharing.call)
	}
}
