package broker

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/internal/acl"
	"github.com/weir-mq/weir/internal/pause"
	"github.com/weir-mq/weir/internal/peer"
	"github.com/weir-mq/weir/internal/scram"
	"github.com/weir-mq/weir/netpoll"
	"github.com/weir-mq/weir/wire"
)

const (
	// loginFrameBytes is the longest frame before a login. It fits netpoll's smallest buffer, which
	// takes nothing from the budget of those who have logged in.
	loginFrameBytes = 4000
	// loginRequests is how many a connection may make before its login, which needs five at most.
	loginRequests = 16
	// brokerPrincipal is that of another broker. No user has one of its kind.
	brokerPrincipal = "Broker:peer"
)

// A login is how far a connection is with proving who it is.
type login struct {
	done bool
	// until is the time by which it has to be done, or else done again. It is zero for no limit.
	until    time.Time
	requests int // other than Produce, so far

	mechanism string          // of the last handshake
	exchange  *scram.Exchange // from a handshake to the end of its exchange
	bare      bool            // its messages come with no header, as after SaslHandshake v0
	created   int64           // of the meta.User whose password it has shown

	peer     peer.Verifier
	peerOnly bool // it has come as a broker, past the listener's check of certificates
}

// open says whether requests other than those of a login are served.
func (l *login) open(now time.Time) bool {
	return l.done && l.exchange == nil && (l.until.IsZero() || now.Before(l.until))
}

// greet gives a new connection its principal, or a few seconds in which to get one.
func (s *session) greet() {
	s.access.Host, s.access.Principal = s.conn.RemoteAddr().Addr(), acl.Anonymous
	state := s.conn.TLS()
	if s.login.peerOnly = state != nil && state.NegotiatedProtocol == peer.Protocol; !s.login.peerOnly && !s.listener.SASL {
		s.access.Principal = principalOf(state, s.listener.PrincipalRules)
		s.login.done = s.access.Principal != ""
	}
	if !s.login.done {
		now := time.Now()
		s.login.until = now.Add(s.broker.settings.Security.LoginTimeout)
		s.conn.LimitFrames(loginFrameBytes)
		s.wakeBy(s.login.until, now)
	}
}

// checkLogin ends a connection that has not logged in in time, or whose user is gone.
func (s *session) checkLogin(now time.Time) error {
	if s.access.follow() {
		s.quotas.forget()
		if err := s.checkUser(); err != nil {
			return err
		}
	}
	switch l := &s.login; {
	case l.done:
	case !now.Before(l.until):
		return errors.New("it has not logged in within connection.login.timeout.ms")
	case l.requests >= loginRequests:
		return fmt.Errorf("it has not logged in within %d requests", loginRequests)
	}
	return nil
}

func (s *session) checkUser() error {
	if u, exists := s.access.Users[s.user()]; s.login.done && s.login.mechanism != "" && (!exists || u.Created != s.login.created) {
		return fmt.Errorf("the user %q has been deleted", s.user())
	}
	return nil
}

func (s *session) user() string { return strings.TrimPrefix(s.access.Principal, acl.UserPrefix) }

func (s *session) admit(principal string, until time.Time) {
	s.access = access{Subject: acl.Subject{Principal: principal, Host: s.access.Host}, broker: s.broker}
	s.login.done, s.login.exchange, s.login.bare, s.login.until = true, nil, false, until
	s.conn.LimitFrames(math.MaxInt)
	s.access.follow()
	s.quotas.forget()
}

// saslHandshake answers SaslHandshake v0-1. On a connection that has logged in, it starts the next login.
func (s *session) saslHandshake(req *kmsg.SASLHandshakeRequest) (*kmsg.SASLHandshakeResponse, error) {
	resp, l := &kmsg.SASLHandshakeResponse{Version: req.Version}, &s.login
	if !s.listener.SASL || l.exchange != nil || l.done && (l.mechanism == "" || req.Version == 0) {
		resp.ErrorCode = kerr.IllegalSaslState.Code
		return resp, nil
	}
	if resp.SupportedMechanisms = s.listener.Mechanisms; !slices.Contains(resp.SupportedMechanisms, req.Mechanism) {
		resp.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		return resp, fmt.Errorf("it asks for the mechanism %.40q", req.Mechanism)
	}
	l.mechanism, l.bare = req.Mechanism, req.Version == 0
	l.exchange = &scram.Exchange{
		Mechanism: req.Mechanism, DecoyKey: s.access.Secret, Lookup: func(user string) scram.Credentials { return s.access.Users[user].Credentials },
	}
	return resp, nil
}

// saslAuthenticate answers SaslAuthenticate v0-2.
func (s *session) saslAuthenticate(req *kmsg.SASLAuthenticateRequest) (*kmsg.SASLAuthenticateResponse, error) {
	resp := &kmsg.SASLAuthenticateResponse{Version: req.Version}
	if s.login.exchange == nil {
		resp.ErrorCode, resp.ErrorMessage = kerr.IllegalSaslState.Code, new("no SaslHandshake has come before it")
		return resp, nil
	}
	var err error
	if resp.SASLAuthBytes, err = s.stepLogin(req.SASLAuthBytes); err != nil {
		resp.ErrorCode, resp.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new("Authentication failed: "+err.Error())
	} else if s.login.exchange == nil {
		resp.SessionLifetimeMillis = s.listener.ReauthAfter.Milliseconds()
	}
	return resp, err
}

// serveBare takes a frame that is nothing but a message of the exchange.
func (s *session) serveBare(t *netpoll.Turn, frame []byte) error {
	if !t.MayBlock {
		return errBlock
	}
	reply, err := s.stepLogin(frame)
	if err == nil {
		t.Out.Commit(append(binary.BigEndian.AppendUint32(t.Out.Buffer(), uint32(len(reply))), reply...))
	}
	return err
}

// stepLogin may block. Its error ends the connection, and does not name the user: people type their
// passwords there too.
func (s *session) stepLogin(message []byte) ([]byte, error) {
	b, exchange := s.broker, s.login.exchange
	if len(message) > loginFrameBytes {
		return nil, errors.New("the message is too long")
	}
	var hashing turn
	if exchange.Mechanism == scram.Plain { // under SCRAM the client does that work
		var err error
		if hashing, err = b.turns.toHash(b.ctx); err != nil {
			return nil, err
		}
	}
	reply, done, err := exchange.Step(message)
	hashing.end()
	principal := acl.UserPrefix + exchange.User
	if done && s.login.done && principal != s.access.Principal {
		err = errors.New("a connection cannot change its user")
	}
	if err != nil {
		b.delayFailure()
		return nil, err
	}
	if done {
		var until time.Time
		if lifetime := s.listener.ReauthAfter; lifetime > 0 {
			until = time.Now().Add(lifetime)
		}
		s.login.created = s.access.Users[exchange.User].Created // before admit takes in a newer policy
		s.admit(principal, until)
		err = s.checkUser()
	}
	return reply, err
}

func (b *Broker) delayFailure() {
	pause.For(b.ctx, b.settings.Security.FailureDelay)
}

// serveProof serves a peer.Prove request.
func (s *session) serveProof(t *netpoll.Turn, header wire.Header, body []byte) error {
	if s.listener != s.broker.settings.PeerListener || s.login.mechanism != "" {
		return peer.ErrImpostor
	}
	reply, proved, err := s.login.peer.Step(body, s.broker.keys.Secret(), s.conn.TLS())
	if proved {
		s.admit(brokerPrincipal, time.Time{})
	}
	if err == nil {
		t.Out.Commit(append(peer.AppendReplyHeader(t.Out.Buffer(), header.CorrelationID, 0, len(reply)), reply...))
	}
	return err
}

// errNoLogin says why a request is not served to a connection whose login is not open.
func (s *session) errNoLogin(key int16) error {
	why := "before logging in"
	if s.login.done {
		why = "while its login had run out, or was being repeated"
	} else if !s.listener.SASL && !s.login.peerOnly {
		why = "with a certificate that none of ssl.principal.mapping.rules takes"
	}
	return fmt.Errorf("it has sent %s %s", kmsg.NameForKey(key), why)
}

// ensureSuperuser makes the first administrator, if the settings name one.
func (b *Broker) ensureSuperuser() error {
	first := b.settings.Security.Superuser
	if first.Name == "" || b.image().Security().Users[first.Name].Super {
		return nil
	}
	credentials, err := scram.FromPassword(first.Password)
	if err == nil {
		ctx, cancel := context.WithTimeout(b.ctx, adminTimeout)
		defer cancel()
		err = b.member.EnsureSuperuser(ctx, first.Name, credentials)
	}
	if err != nil {
		return fmt.Errorf("cannot make the first administrator: %w", err)
	}
	b.log.Info("made the first administrator", "user", first.Name)
	return nil
}
