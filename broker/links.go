package broker

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/find"
	"github.com/weir-mq/weir/internal/peer"
)

const (
	// linkTimeout bounds a request to another broker. It is above the waits that serving one has.
	linkTimeout  = 15 * time.Second
	maxIdleLinks = 64 // to one broker
	linkClientID = "weir-broker"
)

// askBroker has a broker serve a Kafka request of a flexible version. This one does so by local.
func askBroker[Req kmsg.Request, Resp kmsg.Response](ctx context.Context, b *Broker, id int32, req Req, local func(*request, Req) Resp) (Resp, error) {
	if id == b.settings.ID {
		return local(&request{ctx: ctx}, req), nil
	}
	resp := req.ResponseKind().(Resp)
	return resp, b.overLink(ctx, id, func(conn link) error { return conn.roundTrip(req, resp) })
}

// askPeer has another broker serve a message of one of package peer's APIs.
func (b *Broker) askPeer(ctx context.Context, id int32, key int16, message []byte) (reply []byte, err error) {
	err = b.overLink(ctx, id, func(conn link) (err error) {
		reply, err = peer.Call(conn, key, message)
		return err
	})
	return reply, err
}

// overLink makes a round trip to another broker, if that is live.
func (b *Broker) overLink(ctx context.Context, id int32, roundTrip func(link) error) error {
	im := b.image()
	if !im.Live(id) {
		return kerr.BrokerNotAvailable
	}
	return b.links.use(ctx, id, im.Brokers[id].Endpoint(&b.keys), roundTrip)
}

// fromBroker says that a request comes from another broker. Where brokers need not prove themselves, all that
// they may ask is open to anybody, so the client id is taken at its word.
func (s *session) fromBroker(clientID []byte) bool {
	return s.access.Principal == brokerPrincipal || s.broker.clustered && !s.broker.wantsProof() && string(clientID) == linkClientID
}

// links is a pool of connections to other brokers. Each carries one request at a time: a broker
// serves a connection in order, so on a shared one a request that waits for markers could stand
// in front of those markers. The zero value is ready.
type links struct {
	mu     sync.Mutex
	idle   map[int32][]link
	closed bool
}

type link struct {
	net.Conn
	to peer.Endpoint
}

var linkFormatter = kmsg.NewRequestFormatter(kmsg.FormatterClientID(linkClientID))

// use may make the round trip twice, as an idle connection may turn out to have been closed.
func (l *links) use(ctx context.Context, broker int32, to peer.Endpoint, roundTrip func(link) error) error {
	ctx, cancel := context.WithTimeout(ctx, linkTimeout)
	defer cancel()
	if idle, ok := l.take(broker, to); ok && l.exchange(ctx, broker, idle, roundTrip) == nil {
		return nil
	}
	conn, err := to.Connect(ctx)
	if err != nil {
		return err
	}
	return l.exchange(ctx, broker, link{conn, to}, roundTrip)
}

// exchange takes the connection over.
func (l *links) exchange(ctx context.Context, broker int32, conn link, roundTrip func(link) error) error {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err := roundTrip(conn)
	if stop() && (err != nil || !l.keep(broker, conn)) {
		return errors.Join(err, conn.Close())
	}
	return err
}

func (c link) roundTrip(req kmsg.Request, resp kmsg.Response) error {
	if _, err := c.Write(linkFormatter.AppendRequest(nil, req, 0)); err != nil {
		return err
	}
	var header [9]byte // the length, the correlation id, and a count of tags
	if _, err := io.ReadFull(c, header[:]); err != nil {
		return err
	}
	size := int64(binary.BigEndian.Uint32(header[:])) - int64(len(header[4:]))
	if size > maxRequestBytes+find.MaxRecordBytes || header[8] != 0 {
		return fmt.Errorf("the answer from %s is not a broker's", c.to.Addr)
	}
	var body bytes.Buffer
	if _, err := io.CopyN(&body, c, size); err != nil {
		return err
	}
	return resp.ReadFrom(body.Bytes())
}

func (l *links) take(broker int32, to peer.Endpoint) (link, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for idle := l.idle[broker]; len(idle) > 0; idle = l.idle[broker] {
		conn := idle[len(idle)-1]
		if l.idle[broker] = idle[:len(idle)-1]; conn.to == to {
			return conn, true
		}
		_ = conn.Close() // the broker has moved
	}
	return link{}, false
}

func (l *links) keep(broker int32, conn link) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || len(l.idle[broker]) >= maxIdleLinks {
		return false
	}
	if l.idle == nil {
		l.idle = map[int32][]link{}
	}
	l.idle[broker] = append(l.idle[broker], conn)
	return true
}

func (l *links) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, idle := range l.idle {
		for _, conn := range idle {
			_ = conn.Close() // nothing is on its way
		}
	}
	l.idle, l.closed = nil, true
	return nil
}
