package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/engine"
	"github.com/weir-mq/weir/internal/peer"
	"github.com/weir-mq/weir/netpoll"
	"github.com/weir-mq/weir/wire"
)

const (
	// adminTimeout bounds a change to the metadata that a client has asked for.
	adminTimeout = 15 * time.Second
	// askTimeout bounds a wait for the controller in the course of another request.
	askTimeout = 5 * time.Second
)

// servePeer serves a request of another broker.
func (s *session) servePeer(t *netpoll.Turn, header wire.Header, body []byte, now time.Time) error {
	switch {
	case !s.broker.clustered:
		return unsupported(header)
	case header.Version != peer.Version:
		t.Out.Commit(peer.AppendReplyHeader(t.Out.Buffer(), header.CorrelationID, kerr.UnsupportedVersion.Code, 0))
		return nil
	case header.Key == peer.Prove:
		return s.serveProof(t, header, body)
	case s.broker.wantsProof() && s.access.Principal != brokerPrincipal:
		return peer.ErrImpostor
	case len(body) > 2*maxRequestBytes: // a forwarded request grows by a third
		return fmt.Errorf("a broker's request may have %d bytes, not %d", 2*maxRequestBytes, len(body))
	case !t.MayBlock && (header.Key != peer.Replicate || len(body) > loopRequestBytes):
		return errBlock
	case header.Key == peer.Replicate:
		if s.feed == nil {
			s.feed = s.broker.replicas.NewFeed(s.wake)
		}
		return s.feed.Receive(header.CorrelationID, body, now)
	}
	serve := s.broker.member.Serve
	switch header.Key {
	case peer.Monitor:
		serve = s.broker.monitor.Serve
	case peer.Share:
		serve = s.broker.shares.Serve
	}
	reply, err := serve(s.broker.ctx, body)
	if err == nil {
		t.Out.Commit(append(peer.AppendReplyHeader(t.Out.Buffer(), header.CorrelationID, 0, len(reply)), reply...))
	}
	return err
}

// wantsProof says that other brokers have to prove themselves to this one.
func (b *Broker) wantsProof() bool { return b.settings.Security.On || b.settings.PeerListener.TLS }

// serveFeed sends a follower what there is to send, and says whether it is still owed a reply.
func (s *session) serveFeed(t *netpoll.Turn, now time.Time) (owed bool, err error) {
	deadline, err := s.feed.Serve(t.Out, t.MayBlock, now)
	if errors.Is(err, engine.ErrWouldBlock) {
		return true, errBlock
	}
	if owed = !deadline.IsZero(); owed {
		s.wakeBy(deadline, now)
	}
	return owed, err
}

// administer has the controller serve a request that changes the metadata, and returns the
// reply. If the controller cannot be had, the handler runs here, and refuses each item.
func (b *Broker) administer(a api, frame []byte, header wire.Header, req kmsg.Request) []byte {
	ctx, cancel := context.WithTimeout(b.ctx, adminTimeout)
	defer cancel()
	reply, err := b.member.Forward(ctx, frame)
	if err != nil {
		reply = wire.AppendResponse(nil, header.CorrelationID, a.handle(b, &request{ctx: ctx, header: header, noController: err}, req))
	}
	return reply
}

// serveForwarded is the controller's side of administer. It answers once every live broker
// acts on the change, so a client finds it in force whichever it asks next.
func (b *Broker) serveForwarded(ctx context.Context, frame []byte) ([]byte, error) {
	header, body, err := wire.ParseHeader(frame)
	a := apiByKey[header.Key]
	if err != nil || !a.onController || header.Version < 0 || header.Version > a.maxVersion || len(frame) > maxRequestBytes {
		return nil, kerr.UnsupportedVersion
	}
	req := a.key.Request()
	if wire.Decode(req, header.Version, body) != nil {
		return nil, kerr.InvalidRequest
	}
	c := b.member.Controller()
	if c == nil {
		return nil, kerr.NotController
	}
	before := c.Image()
	resp := a.handle(b, &request{ctx: ctx, header: header, controller: c}, req)
	if c.Image() != before {
		b.member.Spread(ctx)
	}
	return wire.AppendResponse(nil, header.CorrelationID, resp), nil
}
